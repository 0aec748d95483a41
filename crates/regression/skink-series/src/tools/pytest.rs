//! Reads pytest-benchmark's `--benchmark-json` and its saved runs. Times are in seconds.

use anyhow::Result;
use serde::Deserialize;

use crate::Measurement;
use crate::json::{Node, documents};
use crate::measurement::Results;
use crate::time::Time;

#[derive(Deserialize)]
struct Report {
    datetime: Option<String>,
    benchmarks: Vec<Benchmark>,
}

#[derive(Deserialize)]
struct Benchmark {
    /// The test's file, name and parameters.
    fullname: String,
    stats: Stats,
}

#[derive(Deserialize)]
struct Stats {
    mean: f64,
    /// A saved run has the rounds' times only with `--benchmark-save-data`.
    #[serde(default)]
    data: Vec<f64>,
}

pub fn fits(root: &Node) -> bool {
    root.lists("benchmarks", &["fullname", "stats"])
}

pub fn read(text: &str, results: &mut Results) -> Result<()> {
    for report in documents(text) {
        let Report { datetime, benchmarks } = report?;
        let time = datetime.as_deref().and_then(Time::parse_either_way);
        results.add_distinct(benchmarks.into_iter().map(|Benchmark { fullname, stats }| {
            Measurement { time, ..Measurement::new(fullname, "s", vec![stats.mean]) }
                .with_samples(&stats.data)
        }))?;
    }
    Ok(())
}
