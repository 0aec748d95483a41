//! Reads logs with `PERFHERDER_DATA`. In a folder, each file or subfolder is one revision.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::order::{Collector, are_hashes, natural};
use crate::perfherder::{self, Report};
use crate::time::Time;
use crate::{History, Options, Point, file};

/// The depth limit also stops a cycle of symbolic links.
const MAX_DEPTH: usize = 16;

struct Log {
    revision: String,
    reports: Vec<Report>,
    /// The first timestamp in the log.
    time: Option<Time>,
    modified: Time,
}

/// Builds a history from reports. The point beside each report gives its revision and time.
pub fn history(reports: impl IntoIterator<Item = (Report, Point)>, options: &Options) -> Result<History> {
    let (mut collector, mut reports) = (Collector::default(), Vec::from_iter(reports));
    if options.newest_first {
        reports.reverse();
    }
    for (report, point) in &reports {
        for found in report.measurements() {
            let values = if options.replicates && !found.replicates.is_empty() {
                found.replicates
            } else {
                vec![found.value]
            };
            for value in values {
                let added =
                    collector.add(found.name.clone(), found.traits.clone(), Point { value, ..point.clone() });
                added.with_context(|| {
                    format!("{} at {}", found.name, point.revision.as_deref().unwrap_or("a later run"))
                })?;
            }
        }
    }
    Ok(History { series: collector.finish(), notes: Vec::new() })
}

pub fn read_folder(folder: &Path, options: &Options) -> Result<History> {
    let (mut logs, mut without_data, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    for entry in entries(folder)? {
        for path in files(&entry, 0)? {
            let name = path.strip_prefix(folder)?.display().to_string();
            match read_log(&path, file::stem(&entry)).context(name.clone())? {
                log if log.reports.is_empty() => without_data.push(name),
                log => logs.push(log),
            }
        }
    }
    ensure!(!logs.is_empty(), "no file in it has a line with {}", perfherder::PREFIX);
    if let Some(first) = without_data.first() {
        notes.push(format!(
            "Files without PERFHERDER_DATA were left out: {}, among them {first}.",
            without_data.len()
        ));
    }
    if logs.len() > 1 && are_hashes(logs.iter().map(|log| &*log.revision)) {
        if logs.iter().any(|log| log.time.is_none()) {
            logs.iter_mut().for_each(|log| log.time = Some(log.modified));
            ensure!(
                logs.iter().any(|log| log.time != logs[0].time),
                "the files' names, contents and times do not tell their order. Begin each name with a date or a number"
            );
            notes.push(
                "The files are named by commit, so their order is that of their last changes.".to_owned(),
            );
        }
        logs.sort_by_key(|log| log.time);
    }
    let reports = logs.into_iter().flat_map(|log| {
        let point = Point { value: 0.0, revision: Some(log.revision), time: log.time };
        log.reports.into_iter().map(move |report| (report, point.clone()))
    });
    Ok(History { notes, ..history(reports, options)? })
}

fn read_log(path: &Path, revision: String) -> Result<Log> {
    let text = file::read_text(path)?;
    let is_artifact = text.trim_start().starts_with('{')
        && text.contains("\"suites\"")
        && !text.contains(perfherder::PREFIX);
    let reports = if is_artifact { vec![serde_json::from_str(&text)?] } else { perfherder::in_log(&text)? };
    let mut first_words = text.lines().take(100).flat_map(|line| line.split([' ', '[', ']']).take(4));
    let time = first_words.find_map(|word| Time::parse_either_way(word).filter(|_| word.contains('T')));
    Ok(Log { revision, reports, time, modified: Time::of(fs::metadata(path)?.modified()?) })
}

/// Lists a folder in natural order, without hidden entries.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| !file::stem(path).starts_with('.'));
    paths.sort_by(|one, other| natural(&file::stem(one), &file::stem(other)).then(one.cmp(other)));
    Ok(paths)
}

fn files(path: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    ensure!(depth < MAX_DEPTH, "{} is {MAX_DEPTH} folders deep, which is the limit", path.display());
    if path.is_dir() {
        let nested =
            entries(path)?.iter().map(|entry| files(entry, depth + 1)).collect::<Result<Vec<_>>>()?;
        Ok(nested.concat())
    } else if path.is_file() {
        Ok(vec![path.to_owned()])
    } else {
        Ok(Vec::new())
    }
}
