//! Parses the `PERFHERDER_DATA` lines that Mozilla's benchmarks print.

use anyhow::{Context, Result};
use serde::Deserialize;
use skink_stats::Better;
use skink_stats::summary::mean;

use crate::Traits;

pub const PREFIX: &str = "PERFHERDER_DATA:";

/// One line's results.
#[derive(Deserialize)]
pub struct Report {
    suites: Vec<Test>,
}

/// A suite or one of its subtests.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    name: String,
    value: Option<f64>,
    #[serde(default)]
    replicates: Vec<f64>,
    unit: Option<String>,
    lower_is_better: Option<bool>,
    should_alert: Option<bool>,
    alert_threshold: Option<f64>,
    alert_change_type: Option<String>,
    #[serde(default)]
    extra_options: Vec<String>,
    #[serde(default)]
    subtests: Vec<Test>,
}

pub struct Measurement {
    /// `SUITE` or `SUITE/SUBTEST`, and then any extra options.
    pub name: String,
    pub is_subtest: bool,
    pub traits: Traits,
    pub value: f64,
    pub replicates: Vec<f64>,
}

/// Finds every report in a log. Any text, such as a timestamp, may precede the prefix.
pub fn in_log(text: &str) -> Result<Vec<Report>> {
    let data = text
        .lines()
        .zip(1..)
        .filter_map(|(line, number)| Some((line.split_once(PREFIX)?.1.trim_start(), number)));
    let parse = |(json, number): (&str, usize)| {
        let report = Report::deserialize(&mut serde_json::Deserializer::from_str(json));
        report.with_context(|| format!("the PERFHERDER_DATA in line {number} is not valid"))
    };
    data.filter(|(json, _)| json.starts_with('{')).map(parse).collect()
}

impl Report {
    /// Returns each suite and subtest that has a value, a suite before its subtests.
    pub fn measurements(&self) -> impl Iterator<Item = Measurement> {
        self.suites.iter().flat_map(|suite| {
            let mut options = Vec::from_iter(suite.extra_options.iter().map(|option| format!(" {option}")));
            options.sort();
            let subtests =
                suite.subtests.iter().map(move |test| (format!("{}/{}", suite.name, test.name), test));
            let tests = [(suite.name.clone(), suite)].into_iter().chain(subtests);
            tests.filter_map(move |(name, test)| test.measurement(name + &options.concat(), suite))
        })
    }
}

impl Test {
    fn measurement(&self, name: String, suite: &Test) -> Option<Measurement> {
        let is_lower = self.lower_is_better.or(suite.lower_is_better);
        let traits = Traits {
            unit: self.unit.clone().or_else(|| suite.unit.clone()),
            better: is_lower.map(|is_lower| if is_lower { Better::Lower } else { Better::Higher }),
            threshold_percent: self
                .alert_threshold
                .filter(|_| self.alert_change_type.as_deref() != Some("absolute")),
            is_muted: self.should_alert == Some(false),
        };
        let value = self.value.or_else(|| (!self.replicates.is_empty()).then(|| mean(&self.replicates)))?;
        Some(Measurement {
            name,
            is_subtest: !std::ptr::eq(self, suite),
            traits,
            value,
            replicates: self.replicates.clone(),
        })
    }
}
