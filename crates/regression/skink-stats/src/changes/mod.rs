//! Finds the points at which a benchmark's history changed.
//!
//! 1. `search` cuts the history into stretches, each of which one `model` fits: one mode, or two that take turns.
//! 2. `mix` cuts a stretch with two modes wherever their shares change.
//! 3. A cut is a change if the two sides differ by the threshold, and not merely by `drift`.

mod drift;
mod mix;
mod model;
mod replicates;
mod scores;
mod search;

use self::replicates::Points;
use crate::scale::Scale;
use crate::{Shift, ShiftKind};

/// A shorter history has no changes.
pub const LEAST_POINTS: usize = 2 * SHORTEST_STRETCH;
/// Fewer points in a row are outliers.
const SHORTEST_STRETCH: usize = 4;
/// How many points on each side of a change give its size. Those further off may have drifted.
const NEARBY: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// Of the first value after it.
    pub index: usize,
    pub shift: Shift,
    /// The index of an earlier change that this one undoes.
    pub undoes: Option<usize>,
}

/// What a cut turns out to be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    Change,
    Small,
    Drift,
}

/// `is_replicate` says of a value's index whether it has the revision of the value before it.
pub fn changes(values: &[f64], is_replicate: impl Fn(usize) -> bool, threshold_percent: f64) -> Vec<Change> {
    if values.len() < LEAST_POINTS {
        return Vec::new();
    }
    let scale = Scale::of(values);
    let points = Points::new(&scale.levels(values), is_replicate);
    let mut ends = vec![0];
    for (stretch, is_upper) in search::stretches(&points, scale) {
        let may_cut = &points.may_cut[stretch.clone()];
        ends.extend(mix::cuts(&is_upper, may_cut).into_iter().map(|cut| stretch.start + cut));
        ends.push(stretch.end);
    }

    let shift_at = |ends: &[usize], index: usize| {
        let (start, cut, end) = (ends[index - 1], ends[index], ends[index + 1]);
        let nearby = [start.max(cut.saturating_sub(NEARBY)), cut, end.min(cut + NEARBY)];
        let [start, cut, end] = nearby.map(|point| points.first_values[point]);
        let (before, after) = (&values[start..cut], &values[cut..end]);
        let shift = Shift::between(before, after, threshold_percent);
        let reading = if shift.kind != ShiftKind::None && shift.percent.abs() >= threshold_percent {
            if drift::explains(&shift, before, after, scale) { Reading::Drift } else { Reading::Change }
        } else {
            Reading::Small
        };
        (shift, reading)
    };
    let mut shifts = Vec::from_iter((1..ends.len() - 1).map(|index| shift_at(&ends, index)));
    // The smallest goes first, and its neighbours are then judged on more points.
    while let Some(dropped) = smallest_that_is_no_change(&shifts) {
        shifts.remove(dropped);
        ends.remove(dropped + 1);
        for index in dropped.saturating_sub(1)..shifts.len().min(dropped + 1) {
            // A step stays one, even if a slope beside it makes up for it.
            let wider = shift_at(&ends, index + 1);
            if (shifts[index].1, wider.1) != (Reading::Change, Reading::Small) {
                shifts[index] = wider;
            }
        }
    }

    let mut changes = Vec::new();
    for ((shift, _), &cut) in shifts.into_iter().zip(&ends[1..]) {
        changes.push(Change { index: points.first_values[cut], undoes: undone_by(&shift, &changes), shift });
    }
    changes
}

fn smallest_that_is_no_change(shifts: &[(Shift, Reading)]) -> Option<usize> {
    let size = |index: &usize| shifts[*index].0.percent.abs();
    (0..shifts.len())
        .filter(|&index| shifts[index].1 != Reading::Change)
        .min_by(|one, other| size(one).total_cmp(&size(other)))
}

/// The latest change that still stands, if `shift` goes back to about where that one came from.
fn undone_by(shift: &Shift, earlier: &[Change]) -> Option<usize> {
    let [from, to] = shift.typical;
    let mut standing: Vec<&Change> = Vec::new();
    for change in earlier {
        match standing.iter().position(|open| Some(open.index) == change.undoes) {
            Some(undone) => standing.truncate(undone),
            None => standing.push(change),
        }
    }
    let is_undone = |change: &&Change| {
        let [start, end] = change.shift.typical;
        let step = (end - start).abs();
        (end - start) * (to - from) < 0.0 && (to - start).abs() < step / 3.0 && (to - from).abs() > step / 2.0
    };
    standing.into_iter().rev().find(is_undone).map(|change| change.index)
}
