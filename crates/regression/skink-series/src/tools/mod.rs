//! Recognizes the output of benchmark tools. Each module reads one tool's formats.

mod action;
mod bencher;
pub mod criterion;
mod go;
mod google;
mod hyperfine;
mod jmh;
mod mitata;
mod pytest;
mod tinybench;
mod vitest;

use anyhow::{Context, Result};
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::json::{self, Node};
use crate::measurement::Results;
use crate::perfherder;

type Reader = fn(&str, &mut Results) -> Result<()>;

/// A tool's name, a test for the outline of its JSON, and its reader.
type JsonFormat = (&'static str, fn(&Node) -> bool, Reader);

const JSON_FORMATS: [JsonFormat; 14] = [
    ("vitest bench", vitest::output_json::fits, vitest::output_json::read),
    ("vitest bench", vitest::reporter::fits, vitest::reporter::read),
    ("tinybench", tinybench::fits, tinybench::read),
    ("mitata", mitata::fits, mitata::read),
    ("github-action-benchmark", action::fits_data, action::read_data),
    ("github-action-benchmark", action::fits_custom, action::read_custom),
    ("hyperfine", hyperfine::fits, hyperfine::read),
    ("Google Benchmark", google::fits, google::read),
    ("criterion", criterion::fits_messages, criterion::read_messages),
    ("go test -bench", go::fits_events, go::read_events),
    ("pytest-benchmark", pytest::fits, pytest::read),
    ("JMH", jmh::fits, jmh::read),
    ("Perfherder", |root| matches!(root.get("suites"), Some(Node::List(_))), perfherder::read_artifact),
    ("Bencher (BMF)", bencher::fits, bencher::read),
];

/// Returns a sentence for an error message.
pub fn list_of_formats() -> String {
    let names = Vec::from_iter(IndexSet::<_>::from_iter(JSON_FORMATS.map(|(name, ..)| name)));
    format!("Skink reads flat tables in CSV or JSON, and the results of: {}", names.join(", "))
}

/// Returns `None` if the text is not the output of a known tool.
pub fn read(text: &str) -> Result<Option<Results>> {
    let mut results = Results::default();
    let document = action::without_script(text);
    if text.contains(perfherder::PREFIX) {
        perfherder::read_log(text, &mut results)?;
        if !results.measurements.is_empty() || !json::is_json(document) {
            return Ok(Some(results));
        }
    }
    if json::is_json(document) {
        json::check_size(document)?;
        let document = google::without_nan(document);
        match Node::outline(&document) {
            Ok(outline) => return read_json(&document, &outline),
            Err(error) if document.len() < text.len() => return Err(error),
            // A log may begin with a bracket too.
            Err(_) => {}
        }
    }
    // A terminal's output has colours, and lines that later ones overwrite.
    let printed = anstream::adapter::strip_str(text).to_string().replace('\r', "\n");
    go::read_text(&printed, &mut results)?;
    criterion::read_text(&printed, &mut results)?;
    Ok(Some(results).filter(|results| !results.measurements.is_empty() || !results.notes.is_empty()))
}

fn read_json(text: &str, outline: &Node) -> Result<Option<Results>> {
    let Some((name, _, read)) = JSON_FORMATS.iter().find(|(_, fits, _)| fits(outline)) else {
        return Ok(None);
    };
    let mut results = Results::default();
    read(text, &mut results).with_context(|| format!("as results of {name}"))?;
    Ok(Some(results))
}

type Parameters = IndexMap<String, Value>;

/// Returns a string without its quotes, and any other value as JSON.
fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Appends parameters in the order of their keys, so that a name does not depend on their order in the file.
fn with_parameters(name: &str, parameters: &Parameters) -> String {
    let mut pairs = Vec::from_iter(parameters.iter().map(|(key, value)| format!(" {key}={}", plain(value))));
    pairs.sort();
    name.to_owned() + &pairs.concat()
}

/// Says why a benchmark that failed was left out.
fn failure(error: &Value) -> String {
    let message = error.get("message").unwrap_or(error).as_str().and_then(|text| text.lines().next());
    message.map_or("it failed".to_owned(), |message| format!("it failed: {}", message.trim_end_matches('.')))
}
