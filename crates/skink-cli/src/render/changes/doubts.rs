//! What `alerts` is unsure of, in words: where a change lies, and what a history cannot tell.

use skink_series::alerts::Checked;
use skink_stats::changes::{Change, POINTS_TO_RULE_OUT_MODES};

use super::alerts_report::revision;
use super::words::signed_percent;

/// A sentence names at most this many benchmarks or steps.
const NAMED: usize = 5;

/// Names the range of revisions that holds a change, or the range of points if they have no revisions.
pub fn range(series: &Checked, change: &Change) -> String {
    let (first, last) = (change.range.start(), change.range.end());
    match series.bounds(change).map(revision) {
        [Some(before), Some(after)] => format!("{before}..{after}"),
        [None, Some(after)] if first == last => after,
        _ if first == last => format!("point {first}"),
        _ => format!("points {first} to {last}"),
    }
}

/// Returns a sentence for each kind of doubt that applies to any of the benchmarks.
pub fn sentences(checked: &[Checked]) -> Vec<String> {
    let steps = checked.iter().flat_map(|series| {
        series.undecided.iter().map(move |step| {
            format!(
                "{} ({} in {})",
                series.series.name,
                signed_percent(step.shift.percent),
                range(series, step)
            )
        })
    });
    let wandering = checked.iter().filter(|series| series.wanders).map(|series| series.series.name.clone());
    let sentences = [
        listed(steps).map(|steps| {
            format!(
                "The history is too short to tell whether these steps are changes or switches between two modes, \
                 so they raise no alerts: {steps}."
            )
        }),
        listed(wandering).map(|names| {
            format!(
                "These benchmarks wander by small steps, for which no one revision is to blame: {names}. \
                 Compare their first and last revisions instead."
            )
        }),
        checked.iter().any(|series| series.is_short() && !series.alerts.is_empty()).then(|| {
            format!(
                "A history of fewer than {POINTS_TO_RULE_OUT_MODES} points cannot tell a change from a long stay in \
                 a second mode. `skink compare` on the two revisions can."
            )
        }),
    ];
    sentences.into_iter().flatten().collect()
}

/// Returns `None` if there are no items.
fn listed(mut items: impl Iterator<Item = String>) -> Option<String> {
    let named = Vec::from_iter(items.by_ref().take(NAMED));
    match items.count() {
        0 => (!named.is_empty()).then(|| named.join(", ")),
        more => Some(format!("{}, and {more} more", named.join(", "))),
    }
}
