//! Detects the kind of a results file from its content, and calls the reader for it.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use skink_stats::changes::LEAST_POINTS;

use crate::measurement::{Qualifiers, Results};
use crate::table::{Naming, Table};
use crate::{History, Options, file, folder, json, tools, unit};

/// An input whose benchmarks have no final names yet.
enum Source {
    Results(Results),
    Table(Table),
}

/// Reads a file, or a folder of files. The history has at least one series, and each series at least one point.
pub fn read(path: &Path, options: &Options) -> Result<History> {
    Ok(read_together(&[path], options)?.remove(0))
}

/// Reads the two sides of a comparison. A setting that tells benchmarks apart on either side is in their names on both,
/// so that a benchmark keeps its name when another is added.
pub fn read_sides(paths: [&Path; 2], options: &Options) -> Result<[History; 2]> {
    let mut histories = read_together(&paths, options)?;
    Ok([histories.remove(0), histories.remove(0)])
}

fn read_together(paths: &[&Path], options: &Options) -> Result<Vec<History>> {
    let failure = |path: &Path| format!("cannot read {}", path.display());
    let (mut qualifiers, mut naming, mut sources) = (Qualifiers::new(), Naming::default(), Vec::new());
    for &path in paths {
        let mut open = || -> Result<Source> {
            let source = if path.is_dir() {
                Source::Results(folder::read(path, options)?)
            } else {
                parse(file::read_text(path)?, options)?
            };
            match &source {
                Source::Results(results) => results.find_qualifiers(&mut qualifiers)?,
                Source::Table(table) if paths.len() > 1 => table.find_naming(&mut naming, options)?,
                Source::Table(_) => {}
            }
            Ok(source)
        };
        sources.push(open().with_context(|| failure(path))?);
    }
    let finish = |(source, &path): (Source, &&Path)| {
        let history = match source {
            Source::Results(results) => results.history(&qualifiers, options),
            Source::Table(table) => table.history(&naming, options),
        };
        history.and_then(|history| completed(history, path)).with_context(|| failure(path))
    };
    sources.into_iter().zip(paths).map(finish).collect()
}

fn completed(mut history: History, path: &Path) -> Result<History> {
    let reasons = String::from_iter(history.notes.first().map(|note| format!(". {note}")));
    ensure!(!history.series.is_empty(), "it has no results{reasons}");
    for series in &mut history.series {
        if series.name.is_empty() {
            series.name = file::stem(path);
        }
        let traits = &mut series.traits;
        traits.better = traits.better.or_else(|| unit::direction(traits.unit.as_deref()?));
        traits.has_unclear_direction |= traits.unit.as_deref().is_some_and(unit::is_operations);
    }
    Ok(history)
}

fn parse(text: String, options: &Options) -> Result<Source> {
    ensure!(!text.trim().is_empty(), "it is empty");
    ensure!(!text.starts_with("PK\u{3}\u{4}"), "it is a workbook or an archive. Save the sheet as CSV");
    ensure!(
        !text.contains('\0'),
        "it is not text, or it is UTF-16 without a byte order mark. Save it as UTF-8"
    );
    let is_table = |results: &Results| {
        results.rows_per_name.is_some_and(|rows| rows >= LEAST_POINTS || options.name_column.is_some())
    };
    let table = if let Some(mut results) = tools::read(&text)?.filter(|results| !is_table(results)) {
        if results.rows_per_name.is_some_and(|rows| rows > 1) {
            let note = "If the entries with one name are runs of one benchmark, give --name-column name.";
            results.notes.shift_insert(0, note.to_owned());
        }
        return Ok(Source::Results(results));
    } else if json::is_json(&text) {
        json::table(&text)?
    } else if text.lines().filter(|line| !line.trim().is_empty()).nth(1).is_some_and(json::is_json) {
        bail!("its first line is not JSON, as the next one is")
    } else {
        Table::from_csv(&text)?
    };
    Ok(Source::Table(table))
}
