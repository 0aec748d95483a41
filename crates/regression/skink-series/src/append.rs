//! Appends results to a CSV or JSON Lines history, keeping the file's own columns, delimiter, decimal mark and unit.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use skink_stats::Better;

use crate::number::Decimal;
use crate::table::{Roles, Table, escape_formula};
use crate::time::Time;
use crate::{Options, file, json, unit};

const HEADINGS: &str = "revision,time,name,value,unit,better\n";

/// The replicates of one benchmark at one revision.
pub struct Entry<'a> {
    pub revision: &'a str,
    pub time: Time,
    pub name: &'a str,
    pub unit: &'a str,
    pub better: Better,
    pub values: &'a [f64],
}

pub struct Appender {
    path: PathBuf,
    form: Form,
    /// The unit of the benchmark's earlier results.
    unit: Option<String>,
}

enum Form {
    JsonLines,
    Csv { table: Table, roles: Box<Roles>, value: usize, decimal: Decimal },
}

impl Appender {
    /// Checks that the file can take a benchmark of this name, so that an error comes before the runs. A new file's
    /// extension decides its format.
    pub fn new(path: &Path, name: &str, options: &Options) -> Result<Self> {
        let form = Self::form(path, name, options)
            .with_context(|| format!("cannot append to {}", path.display()))?;
        let earlier = crate::read(path, options)
            .ok()
            .and_then(|all| all.series.into_iter().find(|series| series.name == name));
        Ok(Appender { path: path.to_owned(), form, unit: earlier.and_then(|series| series.traits.unit) })
    }

    fn form(path: &Path, name: &str, options: &Options) -> Result<Form> {
        File::options().append(true).create(true).open(path)?;
        let bytes = fs::read(path)?;
        ensure!(
            !bytes.contains(&0) && !bytes.starts_with(&[0x1f, 0x8b]),
            "it is not plain UTF-8 text. Unpack it, or save it as UTF-8"
        );
        let text = file::read_text(path)?;
        let is_json_lines = path
            .extension()
            .is_some_and(|ending| ["jsonl", "ndjson", "json"].iter().any(|known| ending == *known));
        let table = match text.trim() {
            "" if is_json_lines => return Ok(Form::JsonLines),
            "" => Table::from_csv(HEADINGS)?,
            lines if json::is_json(lines) => {
                let first =
                    serde_json::from_str::<serde_json::Value>(lines.lines().next().unwrap_or_default());
                let has = |key: &&str| first.as_ref().is_ok_and(|first| first.get(key).is_some());
                ensure!(
                    ["revision", "name", "value"].iter().all(has),
                    "it is not JSON Lines with revision, name and value"
                );
                return Ok(Form::JsonLines);
            }
            _ => Table::from_csv(&text)?,
        };
        let roles = Roles::of(&table, options)?;
        if let Some(&setting) = roles.settings.first() {
            bail!(
                "its column {} tells benchmarks apart, and new results have no value for it. Append to a new file, or give --ignore-column",
                table.headings[setting]
            );
        }
        ensure!(roles.revision.is_some(), "it has no column for the revision. Add one headed `revision`");
        ensure!(
            roles.time.is_some() || !table.is_newest_first(&roles, options),
            "its newest results come first, and it has no column of times to put later ones in order"
        );
        let value = match (&roles.names[..], &roles.values[..]) {
            ([_], &[value]) => value,
            ([], values) => {
                *values.iter().find(|&&column| table.headings[column] == name).with_context(|| {
                    format!(
                        "it has no column {name}. Give --name one of: {}",
                        Vec::from_iter(values.iter().map(|&it| &*table.headings[it])).join(", ")
                    )
                })?
            }
            _ => bail!("it has several columns of names or of values. Append to a new file instead"),
        };
        let decimal = table.decimal(&roles, options)?;
        Ok(Form::Csv { table, roles: Box::new(roles), value, decimal })
    }

    /// Appends in one write under a file lock, so that concurrent jobs do not interleave their lines.
    pub fn append(&self, entry: &Entry) -> Result<()> {
        let append = || -> Result<()> {
            let unit = self.unit.as_deref().unwrap_or(entry.unit);
            let (factor, entry) = (conversion(entry.unit, unit)?, &Entry { unit, ..*entry });
            let mut file = File::options().append(true).create(true).open(&self.path)?;
            file.lock()?;
            let old = fs::read(&self.path)?;
            let mut text = match (&self.form, old.trim_ascii().is_empty()) {
                (Form::Csv { .. }, true) => HEADINGS.into(),
                _ if old.last().is_some_and(|&last| last != b'\n') => b"\n".to_vec(),
                _ => Vec::new(),
            };
            for &value in entry.values {
                self.form.write(&mut text, entry, value * factor)?;
            }
            if let Err(error) = file.write_all(&text) {
                // A full disk must not leave half a line.
                _ = file.set_len(old.len() as u64);
                bail!(error);
            }
            Ok(())
        };
        append().with_context(|| format!("cannot append to {}", self.path.display()))
    }
}

/// Returns the factor that converts between two units. A value without a unit is assumed to have the history's.
fn conversion(from: &str, to: &str) -> Result<f64> {
    let factor = if from.is_empty() { Some(1.0) } else { unit::factor(from, to) };
    factor.with_context(|| format!("the results are in {from}, and its earlier ones in {to}"))
}

impl Form {
    fn write(&self, out: &mut Vec<u8>, entry: &Entry, value: f64) -> Result<()> {
        let Entry { revision, name, unit, .. } = *entry;
        let (time, better) =
            (entry.time.to_string(), if entry.better == Better::Lower { "lower" } else { "higher" });
        let Form::Csv { table, roles, value: column, decimal } = self else {
            let row = json!({"revision": revision, "time": time, "name": name, "value": value, "unit": unit, "better": better});
            return Ok(writeln!(out, "{row}")?);
        };
        let mut cells = vec![String::new(); table.headings.len()];
        let texts = [
            (roles.revision, revision),
            (roles.time, &time),
            (roles.names.first().copied(), name),
            (roles.unit_of(*column), unit),
            (roles.better, better),
        ];
        for (column, text) in texts.into_iter().filter_map(|(column, text)| Some((column?, text))) {
            cells[column] = escape_formula(text);
        }
        cells[*column] = value.to_string().replace('.', &decimal.mark().to_string());
        let mut writer =
            csv::WriterBuilder::new().delimiter(table.delimiter.unwrap_or(b',')).from_writer(out);
        writer.write_record(cells)?;
        Ok(writer.flush()?)
    }
}
