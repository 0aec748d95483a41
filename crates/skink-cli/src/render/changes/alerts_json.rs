//! `alerts --json`. Programs depend on these names: add to them, but never change one.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use skink_series::alerts::{Alert, Checked};
use skink_stats::changes::Change;

use super::alerts_report::{AlertsReport, Group};
use super::comparison_json::{better_name, mode_list, shift_name};
use crate::render::json_values::joined;

/// A list whose items are made as they are written. As one tree, the alerts of a large input would take gigabytes.
struct Streamed<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Streamed<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

#[derive(Serialize)]
struct Report<'a, S, G> {
    series: S,
    summaries: G,
    warnings: &'a [String],
}

#[derive(Serialize)]
struct Series<A> {
    #[serde(flatten)]
    about: Value,
    alerts: A,
}

pub fn alerts_json(out: &mut impl Write, report: &AlertsReport) -> io::Result<()> {
    let (series, summaries) =
        (Streamed(report.series.iter().map(series)), Streamed(report.groups.iter().map(summary)));
    serde_json::to_writer_pretty(&mut *out, &Report { series, summaries, warnings: report.warnings })?;
    writeln!(out)
}

fn series(checked: &Checked) -> impl Serialize {
    let about = json!({
        "name": checked.series.name,
        "unit": checked.series.traits.unit,
        "better": better_name(checked.better),
        "points": checked.series.points.len(),
        "skipped": checked.skipped,
        "undecided": Value::from_iter(checked.undecided.iter().map(|each| change(checked, each))),
        "wanders": checked.wanders,
        "short": checked.is_short(),
    });
    Series { about, alerts: Streamed(checked.alerts.iter().map(|each| alert(checked, each))) }
}

fn alert(series: &Checked, alert: &Alert) -> Value {
    let own = json!({
        "direction": if alert.is_regression { "regression" } else { "improvement" },
        "undoes": alert.change.undoes,
        "undone_at": alert.undone_at,
        "new": alert.is_new,
    });
    joined(change(series, &alert.change), own)
}

fn change(series: &Checked, change: &Change) -> Value {
    let Change { index, range, shift, .. } = change;
    let (points, [before, after]) = (&series.series.points, series.bounds(change));
    json!({
        "index": index,
        "previous_revision": points[index - 1].revision,
        "revision": points[*index].revision,
        "time": points[*index].time.map(|time| time.to_string()),
        "range": {
            "previous_revision": before.revision,
            "revision": after.revision,
            "first_index": range.start(),
            "last_index": range.end(),
        },
        "before": shift.typical[0],
        "after": shift.typical[1],
        "percent": shift.percent,
        "shift": shift_name(shift.kind),
        "modes": { "before": mode_list(&shift.before), "after": mode_list(&shift.after) },
    })
}

fn summary(group: &Group) -> Value {
    let [_, first] = group.rows[0].series.around(group.rows[0].alert);
    let those = |is_regression: bool| {
        let rows = group.rows.iter().filter(|row| row.alert.is_regression == is_regression);
        Value::from_iter(
            rows.map(|row| json!({ "name": row.series.series.name, "index": row.alert.change.index })),
        )
    };
    let time = first.time.map(|time| time.to_string());
    json!({ "revision": first.revision, "time": time, "regressions": those(true), "improvements": those(false) })
}
