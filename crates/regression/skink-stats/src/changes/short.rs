//! Recognizes a short history whose steps may be switches between two modes.
//!
//! Modes that persist for about 20 runs switch only a few times in a short history. One switch looks exactly like a
//! change, and counts as one. A history that returns to a level that it had left is undecided, except in the two cases
//! that are typical of regressions and rare for such modes: a brief regression, and a new one.

use super::replicates::Points;
use super::search::Segmentation;
use super::{Change, SHORTEST_LAST_SEGMENT};
use crate::Better;

/// From this length on, such modes switch three times or more in 97% of histories.
const LONG_ENOUGH: usize = 140;
/// A regression that recovers within this many revisions is brief.
const BRIEF: usize = 12;
/// A regression within this many latest revisions is new.
const NEW: usize = 5;
/// Two modes describe a history about as well as its segments do if they cost at most this many nats more.
const AS_GOOD: f64 = 6.0;
/// Modes that switch more often than once in this many points show a change in their shares even in a short history.
const LONG_STAY: usize = 8;
/// Two regressions and their fixes make this many switches.
const RARE_SWITCHES: usize = 4;

/// Whether the changes of a short history may instead be switches between two modes.
pub fn may_be_modes(
    changes: &[Change],
    points: &Points,
    segmentation: &Segmentation,
    better: Better,
) -> bool {
    let (levels, background) = (&points.levels, &segmentation.background);
    let Some(latest) = changes.last().filter(|_| levels.len() < LONG_ENOUGH) else { return false };
    let revisions_from = |change: &Change| {
        (0..levels.len())
            .filter(|&point| points.may_cut[point] && points.first_values[point] >= change.index)
            .count()
    };
    let is_regression = |change: &Change| better.worsening(change.shift.percent) > 0.0;
    let is_new = is_regression(latest) && revisions_from(latest) <= NEW;
    let is_brief = matches!(changes, [first, last] if is_regression(first) && revisions_from(first) - revisions_from(last) <= BRIEF);
    let model = background.fit_two_modes(levels).filter(|model| model.cost < segmentation.cost + AS_GOOD);
    let Some(model) = model.filter(|model| model.distinct_gap().is_some()) else { return false };
    // Where noise or outliers may put a single point at the other level, a visit to it takes two.
    let certain = levels.iter().map(|&level| model.certain_mode(level)).collect::<Option<Vec<_>>>();
    let (is_upper, shortest_stay) =
        certain.map_or_else(|| (background.labels(&model, levels), 2), |labels| (labels, 1));
    let stays = is_upper.chunk_by(|one, next| one == next).filter(|stay| stay.len() >= shortest_stay);
    let mut visits = Vec::from_iter(stays.map(|stay| stay[0]));
    visits.dedup();
    let is_typical_regression = is_new || (is_brief && visits.len() == 3);
    !is_typical_regression && (3..=(levels.len() / LONG_STAY).max(4)).contains(&visits.len())
}

/// Returns the switches of a short history that the search took for two modes, if they are so few that they may be changes.
pub fn rare_switches(points: &Points, segmentation: &Segmentation) -> Vec<usize> {
    let [only] = &segmentation.segments[..] else { return Vec::new() };
    let stays = Vec::from_iter(only.is_upper.chunk_by(|one, next| one == next).map(<[bool]>::len));
    let are_lasting = stays.iter().all(|&stay| stay >= SHORTEST_LAST_SEGMENT);
    if points.levels.len() >= LONG_ENOUGH || stays.len() > RARE_SWITCHES + 1 || !are_lasting {
        return Vec::new();
    }
    let is_switch = |&cut: &usize| points.may_cut[cut] && only.is_upper[cut - 1] != only.is_upper[cut];
    (1..only.is_upper.len()).filter(is_switch).collect()
}
