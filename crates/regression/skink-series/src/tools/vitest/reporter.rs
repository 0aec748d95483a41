//! Reads the benchmarks in `vitest bench --reporter=json`. Since version 5 they are parts of tests. Times are in
//! milliseconds.

use anyhow::Result;
use serde::Deserialize;

use crate::Measurement;
use crate::json::{Node, documents};
use crate::measurement::Results;
use crate::time::Time;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    start_time: Option<u64>,
    test_results: Vec<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    /// An absolute path, whose folders differ between checkouts.
    name: String,
    assertion_results: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    full_name: String,
    status: String,
    #[serde(default)]
    benchmarks: Vec<Benchmark>,
}

#[derive(Deserialize)]
struct Benchmark {
    name: String,
    tasks: Vec<Task>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Task {
    name: String,
    latency: Latency,
    /// Whether the task is a stored baseline, which did not run.
    #[serde(default)]
    from_store: bool,
}

#[derive(Deserialize)]
struct Latency {
    mean: f64,
    samples: Option<Vec<f64>>,
}

pub fn fits(root: &Node) -> bool {
    root.lists("testResults", &["assertionResults"])
}

pub fn read(text: &str, results: &mut Results) -> Result<()> {
    for report in documents(text) {
        let Report { start_time, test_results } = report?;
        let (time, mut found) = (start_time.and_then(Time::of_number), Vec::new());
        for file in &test_results {
            let file_name = file.name.rsplit(['/', '\\']).next().unwrap_or_default();
            for test in &file.assertion_results {
                if test.status == "failed" && test.benchmarks.is_empty() {
                    results.leave_out(&test.full_name, "it failed");
                }
                for Benchmark { name, tasks } in &test.benchmarks {
                    found.extend(tasks.iter().filter(|task| !task.from_store).map(|task| {
                        let name = format!("{file_name} > {name} > {}", task.name);
                        Measurement { time, ..Measurement::new(name, "ms", vec![task.latency.mean]) }
                            .with_samples(task.latency.samples.as_deref().unwrap_or_default())
                    }));
                }
            }
        }
        results.add_distinct(found)?;
    }
    Ok(())
}
