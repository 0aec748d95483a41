//! An [`AlertsReport`] as text.

use std::io::{self, Write};

use skink_profile::text::printable;
use skink_series::alerts::{Alert, Checked};
use skink_stats::summary::{median, quantile, sorted};

use super::alerts_report::{AlertsReport, Row};
use super::words::{BARS, columns};
use crate::render::layout::Layout;

/// How many bars a sketch has on each side of an alert, and how many points they cover.
const SKETCH_BARS: usize = 8;
const SKETCH_POINTS: usize = 32;

pub fn alerts(out: &mut impl Write, report: &AlertsReport, layout: &Layout) -> io::Result<()> {
    let cells = |row: &Row| {
        let [percent, kind, name, before, after, _] = row.cells().map(|cell| printable(&cell).into_owned());
        [percent, kind, name, format!("{before} to {after}"), sketch(row.series, row.alert)]
    };
    for group in &report.groups {
        writeln!(out, "{}", layout.fit(&printable(&group.heading)))?;
        let lines = columns(&Vec::from_iter(group.rows.iter().map(cells)), 1, layout);
        for (line, row) in lines.iter().zip(&group.rows) {
            writeln!(out, "{line}")?;
            if !row.remarks.is_empty() {
                layout.paragraph(out, "          ", &row.remarks)?;
            }
        }
        writeln!(out)?;
    }
    layout.paragraph(out, "", &report.conclusion)?;
    report.footnotes().try_for_each(|text| layout.paragraph(out, "", text))
}

/// Draws the points around an alert as a sparkline, with `|` at the change.
fn sketch(series: &Checked, alert: &Alert) -> String {
    let (index, points) = (alert.change.index, &series.series.points);
    let sides = [
        &points[index.saturating_sub(SKETCH_POINTS)..index],
        &points[index..points.len().min(index + SKETCH_POINTS)],
    ];
    let sides = sides.map(|side| {
        let groups = side.chunks(side.len().div_ceil(SKETCH_BARS));
        Vec::from_iter(groups.map(|group| median(group.iter().map(|point| point.value))))
    });
    let all = sorted(sides.concat());
    let (low, high) = (quantile(&all, 0.0), quantile(&all, 0.95));
    let bar =
        |value: &f64| BARS[(((value - low) / (high - low) * BARS.len() as f64) as usize).min(BARS.len() - 1)];
    sides.map(|side| String::from_iter(side.iter().map(bar))).join("|")
}
