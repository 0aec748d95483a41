//! Reads Google Benchmark's JSON. Each repetition is a run, and the result is its elapsed time.

use std::borrow::Cow;
use std::collections::HashSet;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::failure;
use crate::Measurement;
use crate::json::{Node, documents};
use crate::measurement::Results;
use crate::time::Time;

#[derive(Deserialize)]
struct Report {
    #[serde(default)]
    context: Context,
    benchmarks: Vec<Run>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Context {
    date: String,
    executable: String,
}

#[derive(Deserialize)]
struct Run {
    name: String,
    /// The name without an aggregate's suffix.
    run_name: Option<String>,
    aggregate_name: Option<String>,
    real_time: Option<f64>,
    #[serde(default)]
    time_unit: String,
    error_message: Option<Value>,
    skip_message: Option<Value>,
}

pub fn fits(root: &Node) -> bool {
    root.lists("benchmarks", &["real_time", "cpu_time"])
}

/// The library writes `NaN` for the variation of a counter that is always zero, and JSON does not allow that.
pub fn without_nan(text: &str) -> Cow<'_, str> {
    const NOT_FINITE: [&str; 4] = ["\": NaN", "\": -NaN", "\": Infinity", "\": -Infinity"];
    if !text.contains("\"cpu_time\"") || !text.contains("\"benchmarks\"") {
        return text.into();
    }
    NOT_FINITE.iter().fold(text.to_owned(), |text, word| text.replace(word, "\": null")).into()
}

pub fn read(text: &str, results: &mut Results) -> Result<()> {
    for report in documents(text) {
        let Report { context, benchmarks } = report?;
        let (time, mut repeated) = (Time::parse_either_way(&context.date), HashSet::new());
        let executable = context.executable.rsplit(['/', '\\']).next().unwrap_or_default();
        for run in &benchmarks {
            let name = run.run_name.as_ref().unwrap_or(&run.name);
            match run.aggregate_name.as_deref() {
                None => _ = repeated.insert(name),
                // With `--benchmark_report_aggregates_only`, the mean is all that remains of the repetitions.
                Some("mean") if !repeated.contains(name) => {}
                Some(_) => continue,
            }
            match (&run.error_message, &run.skip_message, run.real_time) {
                (Some(error), ..) => results.leave_out(name, failure(error)),
                (_, Some(_), _) => results.leave_out(name, "it was skipped"),
                (.., None) => results.leave_out(name, "it has no result"),
                (.., Some(value)) => {
                    let found = Measurement { time, ..Measurement::new(name, &run.time_unit, vec![value]) };
                    results.add(found.with_variant("executable", executable))?;
                }
            }
        }
    }
    Ok(())
}
