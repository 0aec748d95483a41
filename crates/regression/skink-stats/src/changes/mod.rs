//! Finds the change points in a benchmark's history. A *cut* is a candidate change point, and a *segment* lies
//! between two cuts.
//!
//! 1. `search` cuts the history into segments, each of which one `model` fits: one mode, or two that alternate.
//! 2. `mix` cuts a segment with two modes wherever their shares change.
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
pub const LEAST_POINTS: usize = 2 * SHORTEST_SEGMENT;
/// A shorter sequence of deviating points counts as outliers.
const SHORTEST_SEGMENT: usize = 4;
/// This many points on each side of a change give its size. More distant ones may have drifted.
const NEARBY: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// The index of the first value after the change.
    pub index: usize,
    pub shift: Shift,
    /// The index of an earlier change that this one undoes.
    pub undoes: Option<usize>,
}

/// The classification of a cut.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CutKind {
    Change,
    Small,
    Drift,
}

/// Returns the change points in order. `is_replicate` says whether the value at an index has the same revision as the
/// previous one.
pub fn changes(values: &[f64], is_replicate: impl Fn(usize) -> bool, threshold_percent: f64) -> Vec<Change> {
    if values.len() < LEAST_POINTS {
        return Vec::new();
    }
    let scale = Scale::of(values);
    let points = Points::new(&scale.levels(values), is_replicate);
    let mut ends = vec![0];
    for (segment, is_upper) in search::segments(&points, scale) {
        let may_cut = &points.may_cut[segment.clone()];
        ends.extend(mix::cuts(&is_upper, may_cut).into_iter().map(|cut| segment.start + cut));
        ends.push(segment.end);
    }

    let shift_at = |ends: &[usize], index: usize| {
        let (start, cut, end) = (ends[index - 1], ends[index], ends[index + 1]);
        let nearby = [start.max(cut.saturating_sub(NEARBY)), cut, end.min(cut + NEARBY)];
        let [start, cut, end] = nearby.map(|point| points.first_values[point]);
        let (before, after) = (&values[start..cut], &values[cut..end]);
        let shift = Shift::between(before, after, threshold_percent);
        let kind = if shift.kind != ShiftKind::None && shift.percent.abs() >= threshold_percent {
            if drift::explains(&shift, before, after, scale) { CutKind::Drift } else { CutKind::Change }
        } else {
            CutKind::Small
        };
        (shift, kind)
    };
    let mut shifts = Vec::from_iter((1..ends.len() - 1).map(|index| shift_at(&ends, index)));
    // The smallest rejected cut is removed first, and its neighbours are then judged on more points.
    while let Some(dropped) = smallest_that_is_no_change(&shifts) {
        shifts.remove(dropped);
        ends.remove(dropped + 1);
        for index in dropped.saturating_sub(1)..shifts.len().min(dropped + 1) {
            // A change remains one, even if an adjacent slope cancels it.
            let wider = shift_at(&ends, index + 1);
            if (shifts[index].1, wider.1) != (CutKind::Change, CutKind::Small) {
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

fn smallest_that_is_no_change(shifts: &[(Shift, CutKind)]) -> Option<usize> {
    let size = |index: &usize| shifts[*index].0.percent.abs();
    (0..shifts.len())
        .filter(|&index| shifts[index].1 != CutKind::Change)
        .min_by(|one, other| size(one).total_cmp(&size(other)))
}

/// Returns the latest change that is not yet undone, if `shift` returns to about the value before that change.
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
