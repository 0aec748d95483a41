//! Reads criterion's results: its folder, its printed output, and cargo-criterion's JSON messages. The printed output
//! may also be in the form of libtest, as with `--output-format bencher`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::json::{self, Node, documents};
use crate::measurement::Results;
use crate::{Measurement, file, number, unit};

#[derive(Deserialize)]
struct Id {
    full_id: String,
}

/// Each sample is the time, in nanoseconds, of a number of iterations.
#[derive(Deserialize)]
struct Samples {
    iters: Vec<f64>,
    times: Vec<f64>,
}

#[derive(Deserialize)]
struct Estimates {
    mean: Estimate,
    slope: Option<Estimate>,
}

#[derive(Deserialize)]
struct Estimate {
    #[serde(alias = "point_estimate")]
    estimate: f64,
}

/// Only a message about a completed benchmark has an estimate.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    id: String,
    unit: String,
    typical: Option<Estimate>,
    iteration_count: Vec<f64>,
    measured_values: Vec<f64>,
}

/// Returns the folder of a benchmark's latest results, if `folder` is the benchmark's or one of its baselines.
pub fn baseline_in(folder: &Path) -> Option<PathBuf> {
    let is_baseline =
        |path: &PathBuf| ["benchmark.json", "sample.json"].iter().all(|it| path.join(it).is_file());
    [folder.join("new"), folder.to_owned()].into_iter().find(is_baseline)
}

pub fn read_baseline(folder: &Path) -> Result<Results> {
    let Id { full_id } = parse(folder, "benchmark.json")?;
    let Samples { iters, times } = parse(folder, "sample.json")?;
    let Estimates { mean, slope } = parse(folder, "estimates.json")?;
    let mut results = Results::default();
    let found = Measurement::new(full_id, "ns", vec![slope.unwrap_or(mean).estimate]);
    results.add(found.with_samples(&per_iteration(&times, &iters)))?;
    Ok(results)
}

fn parse<T: DeserializeOwned>(folder: &Path, name: &'static str) -> Result<T> {
    let parse = || {
        let text = file::read_text(&folder.join(name))?;
        json::check_size(&text)?;
        documents(&text).next().context("it is empty")?
    };
    parse().context(name)
}

fn per_iteration(totals: &[f64], counts: &[f64]) -> Vec<f64> {
    totals.iter().zip(counts).map(|(total, count)| total / count).collect()
}

pub fn fits_messages(root: &Node) -> bool {
    root.get("reason")
        .and_then(Node::cell)
        .is_some_and(|it| ["benchmark-complete", "group-complete"].contains(&it))
}

pub fn read_messages(text: &str, results: &mut Results) -> Result<()> {
    for message in documents::<Message>(text) {
        let message = message?;
        let Some(typical) = message.typical else { continue };
        let samples = per_iteration(&message.measured_values, &message.iteration_count);
        results.add(
            Measurement::new(message.id, &message.unit, vec![typical.estimate]).with_samples(&samples),
        )?;
    }
    Ok(())
}

pub fn read_text(text: &str, results: &mut Results) -> Result<()> {
    let mut previous = "";
    for line in text.lines() {
        if let Some(found) = estimate_line(line, previous).or_else(|| libtest_line(line)) {
            results.add(found)?;
        }
        previous = if line.trim().is_empty() { previous } else { line };
    }
    Ok(())
}

/// Parses `NAME time: [LOW ns TYPICAL ns HIGH ns]`. A long name has the previous line to itself.
fn estimate_line(line: &str, previous: &str) -> Option<Measurement> {
    let (name, interval) = line.rsplit_once("time:")?;
    let words =
        Vec::from_iter(interval.trim().strip_prefix('[')?.strip_suffix(']')?.split_whitespace().take(7));
    let [_, _, typical, unit, _, _] = words[..] else { return None };
    let name = if name.trim().is_empty() { previous } else { name };
    Some(Measurement::new(name.trim(), "ns", vec![number::parse(typical)? * unit::factor(unit, "ns")?]))
}

/// Parses `test NAME ... bench: 1,234 ns/iter (+/- 56)`.
fn libtest_line(line: &str) -> Option<Measurement> {
    let (name, result) = line.strip_prefix("test")?.rsplit_once("bench:")?;
    let name = name.trim_end().strip_suffix("...")?;
    let mut words = result.split_whitespace();
    let (value, unit) = (number::parse(words.next()?)?, words.next()?);
    Some(Measurement::new(name.trim(), unit.trim_end_matches("/iter"), vec![value]))
}
