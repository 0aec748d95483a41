//! Reads `hyperfine --export-json`. Each time is a run of its own, in seconds.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::{Parameters, plain};
use crate::Measurement;
use crate::json::{Node, documents};
use crate::measurement::Results;

#[derive(Deserialize)]
struct Export {
    results: Vec<Runs>,
}

#[derive(Deserialize)]
struct Runs {
    #[serde(default)]
    command: String,
    times: Vec<f64>,
    /// An exit code is null if a signal ended the run.
    #[serde(default)]
    exit_codes: Vec<Option<i64>>,
    #[serde(default)]
    parameters: Parameters,
}

pub fn fits(root: &Node) -> bool {
    root.lists("results", &["times"])
}

pub fn read(text: &str, results: &mut Results) -> Result<()> {
    for export in documents::<Export>(text) {
        results.add_distinct(export?.results.into_iter().map(measurement).collect::<Result<Vec<_>>>()?)?;
    }
    Ok(())
}

fn measurement(Runs { command, times, exit_codes, parameters }: Runs) -> Result<Measurement> {
    let failures = exit_codes.iter().filter(|&&code| code != Some(0)).count();
    ensure!(
        failures == 0,
        "{failures} of the {} runs of {command} failed, and a failed run has no time",
        exit_codes.len()
    );
    ensure!(!times.is_empty(), "{command} has no times");
    let found = Measurement::new(command, "s", times);
    Ok(parameters.iter().fold(found, |found, (key, value)| found.with_variant(key, plain(value))))
}
