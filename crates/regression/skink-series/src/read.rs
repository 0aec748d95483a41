//! Detects the kind of a results file from its content, and calls the reader for it.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::table::Table;
use crate::{History, Options, file, folder, json, tools, unit};

/// Reads a file, or a folder of files. The history has at least one series, and each series at least one point.
pub fn read(path: &Path, options: &Options) -> Result<History> {
    let read = || {
        let mut history = if path.is_dir() {
            folder::read(path)?.history(options)?
        } else {
            parse(file::read_text(path)?, options)?
        };
        let reasons = String::from_iter(history.notes.first().map(|note| format!(". {note}")));
        ensure!(!history.series.is_empty(), "it has no results{reasons}");
        for series in &mut history.series {
            if series.name.is_empty() {
                series.name = file::stem(path);
            }
            let traits = &mut series.traits;
            traits.better = traits.better.or_else(|| unit::direction(traits.unit.as_deref()?));
        }
        Ok(history)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn parse(text: String, options: &Options) -> Result<History> {
    ensure!(!text.trim().is_empty(), "it is empty");
    ensure!(!text.starts_with("PK\u{3}\u{4}"), "it is a workbook or an archive. Save the sheet as CSV");
    ensure!(
        !text.contains('\0'),
        "it is not text, or it is UTF-16 without a byte order mark. Save it as UTF-8"
    );
    let table = if let Some(results) = tools::read(&text)? {
        return results.history(options);
    } else if json::is_json(&text) {
        json::table(&text)?
    } else if text.lines().filter(|line| !line.trim().is_empty()).nth(1).is_some_and(json::is_json) {
        bail!("its first line is not JSON, as the next one is")
    } else {
        Table::from_csv(&text)?
    };
    drop(text);
    table.history(options)
}
