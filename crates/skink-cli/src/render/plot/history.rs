//! One benchmark's history, with a cut for each alert.

use std::collections::BTreeSet;

use skink_profile::text::{counted, printable};
use skink_series::Point;
use skink_series::alerts::{Alert, Checked};
use unicode_width::UnicodeWidthStr;

use super::levels::described_stretches;
use super::{Axis, Drawing, Scale, spread, text_width};
use crate::render::changes::words::signed_percent;
use crate::render::changes::{Row, meaning, revision};
use crate::render::layout::{keep_end, keep_start};

const PLOT_HEIGHT: f64 = 140.0;
/// The height of the alerts' labels, with the lines that lead to their cuts.
const LABELS_HEIGHT: f64 = 46.0;
/// The space above and below the plot, where points beyond the scale are marked.
const GUTTER: f64 = 14.0;
const RIGHT_MARGIN: f64 = 8.0;
const LONGEST_REVISION: usize = 18;
/// The share of the points at each end that may lie beyond the scale.
const TRIM: f64 = 0.05;
/// How many points on each side of an alert its levels are drawn along, at most.
const LEVEL_POINTS: usize = 100;

pub struct History<'a> {
    checked: &'a Checked,
    values: Vec<f64>,
    scale: Scale,
    axis: Axis<'a>,
}

/// The edges of the plot within a picture.
#[derive(Clone, Copy)]
struct Area {
    width: f64,
    left: f64,
    top: f64,
}

impl<'a> History<'a> {
    /// The series must have at least two points. The scale always holds the newest, and every alert's levels.
    pub fn of(checked: &'a Checked) -> Self {
        let values = checked.series.values();
        let shifts = checked.alerts.iter().map(|alert| &alert.change.shift);
        let modes =
            shifts.flat_map(|shift| shift.before.iter().chain(&shift.after)).filter(|it| it.share > 0.0);
        let scale = Scale::of(&[&values], TRIM, modes.map(|mode| mode.value).chain(values.last().copied()));
        History { checked, values, scale, axis: Axis::of(meaning(checked)) }
    }

    /// Says which direction is better, what the newest value is, and which points the scale leaves out.
    pub fn caption(&self) -> Vec<String> {
        let Axis { labels, caption } = &self.axis;
        let newest = labels.quantity(self.values[self.values.len() - 1]);
        let mut sentences = vec![format!("{caption} The newest point, in the ring, is at {newest}.")];
        sentences.extend(self.scale.beyond(&self.values, "point", *labels));
        sentences
    }

    pub fn draw(&self, width: f64) -> Drawing {
        let ticks = Vec::from_iter(
            self.scale.ticks(5).into_iter().map(|tick| (tick, self.axis.labels.quantity(tick))),
        );
        let left = ticks.iter().map(|(_, label)| text_width(label)).fold(0.0, f64::max) + 4.0;
        let top = GUTTER + if self.checked.alerts.is_empty() { 0.0 } else { LABELS_HEIGHT };
        let (area, mut drawing) = (Area { width, left, top }, Drawing::default());
        for (tick, label) in &ticks {
            let y = self.y(area, *tick);
            drawing.path("grid", &format!("M{left:.0} {y:.1}H{}", width - RIGHT_MARGIN));
            drawing.text([left - 8.0, y + 4.0], "end", label);
        }
        self.draw_points(&mut drawing, area);
        drawing.height = top + PLOT_HEIGHT + GUTTER + 18.0;
        self.draw_dates(&mut drawing, area);
        self.draw_alerts(&mut drawing, area);
        drawing
    }

    fn x(&self, area: Area, index: f64) -> f64 {
        area.left + (area.width - RIGHT_MARGIN - area.left) * index / (self.values.len() - 1) as f64
    }

    fn y(&self, area: Area, value: f64) -> f64 {
        area.top + PLOT_HEIGHT * (1.0 - self.scale.share(value))
    }

    /// Each pixel gets at most one mark, however long the history is. A triangle stands for a point beyond the scale.
    fn draw_points(&self, drawing: &mut Drawing, area: Area) {
        let (mut dots, mut beyond) = (BTreeSet::new(), BTreeSet::new());
        for (index, &value) in self.values.iter().enumerate() {
            let (x, share) = (self.x(area, index as f64).round() as u32, self.scale.share(value));
            if (0.0..=1.0).contains(&share) {
                dots.insert((x, self.y(area, value).round() as u32));
            } else {
                beyond.insert((x, share > 1.0));
            }
        }
        let triangle = |(x, is_above): (u32, bool)| {
            let (base, rise) =
                if is_above { (area.top - 3.0, -9) } else { (area.top + PLOT_HEIGHT + 3.0, 9) };
            format!("M{x} {base}h5l-5 {rise}l-5 {}z", -rise)
        };
        drawing.path("points", &String::from_iter(dots.iter().map(|(x, y)| format!("M{x} {y}h0"))));
        drawing.path("beyond", &String::from_iter(beyond.into_iter().map(triangle)));
        let last = self.values.len() - 1;
        let (x, y) = (self.x(area, last as f64).round(), self.y(area, self.values[last]).round());
        drawing.path("newest", &format!("M{x} {y}m-5 0a5 5 0 0 0 10 0a5 5 0 0 0-10 0"));
    }

    /// Labels the first and the last point, and the middle one if there is room.
    fn draw_dates(&self, drawing: &mut Drawing, area: Area) {
        let (points, last) = (&self.checked.series.points, self.values.len() - 1);
        let label = |index: usize| {
            let text = date(&points[index]).or_else(|| revision(&points[index]));
            (index, shortened(&text.unwrap_or_else(|| index.to_string())))
        };
        let mut labels = Vec::from_iter([0, last / 2, last].map(label));
        if last < 2 || labels.iter().any(|(_, text)| text_width(text) > (area.width - area.left) / 4.0) {
            labels.remove(1);
        }
        let wanted = Vec::from_iter(
            labels.iter().map(|(index, text)| (self.x(area, *index as f64), text_width(text))),
        );
        for ((&(x, _), centre), (_, text)) in wanted.iter().zip(spread(&wanted, area.width)).zip(&labels) {
            drawing.path("grid", &format!("M{x:.1} {}v{GUTTER}", area.top + PLOT_HEIGHT));
            drawing.text([centre, drawing.height - 6.0], "middle", text);
        }
    }

    /// Labels as many alerts as fit in one row, the newest first.
    fn draw_alerts(&self, drawing: &mut Drawing, area: Area) {
        let (alerts, mut room) = (&self.checked.alerts, area.width);
        let cut_x = |alert: &Alert| self.x(area, alert.change.index as f64 - 0.5);
        let mut wanted = Vec::from_iter(alerts.iter().rev().map_while(|alert| {
            let [percent, at] = self.label(alert);
            let width = text_width(&percent).max(text_width(&shortened(&at)));
            room -= width;
            (room >= 0.0).then(|| (cut_x(alert), width))
        }));
        wanted.reverse();
        let (centres, unlabelled) = (spread(&wanted, area.width), alerts.len() - wanted.len());
        for (position, alert) in alerts.iter().enumerate() {
            let (x, [percent, at]) = (cut_x(alert), self.label(alert));
            let row = Row::of(self.checked, alert);
            let [_, kind, _, before, after, remarks] = row.cells();
            let class = if alert.is_regression { "regression" } else { "improvement" };
            let tooltip = format!("{percent} {kind} at {at}: {before} to {after}. {remarks}");
            drawing.group(&format!(r#"class="{class}""#), &tooltip, |drawing| {
                let mut cut = format!("M{x:.1} {}V{LABELS_HEIGHT}", area.top + PLOT_HEIGHT);
                if let Some(centre) = position.checked_sub(unlabelled).map(|label| centres[label]) {
                    cut += &format!("L{centre:.1} 33");
                    drawing.text([centre, 13.0], "middle", &percent);
                    drawing.text([centre, 28.0], "middle", &shortened(&at));
                }
                drawing.path("cut", &cut);
                self.draw_range(drawing, area, alert);
                self.draw_levels(drawing, area, position);
            });
        }
        if unlabelled > 0 {
            drawing.append_line(4.0, &format!("No room to label {}.", counted(unlabelled, "older alert")));
        }
    }

    /// Shades the points between which a change lies, unless its position is certain.
    fn draw_range(&self, drawing: &mut Drawing, area: Area, alert: &Alert) {
        let (first, last) = alert.change.range.clone().into_inner();
        if first < last {
            let [left, right] = [first - 1, last].map(|index| self.x(area, index as f64));
            drawing
                .path("range", &format!("M{left:.1} {}v{PLOT_HEIGHT}H{right:.1}v-{PLOT_HEIGHT}z", area.top));
        }
    }

    /// Returns an alert's change, and its likeliest revision.
    fn label(&self, alert: &Alert) -> [String; 2] {
        let (index, points) = (alert.change.index, &self.checked.series.points);
        let at = revision(&points[index]).or_else(|| date(&points[index]));
        [signed_percent(alert.change.shift.percent), at.unwrap_or_else(|| format!("point {index}"))]
    }

    /// Draws a line at each mode before and after an alert. Two alerts share the points between them.
    fn draw_levels(&self, drawing: &mut Drawing, area: Area, position: usize) {
        let alerts = &self.checked.alerts;
        let (index, shift) = (alerts[position].change.index, &alerts[position].change.shift);
        let halfway = |other: &Alert| other.change.index.midpoint(index);
        let start = alerts[..position].last().map_or(0, halfway).max(index.saturating_sub(LEVEL_POINTS));
        let end = alerts.get(position + 1).map_or(self.values.len(), halfway).min(index + LEVEL_POINTS);
        for (modes, range) in [(&shift.before, start..index), (&shift.after, index..end)] {
            let modes = Vec::from_iter(modes.iter().filter(|mode| mode.share > 0.0));
            let levels = Vec::from_iter(modes.iter().map(|mode| mode.value));
            let stretches = described_stretches(&self.values[range.clone()], &levels);
            let edge = |offset: usize| {
                self.x(area, ((range.start + offset) as f64 - 0.5).clamp(0.0, (self.values.len() - 1) as f64))
            };
            for mode in modes {
                let y = self.y(area, mode.value);
                let lines =
                    stretches.iter().map(|it| format!("M{:.1} {y:.1}H{:.1}", edge(it.start), edge(it.end)));
                let width = format!(r#"stroke-width="{:.1}""#, 0.5 + 2.0 * mode.share);
                drawing.group(&width, "", |drawing| drawing.path("level", &String::from_iter(lines)));
            }
        }
    }
}

fn date(point: &Point) -> Option<String> {
    point.time.map(|time| format!("{:.10}", time.to_string()))
}

/// Returns text that is at most as wide as [`LONGEST_REVISION`] ASCII characters. It keeps both ends, because hashes
/// differ at the start and versions at the end.
fn shortened(text: &str) -> String {
    let text = printable(text);
    let room = if text.is_ascii() { LONGEST_REVISION } else { LONGEST_REVISION * 5 / 8 };
    if text.width() <= room {
        return text.into_owned();
    }
    let start = keep_start(&text, room / 2 - 1);
    start.trim_end_matches('…').to_owned() + &keep_end(&text, room - start.width() + 1)
}
