//! Reads a folder in which each file or subfolder has the results of one revision.

mod labels;
mod names;

use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use self::names::Name;
use crate::json::Node;
use crate::measurement::Results;
use crate::order::natural;
use crate::time::{DateOrder, Time};
use crate::tools::{self, criterion};
use crate::{Measurement, Options, file, limits};

/// The depth limit also stops a cycle of symbolic links.
const MAX_DEPTH: usize = 16;
/// This many commits are practically never made in the order of their hashes.
const UNLIKELY_SORTED: usize = 8;

/// The results of one entry of the folder.
#[derive(Default)]
struct Revision {
    name: Name,
    is_folder: bool,
    /// Whether its name's label became part of its benchmarks' names.
    is_split: bool,
    measurements: Vec<Measurement>,
    /// The earliest time that its files state.
    time: Option<Time>,
    modified: Option<Time>,
    /// The path of each of its files within it, and the file's number of measurements.
    files: Vec<(String, usize)>,
}

pub fn read(folder: &Path, options: &Options) -> Result<Results> {
    if let Some(baseline) = criterion::baseline_in(folder) {
        return criterion::read_baseline(&baseline);
    }
    let (mut revisions, mut unknown, mut results, mut count) =
        (Vec::new(), Vec::new(), Results::default(), 0);
    for entry in entries(folder)? {
        let name = Name { text: file::stem(&entry), ..Name::default() };
        let mut revision = Revision { name, is_folder: entry.is_dir(), ..Revision::default() };
        for path in sources(&entry, 0)? {
            let name = path.strip_prefix(folder)?.display().to_string();
            let Some(found) = read_source(&path).context(name.clone())? else {
                unknown.push(name);
                continue;
            };
            count += found.measurements.len();
            limits::RESULTS.check(count)?;
            results.notes.extend(found.notes);
            let inner = path.strip_prefix(&entry)?;
            let inner = inner.with_file_name(file::stem(inner)).display().to_string();
            revision.files.push((inner, found.measurements.len()));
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
    parse_names(&mut revisions, options)?;
    labels::split(&mut revisions, &mut results);
    labels::check_prefixes(&revisions, options)?;
    sort(&mut revisions, &mut results, options)?;
    for Revision { name, is_split, measurements, time, .. } in revisions {
        let is_labelled = is_split && !name.label.is_empty();
        let revision = name.hash.unwrap_or(if is_labelled { name.id } else { name.text });
        for mut found in measurements {
            found.revision.get_or_insert_with(|| revision.clone());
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

fn parse_names(revisions: &mut [Revision], options: &Options) -> Result<()> {
    let texts = Vec::from_iter(revisions.iter().map(|revision| &*revision.name.text));
    // The order of a comparison's runs does not matter, so their dates may be ambiguous.
    let names = match names::parse(&texts, options.dates) {
        Err(_) if options.replicates => names::parse(&texts, Some(DateOrder::DayFirst))?,
        names => names?,
    };
    let paths = Vec::from_iter(revisions.iter().flat_map(|it| &it.files).map(|(path, _)| &**path));
    let mut labels = names::labels_of_files(&paths).into_iter();
    for (revision, name) in revisions.iter_mut().zip(names) {
        let mut measurements = revision.measurements.iter_mut();
        for ((_, count), inner) in revision.files.iter().zip(&mut labels) {
            let label = Rc::<str>::from(format!("{}/{inner}", name.label).trim_matches('/'));
            measurements.by_ref().take(*count).for_each(|found| found.file_label = Rc::clone(&label));
        }
        revision.name = name;
    }
    Ok(())
}

/// Sorts by the numbers and dates in the names, and by time where the names differ only in their hashes.
fn sort(revisions: &mut [Revision], results: &mut Results, options: &Options) -> Result<()> {
    let unnumbered = revisions.iter().filter(|it| it.name.hash.is_some() && it.name.key.is_empty()).count();
    if 2 * unnumbered > revisions.len() {
        revisions.iter_mut().for_each(|revision| revision.name.key.clear());
    }
    revisions.sort_by(|one, other| natural(&one.name.key, &other.name.key));
    let is_tied = |one: &Revision, next: &Revision| one.name.key == next.name.key;
    let has_commits = |group: &[Revision]| group.iter().any(|it| it.name.hash != group[0].name.hash);
    let tied = Vec::from_iter(revisions.chunk_by(is_tied).filter(|group| has_commits(group)).flatten());
    let Some(first) = tied.first().map(|revision| revision.name.text.clone()) else { return Ok(()) };
    let (count, is_all_tied) = (tied.len(), revisions.chunk_by(is_tied).count() == 1);
    let has_times = tied.iter().all(|revision| revision.time.is_some());

    // A checkout or a copy writes the files in the order of their names, or gives them one time.
    let mut by_name = Vec::from_iter(tied.iter().map(|revision| (&revision.name.text, revision.modified)));
    by_name.sort();
    let is_copied =
        (count >= UNLIKELY_SORTED || !is_all_tied) && by_name.is_sorted_by_key(|(_, modified)| modified);
    let mut by_time = tied;
    by_time.sort_by_key(|revision| revision.modified);
    let is_disordered = by_time.array_windows().any(|[one, next]| {
        is_tied(one, next) && one.modified == next.modified && one.name.hash != next.name.hash
            || one.modified != next.modified && natural(&one.name.key, &next.name.key).is_gt()
    });

    if !has_times && (is_copied || is_disordered) {
        if !options.replicates {
            ensure!(
                !is_all_tied && (2 * count <= revisions.len() || count < UNLIKELY_SORTED),
                "the files' names, contents and times do not tell their order. Begin each name with a number, or with a date and a time"
            );
            results.notes.insert(format!(
                "The order of {count} revisions with the same number or date is not known, among them {first}. An alert at one of them may belong to its neighbour."
            ));
        }
        return Ok(());
    }
    for group in revisions.chunk_by_mut(is_tied) {
        group.sort_by_key(|revision| if has_times { revision.time } else { revision.modified });
    }
    if !has_times {
        if is_all_tied {
            revisions.iter_mut().for_each(|revision| revision.time = revision.modified);
        }
        let note = "The files are named by commit, so their order is that of their last changes.";
        results.notes.insert(note.to_owned());
    }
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
