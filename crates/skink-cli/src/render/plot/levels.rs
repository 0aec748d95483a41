//! Finds the points of a history that an alert's levels describe, so that a level's line covers no others.
//!
//! A level is a median. Points near it may have drifted away, or have changed too recently for an alert of their own.

use std::ops::Range;

use skink_stats::summary::{quantile, sorted};

/// A point is on a level within this many median differences between neighbours, which is about 3 standard deviations.
const TOLERANCE: f64 = 3.0;
/// It is also on a level within this share of it.
const LEAST_TOLERANCE: f64 = 0.002;
/// A line continues over this many stray points in a row.
const MOST_STRAYS: usize = 2;

/// Returns the ranges of indexes in which the values lie on any of the levels.
pub fn described_stretches(values: &[f64], levels: &[f64]) -> Vec<Range<usize>> {
    let residual = |value: &f64| {
        let residuals = levels.iter().map(|level| value - level);
        residuals.min_by(|one, other| one.abs().total_cmp(&other.abs())).unwrap_or(f64::INFINITY)
    };
    let residuals = Vec::from_iter(values.iter().map(residual));
    // Differences between neighbours measure the noise, without any drift.
    let differences = sorted(residuals.array_windows().map(|[one, next]| (next - one).abs()));
    let tolerance =
        if differences.is_empty() { f64::INFINITY } else { TOLERANCE * quantile(&differences, 0.5) };
    let mut stretches = Vec::<Range<usize>>::new();
    for (index, (residual, value)) in residuals.iter().zip(values).enumerate() {
        if residual.abs() > tolerance.max(LEAST_TOLERANCE * value.abs()) {
            continue;
        }
        match stretches.last_mut().filter(|last| index - last.end <= MOST_STRAYS) {
            Some(last) => last.end = index + 1,
            None => stretches.push(index..index + 1),
        }
    }
    stretches
}

#[cfg(test)]
mod tests {
    use super::described_stretches;

    fn jittered(levels: &[(f64, usize)]) -> Vec<f64> {
        let values = levels.iter().flat_map(|&(level, count)| vec![level; count]);
        values.zip([-0.5, 0.5].into_iter().cycle()).map(|(level, noise)| level + noise).collect()
    }

    #[test]
    fn a_line_bridges_a_spike_and_stops_at_a_bump_or_a_new_level() {
        let values = jittered(&[(100.0, 10), (900.0, 1), (100.0, 9), (130.0, 5), (100.0, 10), (300.0, 2)]);
        assert_eq!(described_stretches(&values, &[100.0]), [0..20, 25..35]);
        assert_eq!(described_stretches(&values, &[130.0, 300.0]), [20..25, 35..37]);
    }
}
