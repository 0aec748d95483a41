//! Histories and their alerts as SVG, a panel for each.

use std::collections::BTreeSet;
use std::io::{self, Write};

use skink_series::alerts::{Alert, Checked};
use skink_stats::summary::{quantile, sorted};
use skink_view::escaped;

use super::alerts_report::{Row, meaning, revision};
use crate::render::layout::keep_start;

const MOST_PANELS: usize = 60;
const WIDTH: f64 = 960.0;
const PANEL_HEIGHT: f64 = 230.0;
/// The edges of a panel's plot.
const LEFT: f64 = 90.0;
const RIGHT: f64 = 930.0;
const TOP: f64 = 58.0;
const BOTTOM: f64 = 200.0;
/// How many points on each side of an alert its modes are drawn along.
const MODE_POINTS: usize = 100;

/// The orange and the blue are Okabe and Ito's, which colour-blind readers can tell apart.
const STYLE: &str = "svg{font:12px sans-serif;background:#fff;color:#222}text{fill:currentColor}\
    .name{font-weight:bold;font-size:14px}.grid{stroke:#8884}.points{stroke:#888;stroke-width:3;stroke-linecap:round}\
    .regression{color:#d55e00}.improvement{color:#0072b2}.cut{stroke:currentColor;stroke-width:1.5}.mode{stroke:currentColor}\
    @media(prefers-color-scheme:dark){svg{background:#1b1b1f;color:#ddd}.improvement{color:#56b4e9}.regression{color:#e69f00}}";

/// Benchmarks with alerts come first.
pub fn chart(out: &mut impl Write, checked: &[Checked]) -> io::Result<()> {
    let mut shown = Vec::from_iter(checked.iter().filter(|series| series.series.points.len() > 1));
    shown.sort_by_key(|series| series.alerts.is_empty());
    let left_out = shown.split_off(shown.len().min(MOST_PANELS)).len();
    let height = shown.len() as f64 * PANEL_HEIGHT + 20.0;
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">"#
    )?;
    writeln!(out, "<style>{STYLE}</style>")?;
    for (position, series) in shown.into_iter().enumerate() {
        writeln!(out, r#"<g transform="translate(0 {})">"#, position as f64 * PANEL_HEIGHT)?;
        Panel::of(series).draw(out)?;
        writeln!(out, "</g>")?;
    }
    if left_out > 0 {
        writeln!(
            out,
            r#"<text x="{LEFT}" y="{}">... and {left_out} more, which --only can pick</text>"#,
            height - 6.0
        )?;
    }
    writeln!(out, "</svg>")
}

struct Panel<'a> {
    checked: &'a Checked,
    low: f64,
    high: f64,
}

impl<'a> Panel<'a> {
    /// The scale leaves out the furthest outliers, which are drawn at its ends.
    fn of(checked: &'a Checked) -> Self {
        let values = sorted(checked.series.values());
        let modes = checked
            .alerts
            .iter()
            .flat_map(|alert| alert.change.shift.before.iter().chain(&alert.change.shift.after));
        let marks =
            sorted(modes.map(|mode| mode.value).chain([quantile(&values, 0.02), quantile(&values, 0.95)]));
        let (low, high) = (marks[0], marks[marks.len() - 1]);
        let margin = (0.15 * (high - low)).max(0.005 * high.abs()).max(f64::MIN_POSITIVE);
        Panel {
            checked,
            low: if low >= 0.0 { (low - margin).max(0.0) } else { low - margin },
            high: high + margin,
        }
    }

    fn x(&self, index: f64) -> f64 {
        LEFT + (RIGHT - LEFT) * index / (self.checked.series.points.len() - 1) as f64
    }

    fn y(&self, value: f64) -> f64 {
        BOTTOM - (BOTTOM - TOP) * ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    fn draw(&self, out: &mut impl Write) -> io::Result<()> {
        let series = &self.checked.series;
        writeln!(
            out,
            r#"<text class="name" x="{LEFT}" y="22">{}</text>"#,
            escaped(&keep_start(&series.name, 100))
        )?;
        for value in [self.low, self.low.midpoint(self.high), self.high] {
            let (y, label) = (self.y(value), escaped(&meaning(self.checked).quantity(value)));
            writeln!(
                out,
                r#"<path class="grid" d="M{LEFT} {y:.0}H{RIGHT}"/><text x="{}" y="{:.0}" text-anchor="end">{label}</text>"#,
                LEFT - 8.0,
                y + 4.0
            )?;
        }
        let last = series.points.len() - 1;
        for (index, anchor) in [(0, "start"), (last / 2, "middle"), (last, "end")] {
            let point = &series.points[index];
            let label =
                point.time.map(|time| format!("{:.10}", time.to_string())).or_else(|| revision(point));
            let label = escaped(&keep_start(&label.unwrap_or_else(|| index.to_string()), 30));
            writeln!(
                out,
                r#"<text x="{:.0}" y="{}" text-anchor="{anchor}">{label}</text>"#,
                self.x(index as f64),
                BOTTOM + 18.0
            )?;
        }
        // Each pixel gets at most one dot, however long the history is.
        let dots = series
            .points
            .iter()
            .zip(0..)
            .map(|(point, index)| (self.x(f64::from(index)) as u32, self.y(point.value) as u32));
        let path = String::from_iter(BTreeSet::from_iter(dots).iter().map(|(x, y)| format!("M{x} {y}h0")));
        writeln!(out, r#"<path class="points" d="{path}"/>"#)?;
        self.checked
            .alerts
            .iter()
            .enumerate()
            .try_for_each(|(position, alert)| self.draw_alert(out, position, alert))
    }

    fn draw_alert(&self, out: &mut impl Write, position: usize, alert: &Alert) -> io::Result<()> {
        let (alerts, points, index) = (&self.checked.alerts, &self.checked.series.points, alert.change.index);
        let [percent, kind, _, before, after, remarks] = Row::of(self.checked, alert).cells();
        let at = revision(&points[index]).unwrap_or_else(|| format!("point {index}"));
        let (x, label_y) = (self.x(index as f64 - 0.5), TOP - 6.0 - 13.0 * (position % 2) as f64);
        writeln!(
            out,
            r#"<g class="{kind}"><title>{}</title>"#,
            escaped(&format!("{kind} at {at}: {before} to {after}. {remarks}"))
        )?;
        writeln!(
            out,
            r#"<path class="cut" d="M{x:.1} {}V{BOTTOM}"/><text x="{x:.1}" y="{label_y}" text-anchor="middle">{percent}</text>"#,
            label_y + 3.0
        )?;
        let start = position
            .checked_sub(1)
            .map_or(0, |earlier| alerts[earlier].change.index)
            .max(index.saturating_sub(MODE_POINTS));
        let end = alerts
            .get(position + 1)
            .map_or(points.len() - 1, |later| later.change.index)
            .min(index + MODE_POINTS);
        for (modes, far) in [(&alert.change.shift.before, start), (&alert.change.shift.after, end)] {
            for mode in modes.iter().filter(|mode| mode.share > 0.0) {
                let (y, far, width) = (self.y(mode.value), self.x(far as f64), 0.5 + 2.0 * mode.share);
                writeln!(
                    out,
                    r#"<path class="mode" stroke-width="{width:.1}" d="M{x:.1} {y:.1}H{far:.1}"/>"#
                )?;
            }
        }
        writeln!(out, "</g>")
    }
}
