//! `skink diff`: compares two profiles, or two folders of them.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use skink_explain::difference::{Difference, Totals};
use skink_profile::{Measure, Profile};

use crate::destination::Destination;
use crate::output::print;
use crate::render::changes::{self, DifferenceReport};
use crate::render::{Layout, pages};
use crate::{measure, selection};

/// A file in a folder is read as a profile if it has one of these extensions.
const ENDINGS: [&str; 8] =
    ["json", "gz", "cpuprofile", "heapprofile", "pprof", "prof", "folded", "collapsed"];

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skink diff before.json.gz after.json.gz
  skink diff old-runs/ new-runs/ --html diff.html")]
pub struct Arguments {
    /// A profile, or a folder with one for each of several runs
    before: PathBuf,

    /// The profile or folder after the change
    after: PathBuf,

    /// What to compare: cpu, elapsed, allocated, live, or a measure of imported profiles [default: the profiles' own]
    #[arg(long, value_name = "MEASURE")]
    measure: Option<String>,

    /// Print JSON, with every function
    #[arg(long)]
    json: bool,

    /// Also write a page with a differential flame graph
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,

    /// How many functions the table shows; 0 for all that changed
    #[arg(long, value_name = "N", default_value_t = 15)]
    limit: usize,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (paths, mut notes) = ([&arguments.before, &arguments.after], Vec::new());
    let html = Destination::check(arguments.html.as_ref(), &paths.map(PathBuf::as_path))?;
    let [before, after] = paths.map(|path| profiles(path, arguments.measure.as_deref()));
    let sides = [before?, after?];
    check_measures(paths, &sides)?;
    let all = || sides.iter().flatten();
    let has_waits = |profile: &Profile| profile.measure == Measure::ElapsedTime;
    let with_waits = all().all(has_waits);
    if !with_waits && all().any(|profile| has_waits(profile) && profile.trace.is_none()) {
        notes.push("Waits are left out, since not every profile was recorded with --wall.".to_owned());
    }
    if all().any(|profile| profile.trace.is_some()) && all().any(|profile| profile.trace.is_none()) {
        notes.push("Not every profile is a trace, and tracing adds time to every call.".to_owned());
    }
    let has_one_format = all().all(|profile| profile.run.imported_from == sides[0][0].run.imported_from);
    for (path, side) in paths.iter().zip(&sides) {
        let assumed = side[0].run.warnings.iter().filter(|_| side[0].run.imported_from.is_some());
        notes.extend(assumed.map(|warning| format!("{}: {warning}", path.display())));
        if let Some(failed) = side.iter().find(|profile| profile.run.exit_status != 0) {
            let status = failed.run.exit_status;
            notes.push(format!(
                "The command of {} exited with status {status}, and may have done less work.",
                path.display()
            ));
        }
    }
    let html = html.map(|html| (html, sides.clone()));
    let [before, after] =
        sides.map(|side| Vec::from_iter(side.into_iter().map(|profile| Totals::of(profile, with_waits))));
    let mut difference = Difference::between(&before, &after);
    if !has_one_format {
        // Most formats store neither collections nor deopts, so a count of zero would mislead.
        (difference.collections, difference.new_deopts) = Default::default();
    }
    if let Some((html, [before, after])) = &html {
        let title = format!("From {} to {}", paths[0].display(), paths[1].display());
        html.write(|out| pages::diff(out, &title, [before, after], &difference, &notes))?;
    }
    let limit = if arguments.limit == 0 { usize::MAX } else { arguments.limit };
    let layout = Layout::for_stream(io::stdout());
    let report = DifferenceReport::of_diff(&difference, &notes, limit, &layout);
    Ok(print(|out| {
        if arguments.json { changes::diff_json(out, &report) } else { changes::diff(out, &report, &layout) }
    })?)
}

/// CPU time can be compared with elapsed time, by leaving out the waits. Any other two measures cannot.
fn check_measures(paths: [&PathBuf; 2], sides: &[Vec<Profile>; 2]) -> Result<()> {
    let first = &sides[0][0].measure;
    for (path, side) in paths.iter().zip(sides) {
        for Profile { measure, .. } in side {
            ensure!(
                measure == first || (measure.is_thread_time() && first.is_thread_time()),
                "cannot compare {} in {} with {} in {}. Choose a measure that both have with --measure",
                first.name(),
                paths[0].display(),
                measure.name(),
                path.display()
            );
        }
    }
    Ok(())
}

fn profiles(path: &Path, wanted_measure: Option<&str>) -> Result<Vec<Profile>> {
    let mut files = vec![path.to_owned()];
    if let Ok(entries) = path.read_dir() {
        files = entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
        files.retain(|file| {
            file.extension().is_some_and(|ending| ENDINGS.iter().any(|known| ending == *known))
        });
        files.sort();
        ensure!(!files.is_empty(), "{} has no file that ends in .{}", path.display(), ENDINGS.join(", ."));
    }
    let read = |file: &PathBuf| {
        let mut profile = selection::read(file)?;
        measure::choose(&mut profile, wanted_measure)
            .with_context(|| format!("cannot use {}", file.display()))?;
        ensure!(
            profile.samples().next().is_some() || profile.trace.is_some(),
            "{} has no samples. Record a longer run, or raise --rate",
            file.display()
        );
        Ok(profile)
    };
    files.iter().map(read).collect()
}
