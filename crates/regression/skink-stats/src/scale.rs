//! A benchmark's noise is proportional to its values, so the statistics work on logarithms if all values are
//! positive.

use crate::summary::mean;

/// Maps values to levels, on which a step of 0.01 is about 1%.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    /// The value that counts as 100% on a linear scale, which is used if any value is zero or negative.
    linear_unit: Option<f64>,
    /// The resolution to which the values are rounded, or 0 if they are not.
    resolution: f64,
}

impl Scale {
    pub fn of<'a>(values: impl IntoIterator<Item = &'a f64>) -> Self {
        let values = Vec::from_iter(values.into_iter().copied());
        let unit = || mean(&Vec::from_iter(values.iter().map(|value| value.abs()))).max(f64::MIN_POSITIVE);
        let divides_all = |resolution: &f64| {
            values.iter().all(|value| (value / resolution - (value / resolution).round()).abs() < 1e-6)
        };
        let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
        let mut resolutions = [1.0, 0.1, 0.01, 0.001].into_iter().filter(|&resolution| resolution <= largest);
        Scale {
            linear_unit: values.iter().any(|&value| value <= 0.0).then(unit),
            resolution: resolutions.find(divides_all).unwrap_or(0.0),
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

    /// Converts a step from the level `from` to a change in percent. A step from zero is infinite.
    pub fn percent(self, from: f64, step: f64) -> f64 {
        match self.linear_unit {
            None => 100.0 * step.exp_m1(),
            Some(_) if step == 0.0 => 0.0,
            Some(_) => 100.0 * step / from.abs(),
        }
    }

    /// Returns the noise floor. Rounding hides smaller noise, so equal values must not be taken to have zero
    /// variance.
    pub fn noise_floor(self, level: f64) -> f64 {
        const IMPERCEPTIBLE: f64 = 5e-4;
        (0.3 * self.resolution / self.linear_unit.unwrap_or_else(|| level.exp())).max(IMPERCEPTIBLE)
    }
}
