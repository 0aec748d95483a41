//! Decides which cuts are changes, and measures them.

use super::locate::locate;
use super::model::Background;
use super::replicates::Points;
use super::{Change, drift};
use crate::compare::Question;
use crate::scale::Scale;
use crate::{Shift, ShiftKind};

/// This many points on each side of a change give its size. More distant ones may have drifted.
const NEARBY: usize = 100;

pub struct History<'a> {
    pub values: &'a [f64],
    pub points: &'a Points,
    pub scale: Scale,
    pub question: Question,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CutKind {
    Change,
    Small,
    Drift,
    /// The cut is no change, but it stays, so that a neighbouring change is measured from the level next to it.
    Wander,
}

impl History<'_> {
    /// Returns the changes among the cuts, and whether any of the `wandering` cuts exceeds the threshold. Both lists
    /// must be sorted.
    pub fn changes(
        &self,
        cuts: &[usize],
        wandering: &[usize],
        background: &Background,
    ) -> (Vec<Change>, bool) {
        let mut ends = [&[0], cuts, &[self.points.levels.len()]].concat();
        let classified = |around: [usize; 3]| {
            let (shift, kind) = self.classified(around);
            (shift, if wandering.binary_search(&around[1]).is_ok() { CutKind::Wander } else { kind })
        };
        let mut shifts = Vec::from_iter(ends.array_windows().map(|&around| classified(around)));
        // The smallest rejected cut is removed first, and its neighbours are then judged on more points.
        while let Some(dropped) = smallest_rejected(&shifts) {
            shifts.remove(dropped);
            ends.remove(dropped + 1);
            for index in dropped.saturating_sub(1)..shifts.len().min(dropped + 1) {
                // A change remains one, even if an adjacent slope cancels it.
                let wider = classified([ends[index], ends[index + 1], ends[index + 2]]);
                if (shifts[index].1, wider.1) != (CutKind::Change, CutKind::Small) {
                    shifts[index] = wider;
                }
            }
        }

        let (mut changes, mut wanders) = (Vec::new(), false);
        for (index, (mut shift, kind)) in shifts.into_iter().enumerate() {
            if kind == CutKind::Wander {
                wanders |= self.exceeds_threshold(&shift);
                continue;
            }
            let [start, cut, end] = [ends[index], ends[index + 1], ends[index + 2]];
            let (likeliest, range) = locate(self.points, background, [start, cut, end]);
            // The search's segments have a least length, which may have kept the cut from its true place.
            if likeliest != cut
                && let (moved, CutKind::Change) = self.classified([start, likeliest, end])
            {
                (shift, ends[index + 1]) = (moved, likeliest);
            }
            let [first, index, last] =
                [*range.start(), ends[index + 1], *range.end()].map(|point| self.points.first_values[point]);
            changes.push(Change { index, range: first.min(index)..=last.max(index), shift, undoes: None });
        }
        (changes, wanders)
    }

    fn classified(&self, [start, cut, end]: [usize; 3]) -> (Shift, CutKind) {
        let nearby = [start.max(cut.saturating_sub(NEARBY)), cut, end.min(cut + NEARBY)];
        let [start, cut, end] = nearby.map(|point| self.points.first_values[point]);
        let (before, after) = (&self.values[start..cut], &self.values[cut..end]);
        let shift = Shift::between(before, after, self.question.threshold_percent);
        let kind = if !self.exceeds_threshold(&shift) {
            CutKind::Small
        } else if drift::explains(&shift, before, after, self.scale) {
            CutKind::Drift
        } else {
            CutKind::Change
        };
        (shift, kind)
    }

    fn exceeds_threshold(&self, shift: &Shift) -> bool {
        shift.kind != ShiftKind::None && shift.percent.abs() >= self.question.threshold_percent
    }
}

fn smallest_rejected(shifts: &[(Shift, CutKind)]) -> Option<usize> {
    let size = |index: &usize| shifts[*index].0.percent.abs();
    (0..shifts.len())
        .filter(|&index| matches!(shifts[index].1, CutKind::Small | CutKind::Drift))
        .min_by(|one, other| size(one).total_cmp(&size(other)))
}
