//! Reads JMH's `-rf json`. Each fork is a run, and its iterations are samples.

use anyhow::Result;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use skink_stats::summary::mean;

use super::{Parameters, with_parameters};
use crate::Measurement;
use crate::json::{Node, documents};
use crate::measurement::Results;

/// The bytes allocated per operation, from `-prof gc`. The profilers' other metrics depend on the length of a run.
const ALLOCATION: &str = "gc.alloc.rate.norm";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Benchmark {
    benchmark: String,
    mode: String,
    threads: Option<u64>,
    #[serde(default)]
    params: Parameters,
    primary_metric: Metric,
    #[serde(default)]
    secondary_metrics: IndexMap<String, Metric>,
}

/// JMH writes a number that is not finite as a string.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metric {
    score: Value,
    score_unit: String,
    /// Each fork's iterations.
    #[serde(default)]
    raw_data: Vec<Vec<Value>>,
    /// In sampling mode, each iteration is a list of values with their counts.
    #[serde(default)]
    raw_data_histogram: Vec<Vec<Vec<(f64, f64)>>>,
}

pub fn fits(root: &Node) -> bool {
    root.items().iter().any(|item| item.has(&["benchmark", "primaryMetric"]))
}

pub fn read(text: &str, results: &mut Results) -> Result<()> {
    for benchmarks in documents::<Vec<Benchmark>>(text) {
        for benchmark in &benchmarks? {
            let name = with_parameters(&benchmark.benchmark, &benchmark.params);
            let allocation = benchmark.secondary_metrics.iter().find(|(key, _)| key.ends_with(ALLOCATION));
            let allocation = allocation.map(|(_, metric)| (format!("{name} {}", metric.score_unit), metric));
            for (name, metric) in [(name, &benchmark.primary_metric)].into_iter().chain(allocation) {
                let Some(found) = metric.measurement(&name) else {
                    results.leave_out(&name, "it has no result");
                    continue;
                };
                let threads = benchmark.threads.unwrap_or(1);
                results.add(found.with_variant("mode", &benchmark.mode).with_variant("threads", threads))?;
            }
        }
    }
    Ok(())
}

impl Metric {
    fn measurement(&self, name: &str) -> Option<Measurement> {
        let weighted_mean = |bins: &Vec<(f64, f64)>| {
            let count: f64 = bins.iter().map(|(_, count)| count).sum();
            (count > 0.0).then(|| bins.iter().map(|(value, count)| value * count).sum::<f64>() / count)
        };
        let listed = self.raw_data.iter().map(|fork| Vec::from_iter(fork.iter().filter_map(Value::as_f64)));
        let binned =
            self.raw_data_histogram.iter().map(|fork| fork.iter().filter_map(weighted_mean).collect());
        let forks = Vec::from_iter(listed.chain(binned).filter(|fork| !fork.is_empty()));
        let values = if forks.is_empty() {
            vec![self.score.as_f64()?]
        } else {
            forks.iter().map(|fork| mean(fork)).collect()
        };
        Some(Measurement::new(name, &self.score_unit, values).with_samples(&forks.concat()))
    }
}
