//! Reads benchmark results and their histories, as people and tools save them, and appends to a history.
//!
//! A file's kind goes by its content. Whatever is ambiguous is an error that names the option which settles it.

#![forbid(unsafe_code)]

pub mod alerts;
mod append;
mod file;
mod json;
mod logs;
pub mod number;
mod order;
pub mod perfherder;
mod table;
pub mod time;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use skink_stats::Better;

pub use self::append::{Appender, Entry};
use self::number::Decimal;
use self::table::Table;
use self::time::{DateOrder, Time};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub decimal: Option<Decimal>,
    pub dates: Option<DateOrder>,
    /// For a file without times.
    pub newest_first: bool,
    /// The headings of these columns, where they are not the usual ones.
    pub revision_column: Option<String>,
    pub time_column: Option<String>,
    pub name_column: Option<String>,
    /// Whether a suite of `PERFHERDER_DATA` gives its replicates in place of its value.
    pub replicates: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    pub series: Vec<Series>,
    /// Whole sentences on what was left out or assumed.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Series {
    pub name: String,
    pub traits: Traits,
    /// The oldest first, with the replicates of a revision together.
    pub points: Vec<Point>,
}

/// What the file says of a benchmark.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Traits {
    pub unit: Option<String>,
    pub better: Option<Better>,
    pub threshold_percent: Option<f64>,
    /// Its owners want no alerts.
    pub is_muted: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Point {
    /// Finite.
    pub value: f64,
    pub revision: Option<String>,
    pub time: Option<Time>,
}

impl Series {
    pub fn values(&self) -> Vec<f64> {
        self.points.iter().map(|point| point.value).collect()
    }

    /// Whether a point has the revision of the one before it.
    pub fn is_replicate(&self, index: usize) -> bool {
        let revision = &self.points[index].revision;
        index > 0 && revision.is_some() && *revision == self.points[index - 1].revision
    }
}

/// Reads a file, or a folder of logs. The history has a series, and each series a point.
pub fn read(path: &Path, options: &Options) -> Result<History> {
    let read = || {
        let mut history = match path.is_dir() {
            true => logs::read_folder(path, options)?,
            false => parse(&file::read_text(path)?, options)?,
        };
        ensure!(!history.series.is_empty(), "it has no results");
        for series in history.series.iter_mut().filter(|series| series.name.is_empty()) {
            series.name = file::stem(path);
        }
        Ok(history)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn parse(text: &str, options: &Options) -> Result<History> {
    ensure!(!text.trim().is_empty(), "it is empty");
    ensure!(!text.starts_with("PK\u{3}\u{4}"), "it is a workbook or an archive. Save the sheet as CSV");
    ensure!(!text.contains('\0'), "it is not text, or it is UTF-16 without a byte order mark");
    if text.contains(perfherder::PREFIX) {
        logs::history(perfherder::in_log(text)?.into_iter().map(|report| (report, Point::default())), options)
    } else if json::is_json(text) {
        json::read(text, options)
    } else if text.lines().filter(|line| !line.trim().is_empty()).nth(1).is_some_and(json::is_json) {
        bail!("its first line is not JSON, as the next one is")
    } else {
        Table::from_csv(text)?.history(options)
    }
}
