//! Reads the two sides of `skink compare` from files of stored results.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use skink_series::pair::Pair;
use skink_series::{History, Options, Series};
use skink_stats::Better;

/// How many names an error message lists.
const MAX_LISTED: usize = 20;

pub struct Stored {
    /// The two files, or the two results of a single file.
    pub names: [String; 2],
    /// There is at least one pair.
    pub pairs: Vec<Pair>,
    pub notes: Vec<String>,
}

impl Stored {
    /// Reads one file or two. `test` selects one benchmark, and `better` overrides the files' directions.
    pub fn read(
        files: &[&Path],
        options: Options,
        test: Option<&str>,
        better: Option<Better>,
    ) -> Result<Self> {
        let (options, mut notes) = (Options { replicates: true, ..options }, Vec::new());
        let mut selected = |file: &Path, mut history: History| {
            notes.extend(history.notes.iter().map(|note| format!("{}: {note}", file.display())));
            if let Some(test) = test {
                let names = listed(&history.series);
                history.series.retain(|series| series.name == test);
                ensure!(
                    !history.series.is_empty(),
                    "{} has these results, of which --test must name one: {names}",
                    file.display()
                );
            }
            for series in &mut history.series {
                series.traits.better = better.or(series.traits.better);
                series.check_direction()?;
            }
            Ok(history.series)
        };
        let (names, pairs) = match *files {
            [base, new] => {
                let mut names = [base, new].map(|file| file.to_string_lossy().into_owned());
                let [before, after] = skink_series::read_sides([base, new], &options)?;
                let pairs = paired(selected(base, before)?, selected(new, after)?, &mut names)?;
                (names, pairs)
            }
            [file] => {
                let series = selected(file, skink_series::read(file, &options)?)?;
                let message = format!(
                    "a file that is compared alone must have two results, and {} has: {}",
                    file.display(),
                    listed(&series)
                );
                let [base, new] = <[Series; 2]>::try_from(series).ok().context(message)?;
                ([base.name.clone(), new.name.clone()], vec![Pair::of(base, new)?])
            }
            _ => bail!("give one file of results, or two"),
        };
        Ok(Stored { names, pairs, notes })
    }
}

/// Two files with one benchmark each are compared whatever its names are. Names that differ are added to `files`.
fn paired(mut base: Vec<Series>, mut new: Vec<Series>, files: &mut [String; 2]) -> Result<Vec<Pair>> {
    if base.len() == 1 && new.len() == 1 {
        for (file, name) in files.iter_mut().zip([&base[0].name, &new[0].name]) {
            // Bare numbers are named after their file.
            let is_files_name = Path::new(file).file_stem().is_some_and(|stem| stem == &**name);
            if base[0].name != new[0].name && !is_files_name {
                *file += &format!(" ({name})");
            }
        }
        return Ok(vec![Pair::of(base.remove(0), new.remove(0))?]);
    }
    let names = [listed(&base), listed(&new)];
    let pairs = Pair::all(base, new)?;
    ensure!(
        pairs.iter().any(|pair| pair.values.iter().all(|values| !values.is_empty())),
        "no benchmark is on both sides. {} has {}, and {} has {}",
        files[0],
        names[0],
        files[1],
        names[1]
    );
    Ok(pairs)
}

fn listed(series: &[Series]) -> String {
    let names = series.iter().take(MAX_LISTED).map(|series| &*series.name);
    Vec::from_iter(names.chain((series.len() > MAX_LISTED).then_some("…"))).join(", ")
}
