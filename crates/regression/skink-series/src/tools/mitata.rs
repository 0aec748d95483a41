//! Reads mitata's `run({ format: 'json' })`. Times are in nanoseconds.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::{Parameters, failure, plain};
use crate::Measurement;
use crate::json::{Node, documents};
use crate::measurement::Results;
use crate::time::Time;

#[derive(Deserialize)]
struct Report {
    #[serde(default)]
    layout: Vec<Group>,
    context: Option<Context>,
    benchmarks: Vec<Benchmark>,
}

#[derive(Deserialize)]
struct Group {
    name: Option<String>,
}

#[derive(Default, Deserialize)]
struct Context {
    now: Option<u64>,
    runtime: Option<String>,
}

#[derive(Deserialize)]
struct Benchmark {
    /// An index into the layout.
    group: Option<usize>,
    /// There is a run for each combination of arguments.
    runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    name: String,
    #[serde(default)]
    args: Parameters,
    stats: Option<Stats>,
    #[serde(default)]
    error: Value,
}

#[derive(Deserialize)]
struct Stats {
    avg: f64,
    samples: Option<Vec<f64>>,
}

pub fn fits(root: &Node) -> bool {
    root.lists("benchmarks", &["alias", "runs"])
}

pub fn read(text: &str, results: &mut Results) -> Result<()> {
    for report in documents(text) {
        let Report { layout, context, benchmarks } = report?;
        let (Context { now, runtime }, mut found) = (context.unwrap_or_default(), Vec::new());
        let time = now.and_then(Time::of_number);
        for benchmark in &benchmarks {
            let group = benchmark.group.and_then(|index| layout.get(index)?.name.as_ref());
            for run in &benchmark.runs {
                let name = group.map_or(run.name.clone(), |group| format!("{group}/{}", run.name));
                let Some(stats) = &run.stats else {
                    results.leave_out(&name, failure(&run.error));
                    continue;
                };
                let measurement = Measurement { time, ..Measurement::new(name, "ns", vec![stats.avg]) }
                    .with_samples(stats.samples.as_deref().unwrap_or_default())
                    .with_variant("runtime", runtime.as_deref().unwrap_or_default());
                found.push(
                    run.args.iter().fold(measurement, |it, (key, value)| it.with_variant(key, plain(value))),
                );
            }
        }
        results.add_distinct(found)?;
    }
    Ok(())
}
