//! Matches the benchmarks of two sets of stored results, and chooses the values that can be compared.

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use skink_stats::compare::LEAST_VALUES;
use skink_stats::summary::mean;

use crate::{Series, Traits, unit};

/// The default threshold for samples from one process. They do not show how much processes differ from each other, so
/// a smaller change may be chance however narrow its interval is.
pub const SAMPLES_THRESHOLD_PERCENT: f64 = 10.0;

/// One benchmark before and after a change, in one unit.
pub struct Pair {
    pub name: String,
    pub traits: Traits,
    /// A side is empty if it lacks the benchmark.
    pub values: [Vec<f64>; 2],
    /// Whether the values are samples from within a process, because there are too few runs.
    pub are_samples: bool,
}

impl Pair {
    pub fn of(base: Series, new: Series) -> Result<Self> {
        let factor = match (&base.traits.unit, &new.traits.unit) {
            (Some(from), Some(to)) => unit::factor(from, to)
                .with_context(|| format!("{} is in {from} before, and in {to} after", new.name))?,
            _ => 1.0,
        };
        if let (Some(one), Some(other)) = (base.traits.better, new.traits.better)
            && one != other
        {
            bail!(
                "the two sides disagree on which direction is better for {}. Say which with --higher-is-better or --lower-is-better",
                new.name
            );
        }
        let are_samples = base.points.len().min(new.points.len()) < LEAST_VALUES
            && base.samples.len().min(new.samples.len()) >= LEAST_VALUES;
        let mut values =
            if are_samples { [base.samples, new.samples] } else { [base.values(), new.values()] };
        values[0].iter_mut().for_each(|value| *value *= factor);
        let traits = Traits {
            unit: new.traits.unit.or(base.traits.unit),
            better: new.traits.better.or(base.traits.better),
            ..new.traits
        };
        Ok(Pair { name: new.name, traits, values, are_samples })
    }

    /// Pairs benchmarks by name. Those that only `base` has come last.
    pub fn all(base: Vec<Series>, new: Vec<Series>) -> Result<Vec<Self>> {
        let mut sides = IndexMap::<String, [Series; 2]>::new();
        for (side, series) in new.into_iter().map(|it| (1, it)).chain(base.into_iter().map(|it| (0, it))) {
            let name = series.name.clone();
            sides.entry(name).or_default()[side] = series;
        }
        sides.into_iter().map(|(name, [base, new])| Self::of(base, Series { name, ..new })).collect()
    }

    /// Whether both sides have the benchmark and their means differ by more than the threshold, with too few values for
    /// a verdict.
    pub fn has_unjudged_change(&self, threshold_percent: f64) -> bool {
        if self.has_enough_values() || self.values.iter().any(Vec::is_empty) {
            return false;
        }
        let [base, new] = self.values.each_ref().map(|values| mean(values));
        100.0 * (new - base).abs() > threshold_percent * base.abs()
    }

    pub fn has_enough_values(&self) -> bool {
        self.values.iter().all(|values| values.len() >= LEAST_VALUES)
    }
}
