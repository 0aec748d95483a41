//! Reads the output of `go test -bench`, as text or with `-json`. Each line of results is a run.

use anyhow::Result;
use indexmap::IndexMap;
use serde::Deserialize;

use crate::Measurement;
use crate::json::{Node, documents};
use crate::measurement::Results;

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Event {
    package: String,
    output: String,
}

pub fn fits_events(root: &Node) -> bool {
    root.has(&["Action", "Package"]) || root.has(&["Action", "ImportPath"])
}

/// An event may hold only part of a line, and the events of packages may interleave.
pub fn read_events(text: &str, results: &mut Results) -> Result<()> {
    let mut outputs = IndexMap::<String, String>::new();
    for event in documents(text) {
        let Event { package, output } = event?;
        outputs.entry(package).or_default().push_str(&output);
    }
    outputs.values().try_for_each(|output| read_text(output, results))
}

pub fn read_text(text: &str, results: &mut Results) -> Result<()> {
    // If a benchmark prints something, its results come on a later line than its name.
    let (mut package, mut running) = ("", None);
    for line in text.lines() {
        let mut words = line.split_whitespace().peekable();
        if let Some(name) = line.strip_prefix("pkg:") {
            package = name.trim();
        } else if let Some((_, name)) = line.split_once("--- FAIL: ").filter(|(_, name)| is_benchmark(name)) {
            results.leave_out(&format!("A run of {}", name.trim()), "it failed");
        }
        running = words.next_if(|word| is_benchmark(word)).or(running);
        let Some((name, metrics)) = running.and_then(|name| Some((name, metrics(words)?))) else { continue };
        for (value, unit) in metrics {
            let name = if unit == "ns/op" { name.to_owned() } else { format!("{name} {unit}") };
            match value {
                value if value.is_finite() => {
                    results.add(Measurement::new(name, unit, vec![value]).with_variant("pkg", package))?;
                }
                value => results.leave_out(&format!("A run of {name}"), format!("it is {value}")),
            }
        }
        running = None;
    }
    Ok(())
}

fn is_benchmark(word: &str) -> bool {
    word.strip_prefix("Benchmark")
        .is_some_and(|rest| !rest.is_empty() && !rest.starts_with(char::is_lowercase))
}

/// Parses the number of iterations, which is no result, and then pairs of a value and its unit.
fn metrics<'a>(mut words: impl Iterator<Item = &'a str>) -> Option<Vec<(f64, &'a str)>> {
    words.next()?.parse::<u64>().ok()?;
    let mut metrics = Vec::new();
    while let Some(value) = words.next() {
        metrics.push((value.parse().ok()?, words.next()?));
    }
    metrics.iter().any(|(_, unit)| unit.contains('/')).then_some(metrics)
}
