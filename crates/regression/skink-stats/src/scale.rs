//! Benchmarks vary in proportion to their values, so the statistics work on logarithms wherever those exist.

use crate::summary::mean;

/// Takes values to levels, on which a step of 0.01 is about 1%.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    /// What counts as 100% where a value is zero or negative, and so has no logarithm.
    linear_unit: Option<f64>,
    /// What the values are rounded to.
    grain: f64,
}

impl Scale {
    pub fn of<'a>(values: impl IntoIterator<Item = &'a f64>) -> Self {
        let values = Vec::from_iter(values.into_iter().copied());
        let unit = || mean(&Vec::from_iter(values.iter().map(|value| value.abs()))).max(f64::MIN_POSITIVE);
        let divides_all =
            |grain: &f64| values.iter().all(|value| (value / grain - (value / grain).round()).abs() < 1e-6);
        let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
        let mut grains = [1.0, 0.1, 0.01, 0.001].into_iter().filter(|&grain| grain <= largest);
        Scale {
            linear_unit: values.iter().any(|&value| value <= 0.0).then(unit),
            grain: grains.find(divides_all).unwrap_or(0.0),
        }
    }

    pub fn level(self, value: f64) -> f64 {
        self.linear_unit.map_or_else(|| value.ln(), |unit| value / unit)
    }

    pub fn levels(self, values: &[f64]) -> Vec<f64> {
        values.iter().map(|&value| self.level(value)).collect()
    }

    pub fn value(self, level: f64) -> f64 {
        self.linear_unit.map_or_else(|| level.exp(), |unit| level * unit)
    }

    /// The change that a step up from the level `from` makes. From zero it is a share of the unit.
    pub fn percent(self, from: f64, step: f64) -> f64 {
        match self.linear_unit {
            None => 100.0 * step.exp_m1(),
            Some(_) if from == 0.0 => 100.0 * step,
            Some(_) => 100.0 * step / from.abs(),
        }
    }

    /// Rounding hides noise below this, so values that are all equal do not claim to have none.
    pub fn least_noise(self, level: f64) -> f64 {
        const IMPERCEPTIBLE: f64 = 5e-4;
        (0.3 * self.grain / self.linear_unit.unwrap_or_else(|| level.exp())).max(IMPERCEPTIBLE)
    }
}
