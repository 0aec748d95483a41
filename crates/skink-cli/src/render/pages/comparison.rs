//! The page of `skink compare`.

use std::io::{self, Write};

use skink_compare::{Cause, Lab, Measured, ModesCause};
use skink_profile::text::counted;
use skink_stats::Mode;
use skink_stats::compare::Verdict;
use skink_stats::summary::sorted;
use skink_view::escaped;

use super::difference::{MOST_FUNCTIONS, details};
use super::html::Html;
use crate::render::Layout;
use crate::render::changes::words::Meaning;
use crate::render::changes::{Compared, Conclusion, DifferenceReport};

const WIDTH: f64 = 1000.0;
const MARGIN: f64 = 50.0;
const PANEL: f64 = 140.0;
const TALLEST: f64 = 76.0;
const BINS: usize = 75;
const TICKS: usize = 6;

pub fn comparison(out: &mut dyn Write, compared: &Compared) -> io::Result<()> {
    let (Compared { names, metric, outcome, cause }, layout, mut html) =
        (compared, Layout::for_page(), Html::default());
    let Conclusion { headline, modes } = Conclusion::of(outcome, *metric);
    let class = match outcome.comparison.verdict {
        Verdict::Regression => "regression",
        Verdict::Improvement => "improvement",
        Verdict::NoChange | Verdict::Inconclusive => "",
    };
    html.element(&format!(r#"h1 class="{class}""#), &headline);
    if let Some(modes) = &modes {
        html.element("p", modes);
    }
    let sides = [
        ("base", &*names[0], &outcome.sides[0], &outcome.shift.before[..]),
        ("new", &names[1], &outcome.sides[1], &outcome.shift.after),
    ];
    distributions(
        &mut html,
        &sides,
        Meaning { unit: outcome.sides[1].traits.unit.as_deref(), better: outcome.question.better },
    );
    match cause {
        Some(Ok(cause)) => add_cause(&mut html, "Cause: ", cause, &layout),
        Some(Err(error)) => html.element("p", &format!("The cause is not known: {error:#}")),
        None => {}
    }
    html.write(out, "report", &headline, None)
}

pub fn modes(out: &mut dyn Write, command: &str, lab: &Lab, found: &ModesCause) -> io::Result<()> {
    let (title, mut html) =
        (format!("Profiled runs with {}", counted(found.modes.len(), "mode")), Html::default());
    html.element("h1", &title);
    let meaning =
        Meaning { unit: found.measured.traits.unit.as_deref(), better: lab.question(&found.measured).better };
    distributions(&mut html, &[("new", command, &found.measured, &found.modes)], meaning);
    if let Some(cause) = &found.cause {
        html.element("p", "Below, the fast mode is before, and the slow one after.");
        add_cause(&mut html, "What makes the slow mode: ", cause, &Layout::for_page());
    }
    html.write(out, "report", &title, None)
}

fn add_cause(html: &mut Html, label: &'static str, cause: &Cause, layout: &Layout) {
    let report = DifferenceReport::of_cause(label, cause, MOST_FUNCTIONS, layout);
    for (index, paragraph) in report.heading.iter().enumerate() {
        html.element(if index == 0 { "h2" } else { "p" }, &paragraph.to_string());
    }
    details(html, &report);
}

/// Draws a histogram for each side, with a tick below it for every run. All share one axis.
/// A side is a CSS class, a name, its values and its modes.
fn distributions(html: &mut Html, sides: &[(&str, &str, &Measured, &[Mode])], meaning: Meaning) {
    let all = sorted(sides.iter().flat_map(|side| side.2.values.iter().copied()));
    let (least, most) = (all[0], all[all.len() - 1]);
    let room = (0.03 * (most - least)).max(0.005 * most.abs()).max(f64::MIN_POSITIVE);
    let share = |value: f64| (value - least + room) / (most - least + 2.0 * room);
    let x = |share: f64| MARGIN + (WIDTH - 2.0 * MARGIN) * share;
    let bottom = PANEL * sides.len() as f64;
    html.markup(&format!(
        r#"<svg class="distributions" role="img" aria-label="Distributions" viewBox="0 0 {WIDTH} {}">"#,
        bottom + 24.0
    ));
    for share in (0..=TICKS).map(|tick| tick as f64 / TICKS as f64) {
        html.markup(&format!(r#"<path class="axis" d="M{:.0} {bottom}v6"/>"#, x(share)));
        let value = least - room + share * (most - least + 2.0 * room);
        html.element(
            &format!(r#"text x="{:.0}" y="{}" text-anchor="middle""#, x(share), bottom + 20.0),
            &meaning.quantity(value),
        );
    }
    for (&(class, name, measured, modes), panel) in sides.iter().zip(1..) {
        let floor = PANEL * f64::from(panel) - 14.0;
        let heading = format!("{name} ({})", counted(measured.values.len(), "run"));
        html.element(
            &format!(r#"text x="{MARGIN}" y="{}" font-weight="bold""#, floor - TALLEST - 30.0),
            &heading,
        );
        let mut bins = [0.0; BINS];
        measured
            .values
            .iter()
            .for_each(|&value| bins[((share(value) * BINS as f64) as usize).min(BINS - 1)] += 1.0);
        let (tallest, width) =
            (bins.into_iter().fold(0.0, f64::max), (WIDTH - 2.0 * MARGIN) / BINS as f64 - 2.0);
        let bars = bins.iter().zip(0..).filter(|(count, _)| **count > 0.0).map(|(count, bin)| {
            format!(
                "M{:.1} {floor}v{:.1}h{width:.1}V{floor}z",
                x(f64::from(bin) / BINS as f64) + 1.0,
                -TALLEST * count / tallest
            )
        });
        let runs = measured.values.iter().map(|&value| format!("M{:.1} {}v7", x(share(value)), floor + 4.0));
        html.markup(&format!(r#"<path class="axis" d="M{MARGIN} {floor}H{}"/>"#, WIDTH - MARGIN));
        html.markup(&format!(r#"<path class="{class}" d="{}"/>"#, String::from_iter(bars.chain(runs))));
        for mode in modes.iter().filter(|mode| mode.share > 0.0) {
            let label = if mode.share < 1.0 { meaning.modes(&[*mode]) } else { meaning.quantity(mode.value) };
            let (x, top, label) = (x(share(mode.value)), floor - TALLEST - 6.0, escaped(&label));
            html.markup(&format!(r#"<path class="mode" d="M{x:.1} {floor}V{top}"/><text x="{x:.1}" y="{}" text-anchor="middle">{label}</text>"#, top - 4.0));
        }
    }
    html.markup("</svg>");
}
