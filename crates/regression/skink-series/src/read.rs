//! Detects the kind of a results file from its content, and calls the reader for it.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::table::Table;
use crate::{History, Options, Point, file, json, logs, perfherder};

/// Reads a file, or a folder of logs. The history has at least one series, and each series at least one point.
pub fn read(path: &Path, options: &Options) -> Result<History> {
    let read = || {
        let mut history = if path.is_dir() {
            logs::read_folder(path, options)?
        } else {
            parse(&file::read_text(path)?, options)?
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
    ensure!(
        !text.contains('\0'),
        "it is not text, or it is UTF-16 without a byte order mark. Save it as UTF-8"
    );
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
