//! The results that a benchmark tool reports, and how they become a history.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::rc::Rc;

use anyhow::{Context, Result};
use indexmap::IndexSet;

use crate::order::Collector;
use crate::time::Time;
use crate::{History, Options, Point, Traits, limits};

/// More samples of one process add no information, since processes differ more than their samples' means do.
const MAX_SAMPLES: usize = 10_000;

/// The key of the setting that holds a [`Measurement::file_label`].
pub const FILE: &str = "file";

/// The keys of the settings that tell the results with each name apart.
pub type Qualifiers = HashMap<String, HashSet<String>>;

/// What a tool reports of one benchmark in one invocation.
#[derive(Clone, Debug, Default)]
pub struct Measurement {
    pub name: String,
    /// Settings that join the name only where they tell results with the same name apart.
    pub(crate) variant: Vec<(String, String)>,
    /// In a folder, the part of the file's path that tells neither the revision nor the replicate.
    pub(crate) file_label: Rc<str>,
    pub is_subtest: bool,
    pub traits: Traits,
    /// The result of each run.
    pub values: Vec<f64>,
    /// The timings from which one process computed its result.
    pub(crate) samples: Vec<f64>,
    /// Perfherder's replicates, which a comparison uses in place of `values`.
    pub(crate) replicates: Vec<f64>,
    pub(crate) revision: Option<String>,
    pub(crate) time: Option<Time>,
}

impl Measurement {
    pub(crate) fn new(name: impl Into<String>, unit: &str, values: Vec<f64>) -> Self {
        let traits = Traits { unit: (!unit.is_empty()).then(|| unit.to_owned()), ..Traits::default() };
        Measurement { name: name.into(), traits, values, ..Measurement::default() }
    }

    pub(crate) fn with_variant(mut self, key: &str, value: impl Display) -> Self {
        self.variant.push((key.to_owned(), value.to_string()));
        self
    }

    /// Keeps evenly spaced samples. Some tools sort theirs, which would pass for a drift, so sorted samples are mixed.
    pub(crate) fn with_samples(self, all: &[f64]) -> Self {
        let step = all.len().div_ceil(MAX_SAMPLES).max(1);
        let mut samples = Vec::from_iter(all.iter().copied().skip(step / 2).step_by(step).enumerate());
        if all.is_sorted() {
            samples.sort_by_key(|(index, _)| index.reverse_bits());
        }
        Measurement { samples: samples.into_iter().map(|(_, sample)| sample).collect(), ..self }
    }
}

/// The measurements of a file or a folder, the oldest first.
#[derive(Default)]
pub struct Results {
    pub measurements: Vec<Measurement>,
    pub notes: IndexSet<String>,
    /// If the file may also be a plain table with a row for each run, the least number of rows that a name has.
    pub rows_per_name: Option<usize>,
    name_bytes: usize,
}

impl Results {
    pub fn add(&mut self, measurement: Measurement) -> Result<()> {
        let variant = measurement.variant.iter().map(|(key, value)| key.len() + value.len());
        let revision = measurement.revision.as_ref().map_or(0, String::len);
        self.name_bytes += measurement.name.len() + revision + variant.sum::<usize>();
        self.measurements.push(measurement);
        limits::TEXT.check(self.name_bytes)?;
        limits::RESULTS.check(self.measurements.len())
    }

    /// Adds the benchmarks of one invocation. Those that share a name are different benchmarks, and get numbers.
    pub fn add_distinct(&mut self, all: impl IntoIterator<Item = Measurement>) -> Result<()> {
        let mut counts = HashMap::<_, usize>::new();
        for mut found in all {
            let key = (found.name.clone(), found.variant.clone(), found.revision.clone());
            let count = counts.entry(key).and_modify(|count| *count += 1).or_insert(1);
            if *count > 1 {
                let name = &found.name;
                self.notes.insert(format!(
                    "Several benchmarks are named {name}, so they are numbered in their order."
                ));
                found.name += &format!(" ({count})");
            }
            self.add(found)?;
        }
        Ok(())
    }

    pub fn leave_out(&mut self, name: &str, reason: impl Display) {
        self.notes.insert(format!("{name} was left out, since {reason}."));
    }

    /// Adds the settings in which the results with one name differ.
    pub fn find_qualifiers(&self, qualifiers: &mut Qualifiers) -> Result<()> {
        let mut variants = HashMap::<&str, IndexSet<&[(String, String)]>>::new();
        let mut count = 0;
        for found in &self.measurements {
            count += usize::from(variants.entry(&found.name).or_default().insert(&found.variant));
            limits::BENCHMARKS.check(count)?;
        }
        for (name, variants) in variants.into_iter().filter(|(_, variants)| variants.len() > 1) {
            let mut counts = HashMap::<_, usize>::new();
            variants.iter().copied().flatten().for_each(|setting| *counts.entry(setting).or_default() += 1);
            let differing = counts.into_iter().filter(|&(_, count)| count < variants.len());
            qualifiers.entry(name.to_owned()).or_default().extend(differing.map(|((key, _), _)| key.clone()));
        }
        Ok(())
    }

    /// Appends the settings that `qualifiers` lists to the names.
    pub fn qualify_names(&mut self, qualifiers: &Qualifiers) {
        for found in &mut self.measurements {
            let mut variant = std::mem::take(&mut found.variant);
            let Some(keys) = qualifiers.get(&found.name) else { continue };
            if variant.iter().all(|(key, _)| key != FILE) {
                variant.push((FILE.to_owned(), found.file_label.to_string()));
            }
            for (key, value) in variant.iter().filter(|(key, value)| !value.is_empty() && keys.contains(key))
            {
                found.name += &format!(" {key}={value}");
            }
        }
    }

    pub fn history(mut self, qualifiers: &Qualifiers, options: &Options) -> Result<History> {
        self.qualify_names(qualifiers);
        if options.newest_first {
            self.measurements.reverse();
        }
        let mut collector = Collector::default();
        for found in &self.measurements {
            let Measurement { name, traits, revision, time, .. } = found;
            let has_replicates = options.replicates && !found.replicates.is_empty();
            let mut add = || {
                for &value in if has_replicates { &found.replicates } else { &found.values } {
                    collector.add(name, traits, Point { value, revision: revision.clone(), time: *time })?;
                }
                collector.add_samples(name, traits, if options.replicates { &found.samples } else { &[] })
            };
            add().with_context(|| revision.as_ref().map_or(name.clone(), |at| format!("{name} at {at}")))?;
        }
        Ok(History { series: collector.finish(), notes: self.notes.into_iter().collect() })
    }
}
