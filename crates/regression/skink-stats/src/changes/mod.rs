//! Finds the change points in a benchmark's history. A *cut* is a candidate change point, and a *segment* lies
//! between two cuts. A long history is searched one `window` at a time.
//!
//! 1. `search` cuts the history into segments, each of which one `model` fits: one mode, or two that alternate.
//! 2. `mix` cuts a segment with two modes wherever their shares change.
//! 3. `classify` keeps a cut as a change if its two sides differ by the threshold, and not merely by `drift` or `wander`.
//! 4. `locate` finds the range of points in which each change lies.
//! 5. `short` sets aside the changes of a short history that may be switches between two modes.

mod classify;
mod drift;
mod locate;
mod mix;
mod model;
mod replicates;
mod scores;
mod search;
mod short;
mod wander;
mod window;

use std::ops::RangeInclusive;

use self::replicates::Points;
use self::window::Window;
use crate::Shift;
use crate::compare::Question;
use crate::scale::Scale;

/// A shorter history has no changes.
pub const LEAST_POINTS: usize = 2 * SHORTEST_SEGMENT;
/// In a shorter history, modes that persist for 20 runs often switch only once, which looks exactly like a change.
pub const POINTS_TO_RULE_OUT_MODES: usize = 100;
/// A shorter sequence of deviating points counts as outliers.
const SHORTEST_SEGMENT: usize = 4;
/// The last segment may be shorter, because it continues beyond the history.
const SHORTEST_LAST_SEGMENT: usize = 3;
/// A change can undo only one of this many latest changes that still stand.
const MAX_UNDO_DEPTH: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// The likeliest index of the first value after the change.
    pub index: usize,
    /// The indexes that the first value after the change may have. They include the true one at least 99% of the time.
    pub range: RangeInclusive<usize>,
    pub shift: Shift,
    /// The index of an earlier change that this one undoes.
    pub undoes: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// The change points, in order.
    pub changes: Vec<Change>,
    /// Steps that may be changes or switches between two modes. The history is too short to tell.
    pub undecided: Vec<Change>,
    /// Whether the level moves beyond the threshold by small steps, for which no one revision is to blame.
    pub wanders: bool,
}

/// Finds a history's change points. `is_replicate` says whether the value at an index has the same revision as the
/// previous one.
pub fn changes(values: &[f64], is_replicate: impl Fn(usize) -> bool, question: Question) -> Findings {
    let (mut findings, mut next_start) = (Findings::default(), Some(0));
    while let Some(start) = next_start {
        let window = Window::starting_at(start, values, &is_replicate);
        let found = in_window(&window, question);
        findings.wanders |= found.wanders;
        findings.changes.extend(found.changes.into_iter().filter_map(|change| window.in_history(change)));
        findings.undecided.extend(found.undecided.into_iter().filter_map(|change| window.in_history(change)));
        next_start = window.next_start(findings.changes.last().map_or(0, |change| change.index));
    }
    link_recoveries(&mut findings.changes);
    link_recoveries(&mut findings.undecided);
    findings
}

/// Returns findings whose indexes are those of the window's values.
fn in_window(window: &Window, question: Question) -> Findings {
    let values = &window.values;
    if values.len() < LEAST_POINTS || values.iter().all(|&value| value == values[0]) {
        return Findings::default();
    }
    let scale = Scale::of(values);
    let points = Points::new(&scale.levels(values), |index| window.is_replicate[index]);
    let segmentation = search::segments(&points, scale, window.share_of_history);
    let mut cuts = Vec::new();
    for segment in &segmentation.segments {
        let (start, may_cut) = (segment.range.start, &points.may_cut[segment.range.clone()]);
        let own = mix::cuts(&segment.is_upper, may_cut, window.share_of_history);
        if start > 0 {
            cuts.push(start);
        }
        cuts.extend(own.into_iter().map(|cut| start + cut));
    }
    let wandering = wander::explained_cuts(&points.levels, &segmentation, &cuts);
    let history = classify::History { values, points: &points, scale, question };
    let (changes, wanders) = history.changes(&cuts, &wandering, &segmentation.background);
    let is_whole = window.share_of_history == 1.0;
    if is_whole && changes.is_empty() && !wanders {
        let switches = short::rare_switches(&points, &segmentation);
        let (undecided, _) = history.changes(&switches, &[], &segmentation.background);
        return Findings { changes, undecided, wanders };
    }
    if is_whole && short::may_be_modes(&changes, &points, &segmentation, question.better) {
        return Findings { changes: Vec::new(), undecided: changes, wanders };
    }
    Findings { changes, undecided: Vec::new(), wanders }
}

/// Links each change to the latest one that still stands, if it returns to about the value before that one.
fn link_recoveries(changes: &mut [Change]) {
    let mut standing: Vec<(usize, [f64; 2])> = Vec::new();
    for change in changes {
        let [from, to] = change.shift.typical;
        let is_undone = |&(_, [start, end]): &(usize, [f64; 2])| {
            let step = (end - start).abs();
            (end - start) * (to - from) < 0.0
                && (to - start).abs() < step / 3.0
                && (to - from).abs() > step / 2.0
        };
        if let Some(depth) = standing.iter().rev().take(MAX_UNDO_DEPTH).position(is_undone) {
            let undone = standing.len() - 1 - depth;
            change.undoes = Some(standing[undone].0);
            standing.truncate(undone);
        } else {
            standing.push((change.index, [from, to]));
        }
    }
}
