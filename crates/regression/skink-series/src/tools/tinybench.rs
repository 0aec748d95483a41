//! Reads tinybench's results as scripts save them: `bench.results`, tasks with their names, or `bench.table()`.
//!
//! Times are in milliseconds, except in the table. Version 3 moved the statistics into `latency`.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::{failure, plain};
use crate::json::{Node, documents};
use crate::measurement::Results;
use crate::{Measurement, number};

/// A task, its result, or a row of the table.
#[derive(Deserialize)]
struct Task {
    #[serde(alias = "Task name", alias = "Task Name")]
    name: Option<String>,
    /// A script that keeps a history adds this field.
    #[serde(alias = "commit", alias = "sha")]
    revision: Option<Value>,
    result: Option<Box<Task>>,
    latency: Option<Box<Task>>,
    mean: Option<f64>,
    samples: Option<Vec<f64>>,
    #[serde(alias = "Error")]
    error: Option<Value>,
    #[serde(rename = "Latency avg (ns)", alias = "Latency average (ns)", alias = "Average Time (ns)")]
    table_mean: Option<Value>,
}

pub fn fits(root: &Node) -> bool {
    root.items().iter().any(|task| {
        let result = task.get("result").unwrap_or(task);
        result.has(&["period", "totalTime"])
            || result.has(&["throughput"]) && result.get("latency").is_some_and(|it| it.has(&["mean", "rme"]))
            || ["Task name", "Task Name"].iter().any(|key| task.has(&[key, "Samples"]))
    })
}

pub fn read(text: &str, results: &mut Results) -> Result<()> {
    for tasks in documents::<Vec<Option<Task>>>(text) {
        let mut found = Vec::new();
        for (task, number) in tasks?.iter().zip(1..) {
            let Some(task) = task else { continue };
            let name = task.name.clone().unwrap_or_else(|| format!("task {number}"));
            let result = task.result.as_deref().unwrap_or(task);
            match (&result.error, result.measurement(&name)) {
                (Some(error), _) => results.leave_out(&name, failure(error)),
                (None, None) => results.leave_out(&name, "it has no result"),
                (None, Some(it)) => {
                    found.push(Measurement { revision: task.revision.as_ref().map(plain), ..it })
                }
            }
        }
        results.add_distinct(found)?;
    }
    Ok(())
}

impl Task {
    fn measurement(&self, name: &str) -> Option<Measurement> {
        if let Some(cell) = &self.table_mean {
            let nanoseconds = number::parse(plain(cell).split('±').next()?)?;
            return Some(Measurement::new(name, "ns", vec![nanoseconds]));
        }
        let latency = self.latency.as_deref().unwrap_or(self);
        let samples = latency.samples.as_deref().unwrap_or_default();
        Some(Measurement::new(name, "ms", vec![latency.mean?]).with_samples(samples))
    }
}
