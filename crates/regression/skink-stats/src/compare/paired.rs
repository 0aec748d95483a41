//! Confidence sequences for the paired differences between two programs, one from each round.
//!
//! Each interval is the set of values against which a mixture of likelihood ratios has not reached 1/α. By Ville's
//! inequality, the true value's ratio ever reaches it with probability at most α, so the rounds may stop at any time.

use super::interval::{ERROR_RATE, Interval};
use crate::summary::{effective_count, mean, normal_critical_value, quantile, sorted, student, variance};

const ALPHA: f64 = ERROR_RATE / 2.0;

pub fn steps(base: &[f64], new: &[f64]) -> Vec<f64> {
    base.iter().zip(new).map(|(base, new)| new - base).collect()
}

/// The paired t-test, which is valid only for a single look at the differences.
pub fn final_mean_interval(steps: &[f64]) -> Interval {
    let count = effective_count(steps);
    let critical_value = student(normal_critical_value(ALPHA / 2.0), count - 1.0);
    Interval::around(mean(steps), critical_value * (variance(steps) / count).sqrt())
}

/// The sequential t-test with a normal prior on the effect's size, of precision c²:
/// ratio = √(c² / (n + c²)) · (1 − n x² / ((n + c²)(v + x²)))^(−n/2), for a mean that is off by x and a variance v.
pub fn mean_interval(steps: &[f64]) -> Interval {
    const PRECISION: f64 = 2.0;
    let count = effective_count(steps);
    let bound = (ALPHA * ALPHA * PRECISION / (count + PRECISION)).powf(1.0 / count);
    let share = (1.0 - bound) * (count + PRECISION) / count;
    let biased_variance = variance(steps) * (1.0 - 1.0 / steps.len() as f64);
    let margin = if share < 1.0 { (biased_variance * share / (1.0 - share)).sqrt() } else { f64::INFINITY };
    Interval::around(mean(steps), margin)
}

/// The sequential sign test, with a beta prior on the probability that a difference is below the median.
pub fn median_interval(steps: &[f64]) -> Interval {
    const PRIOR: f64 = 2.0;
    let in_order = sorted(steps.iter().copied());
    let count = effective_count(steps).round();
    // The ratio starts with no difference below the candidate median, and the loop moves one below it at a time.
    let mut log_ratio: f64 = (0..count as usize)
        .map(|seen| (2.0 * (PRIOR + seen as f64) / (2.0 * PRIOR + seen as f64)).ln())
        .sum();
    let mut refuted = 0.0;
    while log_ratio > -ALPHA.ln() {
        log_ratio += ((PRIOR + refuted) / (PRIOR + count - refuted - 1.0)).ln();
        refuted += 1.0;
    }
    let estimate = quantile(&in_order, 0.5);
    match ((refuted / count * steps.len() as f64) as usize).checked_sub(1) {
        Some(outer) => Interval { low: in_order[outer], estimate, high: in_order[steps.len() - 1 - outer] },
        None => Interval::around(estimate, f64::INFINITY),
    }
}
