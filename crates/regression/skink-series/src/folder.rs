//! Reads a folder in which each file or subfolder has the results of one revision.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::json::Node;
use crate::measurement::Results;
use crate::order::{are_hashes, natural};
use crate::time::Time;
use crate::tools::{self, criterion};
use crate::{Measurement, file, limits};

/// The depth limit also stops a cycle of symbolic links.
const MAX_DEPTH: usize = 16;
/// This many commits are practically never made in the order of their hashes.
const UNLIKELY_SORTED: usize = 8;

/// The results of one entry of the folder.
struct Revision {
    name: String,
    measurements: Vec<Measurement>,
    /// The earliest time that its files state.
    time: Option<Time>,
    modified: Option<Time>,
}

pub fn read(folder: &Path) -> Result<Results> {
    if let Some(baseline) = criterion::baseline_in(folder) {
        return criterion::read_baseline(&baseline);
    }
    let (mut revisions, mut unknown, mut results, mut count) =
        (Vec::new(), Vec::new(), Results::default(), 0);
    for entry in entries(folder)? {
        let mut revision =
            Revision { name: file::stem(&entry), measurements: Vec::new(), time: None, modified: None };
        for path in sources(&entry, 0)? {
            let name = path.strip_prefix(folder)?.display().to_string();
            let Some(found) = read_source(&path).context(name.clone())? else {
                unknown.push(name);
                continue;
            };
            count += found.measurements.len();
            limits::RESULTS.check(count)?;
            results.notes.extend(found.notes);
            revision.add(found.measurements, Time::of(fs::metadata(&path)?.modified()?));
        }
        if !revision.measurements.is_empty() {
            revisions.push(revision);
        }
    }
    ensure!(
        !revisions.is_empty(),
        "no file in it has a benchmark tool's results. {}. A table must be given as one file",
        tools::list_of_formats()
    );
    if let Some(first) = unknown.first() {
        let count = unknown.len();
        results
            .notes
            .insert(format!("Files without a tool's results were left out: {count}, among them {first}."));
    }
    if revisions.len() > 1 && are_hashes(revisions.iter().map(|revision| &*revision.name)) {
        sort_by_time(&mut revisions, &mut results)?;
    }
    for Revision { name, measurements, time, .. } in revisions {
        for mut found in measurements {
            found.revision.get_or_insert_with(|| hash_in(&name).unwrap_or(&name).to_owned());
            found.time = found.time.or(time);
            results.add(found)?;
        }
    }
    Ok(results)
}

impl Revision {
    fn add(&mut self, measurements: Vec<Measurement>, modified: Time) {
        self.time = measurements.iter().filter_map(|found| found.time).chain(self.time).min();
        self.modified = self.modified.into_iter().chain([modified]).min();
        self.measurements.extend(measurements);
    }
}

/// Finds the commit in a name such as `0042-3f9c2ab`, whose other parts only put the files in order.
fn hash_in(name: &str) -> Option<&str> {
    name.split(['-', '_', '.']).filter(|word| are_hashes([*word].into_iter())).max_by_key(|word| word.len())
}

fn sort_by_time(revisions: &mut [Revision], results: &mut Results) -> Result<()> {
    if revisions.iter().all(|revision| revision.time.is_some()) {
        revisions.sort_by_key(|revision| revision.time);
        return Ok(());
    }
    // A checkout or a copy writes the files in the order of their names, or gives them one time.
    let mut by_name = Vec::from_iter(revisions.iter().map(|revision| (&revision.name, revision.modified)));
    by_name.sort();
    let is_copied = by_name.len() >= UNLIKELY_SORTED && by_name.is_sorted_by_key(|(_, modified)| modified);
    revisions.sort_by_key(|revision| revision.modified);
    let has_ties =
        revisions.array_windows().any(|[one, next]| one.modified == next.modified && one.name != next.name);
    ensure!(
        !is_copied && !has_ties,
        "the files' names, contents and times do not tell their order. Begin each name with a date or a number"
    );
    revisions.iter_mut().for_each(|revision| revision.time = revision.modified);
    results
        .notes
        .insert("The files are named by commit, so their order is that of their last changes.".to_owned());
    Ok(())
}

/// Returns `None` for a file that holds no tool's results.
fn read_source(path: &Path) -> Result<Option<Results>> {
    if path.is_dir() {
        return criterion::read_baseline(path).map(Some);
    }
    let text = file::read_text(path)?;
    let Some(mut results) = tools::read(&text)? else {
        // A JSON file that was cut short must not pass for one of another kind.
        if path.extension().is_some_and(|ending| ending == "json") && !text.trim().is_empty() {
            Node::outline(&text)?;
        }
        return Ok(None);
    };
    let mut first_words = text.lines().take(100).flat_map(|line| line.split([' ', '[', ']']).take(4));
    let is_timestamp = |word: &&str| word.len() < 64 && word.contains('T');
    let time = first_words.find_map(|word| Some(word).filter(is_timestamp).and_then(Time::parse_either_way));
    results.measurements.iter_mut().for_each(|found| found.time = found.time.or(time));
    Ok(Some(results))
}

/// Lists a folder in natural order, without hidden entries.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| !file::stem(path).starts_with('.'));
    paths.sort_by(|one, other| natural(&file::stem(one), &file::stem(other)).then(one.cmp(other)));
    Ok(paths)
}

/// Lists the files below a path, except for charts and pages. A folder of criterion's stands for its files.
fn sources(path: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    ensure!(depth < MAX_DEPTH, "{} is {MAX_DEPTH} folders deep, which is the limit", path.display());
    if let Some(baseline) = criterion::baseline_in(path) {
        Ok(vec![baseline])
    } else if path.is_dir() {
        let nested =
            entries(path)?.iter().map(|entry| sources(entry, depth + 1)).collect::<Result<Vec<_>>>()?;
        Ok(nested.concat())
    } else if path.is_file() && path.extension().is_none_or(|ending| ending != "html" && ending != "svg") {
        Ok(vec![path.to_owned()])
    } else {
        Ok(Vec::new())
    }
}
