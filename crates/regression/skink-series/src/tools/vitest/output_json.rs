//! Reads `vitest bench --outputJson`. Times are in milliseconds.

use anyhow::Result;
use serde::Deserialize;

use crate::Measurement;
use crate::json::{Node, documents};
use crate::measurement::Results;

#[derive(Deserialize)]
struct Report {
    files: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    groups: Vec<Group>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Group {
    /// The file's path within the project, and the enclosing `describe` blocks.
    full_name: String,
    benchmarks: Vec<Benchmark>,
}

#[derive(Deserialize)]
struct Benchmark {
    name: String,
    mean: Option<f64>,
    #[serde(default)]
    samples: Vec<f64>,
}

pub fn fits(root: &Node) -> bool {
    root.lists("files", &["groups"])
}

pub fn read(text: &str, results: &mut Results) -> Result<()> {
    for report in documents::<Report>(text) {
        let mut found = Vec::new();
        for group in report?.files.iter().flat_map(|file| &file.groups) {
            for benchmark in &group.benchmarks {
                let name = format!("{} > {}", group.full_name, benchmark.name);
                match benchmark.mean {
                    Some(mean) => {
                        found.push(Measurement::new(name, "ms", vec![mean]).with_samples(&benchmark.samples));
                    }
                    None => results.leave_out(&name, "it has no result"),
                }
            }
        }
        results.add_distinct(found)?;
    }
    Ok(())
}
