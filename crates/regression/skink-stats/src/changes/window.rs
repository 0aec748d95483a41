//! Divides a long history into overlapping windows of bounded size, so that the search's time is linear in the
//! history's length, and its memory does not grow with it.

use super::Change;

/// A window ends once it has this many values and this many revisions.
const MIN_VALUES: usize = 4096;
const MIN_REVISIONS: usize = 64;
/// A revision with more replicates is represented by this many at most, evenly spaced.
const MAX_REPLICATES: usize = 256;
/// A change in the last part of a window is left to the next window, which sees what follows it.
const PARTS: usize = 16;

pub struct Window {
    pub values: Vec<f64>,
    /// Whether each value has the same revision as the previous one.
    pub is_replicate: Vec<bool>,
    /// The fraction of the history that the window spans. It gets that share of the history's false alerts.
    pub share_of_history: f64,
    /// Each value's index in the history.
    indexes: Vec<usize>,
    is_last: bool,
}

impl Window {
    /// `start` must be the first value of a revision.
    pub fn starting_at(start: usize, history: &[f64], is_replicate: impl Fn(usize) -> bool) -> Self {
        let (mut indexes, mut revisions, mut end) = (Vec::new(), 0, start);
        while end < history.len() && (indexes.len() < MIN_VALUES || revisions < MIN_REVISIONS) {
            let next = (end + 1..history.len()).find(|&index| !is_replicate(index)).unwrap_or(history.len());
            indexes.extend((end..next).step_by((next - end).div_ceil(MAX_REPLICATES)));
            (revisions, end) = (revisions + 1, next);
        }
        Window {
            values: indexes.iter().map(|&index| history[index]).collect(),
            is_replicate: indexes.iter().map(|&index| index > start && is_replicate(index)).collect(),
            share_of_history: (end - start) as f64 / history.len() as f64,
            indexes,
            is_last: end == history.len(),
        }
    }

    /// Converts a change's indexes to the history's. Returns `None` if the change is left to the next window.
    pub fn in_history(&self, change: Change) -> Option<Change> {
        let range = self.indexes[*change.range.start()]..=self.indexes[*change.range.end()];
        let is_own = self.is_last || change.index < self.values.len() - self.margin();
        is_own.then(|| Change { index: self.indexes[change.index], range, ..change })
    }

    /// Returns where the next window starts, if there is one. It does not reach back beyond the latest change, which it
    /// would find again.
    pub fn next_start(&self, latest_change: usize) -> Option<usize> {
        if self.is_last {
            return None;
        }
        let overlap =
            (1..=self.values.len() - 2 * self.margin()).rfind(|&index| !self.is_replicate[index])?;
        Some(self.indexes[overlap].max(latest_change))
    }

    fn margin(&self) -> usize {
        self.values.len() / PARTS
    }
}
