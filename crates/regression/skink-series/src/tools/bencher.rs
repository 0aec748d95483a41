//! Reads the Bencher Metric Format (BMF). In version 0 a benchmark is an object of measures. In version 1 it is a list
//! of variants, each with parameters and measures.

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::Deserialize;

use super::{Parameters, with_parameters};
use crate::Measurement;
use crate::json::{Node, documents};
use crate::measurement::Results;
use crate::unit;

/// The metrics that can stand for a measure. Earlier entries are preferred.
const CENTRAL_METRICS: [&str; 4] = ["value", "typical", "mean", "median"];
/// The format states no units. These are the units of Bencher's built-in measures.
const UNITS: [(&str, &str); 4] =
    [("latency", "ns"), ("throughput", "ops/s"), ("build-time", "s"), ("file-size", "bytes")];
const MUTING_SUFFIX: &str = "-bencher-ignore";

type Measures = IndexMap<String, IndexMap<String, Option<f64>>>;

#[derive(Deserialize)]
struct Variant {
    #[serde(default)]
    parameters: Parameters,
    measures: Measures,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a benchmark whose metrics are numbers")]
enum Benchmark {
    Measures(Measures),
    Variants(Vec<Variant>),
}

pub fn fits(root: &Node) -> bool {
    let is_metric = |node: &Node| {
        node.has(&["value"]) && node.fields().all(|(key, _)| key == "value" || key.ends_with("_value"))
    };
    let is_benchmark = |node: &Node| match node {
        Node::Map(measures) => !measures.is_empty() && measures.values().all(is_metric),
        _ => node.items().first().is_some_and(|variant| variant.has(&["measures"])),
    };
    root.fields().any(|(_, node)| is_benchmark(node)) && root.fields().all(|(_, node)| node.cell().is_none())
}

pub fn read(text: &str, results: &mut Results) -> Result<()> {
    for benchmarks in documents::<IndexMap<String, Benchmark>>(text) {
        for (name, benchmark) in benchmarks? {
            let variants = match benchmark {
                Benchmark::Measures(measures) => vec![Variant { parameters: Parameters::new(), measures }],
                Benchmark::Variants(variants) => variants,
            };
            variants.iter().try_for_each(|variant| variant.add_to(results, &name))?;
        }
    }
    Ok(())
}

impl Variant {
    fn add_to(&self, results: &mut Results, benchmark: &str) -> Result<()> {
        let muted = benchmark.strip_suffix(MUTING_SUFFIX);
        if muted.is_some() {
            results.notes.insert(format!("A name that ends in {MUTING_SUFFIX} sets shouldAlert to false."));
        }
        for (measure, metrics) in &self.measures {
            let name =
                with_parameters(&format!("{}/{measure}", muted.unwrap_or(benchmark)), &self.parameters);
            if metrics.values().all(Option::is_none) {
                results.leave_out(&format!("A result of {name}"), "it is null");
                continue;
            }
            let only = metrics.first().filter(|_| metrics.len() == 1).and_then(|(_, value)| *value);
            let value = CENTRAL_METRICS.iter().find_map(|metric| *metrics.get(*metric)?).or(only);
            let value =
                value.with_context(|| format!("{name} has none of {}", CENTRAL_METRICS.join(", ")))?;
            let slug = measure.to_lowercase().replace(' ', "-");
            let unit = UNITS.iter().find(|(known, _)| *known == slug).map_or("", |(_, unit)| unit);
            let mut found = Measurement::new(name, unit, vec![value]);
            (found.traits.is_muted, found.traits.better) = (
                muted.is_some(),
                unit::direction_in_heading(measure).or_else(|| unit::direction(unit::in_heading(measure)?)),
            );
            results.add(found)?;
        }
        Ok(())
    }
}
