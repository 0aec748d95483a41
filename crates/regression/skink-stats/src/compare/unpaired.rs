//! Confidence intervals for the difference between two unpaired samples. Autocorrelation reduces their effective
//! sizes.

use super::interval::Interval;
use crate::summary::{effective_count, margin_of_difference, mean, sorted, variance};

/// Returns Welch's interval for the difference of means. `z` is the normal critical value.
pub fn mean_interval(base: &[f64], new: &[f64], z: f64) -> Interval {
    let sides = [base, new].map(|levels| (variance(levels), effective_count(levels)));
    Interval::around(mean(new) - mean(base), margin_of_difference(sides, z))
}

/// Returns the Hodges-Lehmann interval: quantiles of the differences between all pairs of levels from the two
/// samples.
pub fn median_interval(base: &[f64], new: &[f64], z: f64) -> Interval {
    let (one, other) = (effective_count(base), effective_count(new));
    let margin = z * ((one + other + 1.0) / (12.0 * one * other)).sqrt() + 0.5 / (one * other);
    let (base, new) = (sorted(base.iter().copied()), sorted(new.iter().copied()));
    let estimate = step_quantile(&base, &new, 0.5);
    if margin >= 0.5 {
        return Interval::around(estimate, f64::INFINITY);
    }
    Interval {
        low: step_quantile(&base, &new, 0.5 - margin),
        estimate,
        high: step_quantile(&base, &new, 0.5 + margin),
    }
}

/// Finds a quantile of the pairwise differences by bisection, because there may be too many to list.
fn step_quantile(base: &[f64], new: &[f64], share: f64) -> f64 {
    let (mut low, mut high) = (new[0] - base[base.len() - 1], new[new.len() - 1] - base[0]);
    for _ in 0..40 {
        let step = low.midpoint(high);
        let smaller: usize = base.iter().map(|from| new.partition_point(|to| to - from <= step)).sum();
        *(if (smaller as f64) < share * (base.len() * new.len()) as f64 { &mut low } else { &mut high }) =
            step;
    }
    // The result is an actual difference, so that equal values give exactly zero.
    let largest_from = |from: &f64| Some(new[..new.partition_point(|to| to - from <= high)].last()? - from);
    base.iter().filter_map(largest_from).reduce(f64::max).unwrap_or(high)
}
