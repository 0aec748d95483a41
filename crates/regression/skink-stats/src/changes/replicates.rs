//! Decides whether a revision's replicates are independent points, or must be averaged into one.

use std::ops::Range;

use crate::summary::{mean, median, variance};

/// With fewer revisions, a real change would be mistaken for variance between revisions.
const MIN_REVISIONS: usize = 5;
/// Revisions that differ by less than this make no alerts.
const HARMLESS_NOISE: f64 = 0.004;
/// The median of the square of a standard normal variable.
const MEDIAN_SQUARE: f64 = 0.455;

/// The levels that are searched.
pub struct Points {
    pub levels: Vec<f64>,
    /// Whether each point is the first of its revision.
    pub may_cut: Vec<bool>,
    /// The index of each point's first value, followed by the number of values.
    pub first_values: Vec<usize>,
}

impl Points {
    /// Makes each replicate a point, unless replicates have correlated noise, as those of one job on one machine
    /// often do.
    pub fn new(levels: &[f64], is_replicate: impl Fn(usize) -> bool) -> Self {
        let may_cut = Vec::from_iter((0..levels.len()).map(|index| index == 0 || !is_replicate(index)));
        let starts = Vec::from_iter((0..levels.len()).filter(|&index| may_cut[index]).chain([levels.len()]));
        let revisions = Vec::from_iter(starts.array_windows().map(|&[start, end]| start..end));
        if !have_correlated_noise(levels, &revisions) {
            return Points { levels: levels.to_vec(), may_cut, first_values: (0..=levels.len()).collect() };
        }
        Points {
            may_cut: vec![true; revisions.len()],
            levels: revisions.into_iter().map(|revision| mean(&levels[revision])).collect(),
            first_values: starts,
        }
    }
}

/// Whether neighbouring revisions differ by more than their own replicates can explain.
fn have_correlated_noise(levels: &[f64], revisions: &[Range<usize>]) -> bool {
    let repeats = levels.len() - revisions.len();
    if revisions.len() < MIN_REVISIONS || repeats < revisions.len() / 2 {
        return false;
    }
    let squares = |revision: &Range<usize>| variance(&levels[revision.clone()]) * (revision.len() - 1) as f64;
    let within = revisions.iter().map(squares).sum::<f64>() / repeats as f64;
    let excess = median(revisions.array_windows().map(|[one, next]| {
        let step = mean(&levels[next.clone()]) - mean(&levels[one.clone()]);
        step * step / (within / one.len() as f64 + within / next.len() as f64 + HARMLESS_NOISE.powi(2))
    }));
    excess / MEDIAN_SQUARE > 1.5 + 6.0 / (revisions.len() as f64).sqrt()
}
