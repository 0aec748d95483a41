//! Turns a history's change points into alerts, decides which are regressions and which are new, and groups them by
//! revision.

use anyhow::{Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use skink_stats::Better;
use skink_stats::changes::{Change, LEAST_POINTS, POINTS_TO_RULE_OUT_MODES, changes};
use skink_stats::compare::Question;

use crate::time::{DateOrder, Time};
use crate::{Point, Series};

pub const DEFAULT_THRESHOLD_PERCENT: f64 = 2.0;
/// How many points a change point may move as later results arrive, and still count as the same alert.
const MAX_ALERT_MOVEMENT: usize = 20;

pub struct Checked {
    pub series: Series,
    pub better: Better,
    /// The reason why the series was not searched, if it was not.
    pub skipped: Option<&'static str>,
    pub alerts: Vec<Alert>,
    /// Steps that may be changes or switches between two modes. They raise no alerts.
    pub undecided: Vec<Change>,
    /// Whether the level moves beyond the threshold by small steps, which raise no alerts.
    pub wanders: bool,
}

pub struct Alert {
    pub change: Change,
    pub is_regression: bool,
    pub is_new: bool,
    /// The index of the later alert that undoes it.
    pub undone_at: Option<usize>,
}

/// The alerts of all series at one revision.
pub type Summary<'a> = Vec<(&'a Checked, &'a Alert)>;

/// Finds a series' alerts. `old` is the number of points that it had when it was last checked.
pub fn check(series: Series, threshold_percent: Option<f64>, old: usize) -> Checked {
    let (values, better) = (series.values(), series.traits.better.unwrap_or_default());
    let skipped = [
        (series.traits.is_muted, "shouldAlert is false"),
        (values.len() < LEAST_POINTS, "too few points"),
        ((1..values.len()).all(|index| series.is_replicate(index)), "only one revision"),
    ];
    if let Some(&(_, reason)) = skipped.iter().find(|(applies, _)| *applies) {
        let (alerts, undecided) = (Vec::new(), Vec::new());
        return Checked { series, better, skipped: Some(reason), alerts, undecided, wanders: false };
    }
    let threshold_percent =
        threshold_percent.or(series.traits.threshold_percent).unwrap_or(DEFAULT_THRESHOLD_PERCENT);
    let search =
        |values| changes(values, |index| series.is_replicate(index), Question { better, threshold_percent });
    // A change is detected only some points after it happened. So an alert is new if the shorter history did not have
    // it.
    let (found, known) = (search(&values), search(&values[..old]));
    let alert = |change: Change| Alert {
        is_regression: better.worsening(change.shift.percent) > 0.0,
        is_new: true,
        undone_at: None,
        change,
    };
    let mut alerts = Vec::from_iter(found.changes.into_iter().map(alert));
    for change in known.changes.iter().chain(&known.undecided) {
        if let Some(same) = same_alert(&mut alerts, change, old) {
            same.is_new = false;
        }
    }
    for later in 0..alerts.len() {
        let Change { index, undoes, .. } = alerts[later].change;
        if let Ok(undone) = alerts.binary_search_by_key(&undoes, |alert| Some(alert.change.index)) {
            alerts[undone].undone_at = Some(index);
        }
    }
    Checked { series, better, skipped: None, alerts, undecided: found.undecided, wanders: found.wanders }
}

/// Returns the alert for a change that the first `old` points already showed. That is only the nearest one, so a second
/// regression soon after the first is new.
fn same_alert<'a>(alerts: &'a mut [Alert], known: &Change, old: usize) -> Option<&'a mut Alert> {
    let first = known.index.saturating_sub(MAX_ALERT_MOVEMENT).min(*known.range.start());
    let last = (known.index + MAX_ALERT_MOVEMENT).max(*known.range.end()).min(old - 1);
    let start = alerts.partition_point(|alert| alert.change.index < first);
    let near = alerts[start..].iter_mut().take_while(|alert| alert.change.index <= last);
    near.filter(|alert| alert.change.shift.percent * known.shift.percent > 0.0)
        .min_by_key(|alert| alert.change.index.abs_diff(known.index))
}

/// Returns how many points of each series reach up to `moment`, which is a revision, a date or an index.
pub fn points_until(all: &[Series], moment: &str, order: Option<DateOrder>) -> Result<Vec<usize>> {
    let count = |is_old: &dyn Fn(usize, &Point) -> bool| {
        let last =
            |series: &Series| (0..series.points.len()).rfind(|&index| is_old(index, &series.points[index]));
        Ok(all.iter().map(|series| last(series).map_or(0, |index| index + 1)).collect())
    };
    let points = || all.iter().flat_map(|series| &series.points);
    if let Some(revision) =
        revision_named(moment, points().filter_map(|point| point.revision.as_deref()).collect())?
    {
        // A series that skipped this revision is cut after the revisions that precede it in other series.
        let up_to = |series: &Series| {
            series.points.iter().rposition(|point| point.revision.as_deref() == Some(revision))
        };
        let old = all.iter().filter_map(|series| Some(&series.points[..=up_to(series)?])).flatten();
        let old: IndexSet<_> = old.filter_map(|point| point.revision.as_ref()).collect();
        return count(&|_, point| point.revision.as_ref().is_some_and(|own| old.contains(own)));
    }
    let order = order.map_or_else(|| DateOrder::of([moment].into_iter()), Ok)?;
    match (Time::parse(moment, order), moment.parse::<usize>()) {
        (Some(time), _) if points().any(|point| point.time.is_some()) => {
            count(&|_, point| point.time < Some(time))
        }
        (_, Ok(first)) if all.iter().any(|series| first <= series.points.len()) => {
            count(&|index, _| index < first)
        }
        (Some(_), _) => bail!("{moment} is a date, and the history has none"),
        (None, _) => bail!("{moment} is not a revision of the history, a date or a point's index"),
    }
}

/// Finds a revision by its name. Either the name or the stored hash may be abbreviated.
fn revision_named<'a>(name: &str, revisions: IndexSet<&'a str>) -> Result<Option<&'a str>> {
    const SHORTEST_HASH: usize = 6;
    if let Some(&exact) = revisions.get(name) {
        return Ok(Some(exact));
    }
    let fits = |own: &&str| {
        own.len().min(name.len()) >= SHORTEST_HASH && (own.starts_with(name) || name.starts_with(own))
    };
    let found = Vec::from_iter(revisions.into_iter().filter(fits));
    ensure!(found.len() < 2, "{name} fits both {} and {}. Give more of the hash", found[0], found[1]);
    Ok(found.first().copied())
}

/// Groups alerts by revision, the oldest first. Within a group, the largest regression comes first.
pub fn summaries(checked: &[Checked]) -> Vec<Summary<'_>> {
    let mut groups = IndexMap::<_, Summary>::new();
    for (series, alert) in
        checked.iter().flat_map(|series| series.alerts.iter().map(move |alert| (series, alert)))
    {
        let [_, point] = series.around(alert);
        let moment = point.revision.as_ref().ok_or(point.time.ok_or(alert.change.index));
        groups.entry(moment).or_default().push((series, alert));
    }
    let mut groups = Vec::from_iter(groups.into_values());
    let worsening =
        |(series, alert): &(&Checked, &Alert)| series.better.worsening(alert.change.shift.percent);
    groups
        .iter_mut()
        .for_each(|group| group.sort_by(|one, other| worsening(other).total_cmp(&worsening(one))));
    groups.sort_by_key(|group| {
        group.iter().map(|(series, alert)| (series.around(alert)[1].time, alert.change.index)).max()
    });
    groups
}

impl Checked {
    /// Returns the last point that is surely before a change, and the first that is surely after it.
    pub fn bounds(&self, change: &Change) -> [&Point; 2] {
        [change.range.start() - 1, *change.range.end()].map(|index| &self.series.points[index])
    }

    /// Whether the history is so short that an alert may be a switch between two modes that persist for long.
    pub fn is_short(&self) -> bool {
        self.series.points.len() < POINTS_TO_RULE_OUT_MODES
    }

    /// Returns the points on both sides of an alert's likeliest position.
    pub fn around(&self, alert: &Alert) -> [&Point; 2] {
        [alert.change.index - 1, alert.change.index].map(|index| &self.series.points[index])
    }
}
