//! Parses the `PERFHERDER_DATA` lines that Mozilla's benchmarks print, by the rules of Treeherder's `etl/perf.py`.
//!
//! A subtest inherits only its suite's name and extra options. Lower is better unless the test itself says otherwise.
//! Each application and each framework has its own series.

use std::collections::HashSet;

use anyhow::{Context, Result};
use serde::Deserialize;
use skink_stats::Better;
use skink_stats::summary::mean;

use crate::measurement::{Qualifiers, Results};
use crate::{Measurement, Traits, json};

pub const PREFIX: &str = "PERFHERDER_DATA:";

/// One line's results.
#[derive(Deserialize)]
struct Report {
    framework: Option<Named>,
    application: Option<Named>,
    suites: Vec<Test>,
}

#[derive(Deserialize)]
struct Named {
    #[serde(default)]
    name: String,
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

/// Returns each suite and subtest of a log that has a value, a suite before its subtests. Each has exactly one value,
/// and is named `SUITE` or `SUITE/SUBTEST`, followed by any extra options.
pub fn in_log(text: &str) -> Result<Vec<Measurement>> {
    let mut results = Results::default();
    read_log(text, &mut results)?;
    let mut qualifiers = Qualifiers::new();
    results.find_qualifiers(&mut qualifiers)?;
    results.qualify_names(&qualifiers);
    Ok(results.measurements)
}

/// Any text, such as a timestamp, may precede the prefix.
pub(crate) fn read_log(text: &str, results: &mut Results) -> Result<()> {
    let data = text
        .lines()
        .zip(1..)
        .filter_map(|(line, number)| Some((line.split_once(PREFIX)?.1.trim_start(), number)));
    for (json, number) in data.filter(|(json, _)| json.starts_with('{')) {
        json::check_size(json)?;
        let report = Report::deserialize(&mut serde_json::Deserializer::from_str(json));
        report
            .with_context(|| format!("the PERFHERDER_DATA in line {number} is not valid"))?
            .add_to(results)?;
    }
    Ok(())
}

pub(crate) fn read_artifact(text: &str, results: &mut Results) -> Result<()> {
    json::documents::<Report>(text).try_for_each(|report| report?.add_to(results))
}

impl Report {
    fn add_to(&self, results: &mut Results) -> Result<()> {
        let [application, framework] =
            [&self.application, &self.framework].map(|it| it.as_ref().map_or("", |it| &it.name));
        for suite in &self.suites {
            let mut options = Vec::from_iter(suite.extra_options.iter().map(|option| format!(" {option}")));
            options.sort();
            // Of subtests with the same name, Treeherder keeps the first.
            let mut seen = HashSet::new();
            let subtests = suite.subtests.iter().filter(|test| seen.insert(&test.name));
            for (test, parent) in [(suite, None)].into_iter().chain(subtests.map(|test| (test, Some(suite))))
            {
                let Some(mut found) = test.measurement(parent) else { continue };
                if found.traits.is_muted && test.should_alert.is_none() {
                    let note = "As in Perfherder, shouldAlert is false by default for the subtests of a suite that has a value.";
                    results.notes.insert(note.to_owned());
                }
                found.name += &options.concat();
                results.add(
                    found.with_variant("application", application).with_variant("framework", framework),
                )?;
            }
        }
        Ok(())
    }
}

impl Test {
    fn measurement(&self, suite: Option<&Test>) -> Option<Measurement> {
        let traits = Traits {
            has_unclear_direction: false,
            unit: self.unit.clone(),
            better: Some(if self.lower_is_better == Some(false) { Better::Higher } else { Better::Lower }),
            threshold_percent: self
                .alert_threshold
                .filter(|_| self.alert_change_type.as_deref() != Some("absolute")),
            is_muted: !self.should_alert.unwrap_or(suite.is_none_or(|suite| suite.value.is_none())),
        };
        let value = self.value.or_else(|| (!self.replicates.is_empty()).then(|| mean(&self.replicates)))?;
        Some(Measurement {
            name: suite.map_or(self.name.clone(), |suite| format!("{}/{}", suite.name, self.name)),
            is_subtest: suite.is_some(),
            traits,
            values: vec![value],
            replicates: self.replicates.clone(),
            ..Measurement::default()
        })
    }
}
