//! Reads github-action-benchmark's history, `data.js`, and the custom JSON that the action takes as input.

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use skink_stats::Better;

use super::plain;
use crate::json::{Node, documents};
use crate::measurement::Results;
use crate::time::Time;
use crate::{Measurement, number};

#[derive(Deserialize)]
struct Data {
    /// Each suite's entries, in the order in which they were added.
    entries: IndexMap<String, Vec<Entry>>,
}

#[derive(Deserialize)]
struct Entry {
    commit: Commit,
    date: u64,
    tool: String,
    benches: Vec<Bench>,
}

#[derive(Deserialize)]
struct Commit {
    id: String,
}

/// The action accepts a string for a number, and the reverse.
#[derive(Deserialize)]
struct Bench {
    name: Value,
    value: Value,
    unit: Option<String>,
    extra: Option<IgnoredAny>,
}

/// Returns the JSON in `data.js`, and any other text as it is.
pub fn without_script(text: &str) -> &str {
    let assigned = text.trim_start().strip_prefix("window.BENCHMARK_DATA");
    let json = assigned.and_then(|rest| rest.trim_start().strip_prefix('='));
    json.map_or(text, |json| json.trim_end().trim_end_matches(';'))
}

pub fn fits_data(root: &Node) -> bool {
    let has_benches = |suites: &Node| suites.fields().any(|(name, _)| suites.lists(name, &["benches"]));
    root.has(&["entries", "lastUpdate"]) || root.get("entries").is_some_and(has_benches)
}

/// Rows with other fields, such as a revision, are a plain table.
pub fn fits_custom(root: &Node) -> bool {
    let is_bench = |item: &Node| {
        item.has(&["name", "unit"])
            && item.get("value").and_then(Node::cell).is_some()
            && item.fields().all(|(key, _)| ["name", "value", "unit", "range", "extra"].contains(&&**key))
    };
    !root.items().is_empty() && root.items().iter().all(is_bench)
}

pub fn read_data(text: &str, results: &mut Results) -> Result<()> {
    for data in documents::<Data>(text) {
        for (suite, entries) in &data?.entries {
            for entry in entries {
                // The action takes JMH's and Go's rates for costs, so for those tools the unit decides.
                let better = match &*entry.tool {
                    "customBiggerIsBetter" | "benchmarkjs" | "pytest" => Some(Better::Higher),
                    "customSmallerIsBetter" => Some(Better::Lower),
                    _ => None,
                };
                let time = Time::of_number(entry.date);
                let found = measurements(&entry.benches, results).with_context(|| entry.commit.id.clone())?;
                results.add_distinct(found.into_iter().map(|mut it| {
                    (it.traits.better, it.revision, it.time) = (better, Some(entry.commit.id.clone()), time);
                    it.with_variant("suite", suite)
                }))?;
            }
        }
    }
    Ok(())
}

pub fn read_custom(text: &str, results: &mut Results) -> Result<()> {
    for benches in documents::<Vec<Bench>>(text) {
        let benches = benches?;
        let found = measurements(&benches, results)?;
        let mut counts = IndexMap::<&str, usize>::new();
        found.iter().for_each(|it| *counts.entry(&it.name).or_default() += 1);
        // Only the action's entries have `extra`, which often says how those with one name differ.
        let has_extra = benches.iter().any(|bench| bench.extra.is_some());
        results.rows_per_name = if has_extra { Some(1) } else { counts.into_values().min() };
        results.add_distinct(found)?;
    }
    Ok(())
}

fn measurements(benches: &[Bench], results: &mut Results) -> Result<Vec<Measurement>> {
    let mut found = Vec::new();
    for bench in benches {
        let name = plain(&bench.name);
        if bench.value.is_null() {
            results.leave_out(&format!("A result of {name}"), "it is null");
            // The later entries with this name must keep their numbers.
            found.push(Measurement::new(name, "", Vec::new()));
            continue;
        }
        let value = bench.value.as_f64().or_else(|| number::parse(bench.value.as_str()?));
        let value = value.with_context(|| format!("{name} has {}, which is not a number", bench.value))?;
        // For Go, the action leaves the rest of the line in the unit.
        let unit = bench.unit.as_deref().and_then(|unit| unit.split('\t').next()).unwrap_or_default();
        found.push(Measurement::new(name, unit.trim(), vec![value]));
    }
    Ok(found)
}
