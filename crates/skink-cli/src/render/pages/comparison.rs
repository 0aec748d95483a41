//! The page of `skink compare`.

use std::io::{self, Write};

use skink_compare::{Cause, Lab, Measured, ModesCause};
use skink_profile::text::counted;
use skink_stats::Mode;
use skink_stats::compare::Verdict;

use super::difference::{MOST_FUNCTIONS, details};
use super::html::Html;
use crate::render::Layout;
use crate::render::changes::words::Meaning;
use crate::render::changes::{Compared, Conclusion, DifferenceReport};
use crate::render::plot::{Axis, Histogram, Scale};

/// The share of a side's runs at each end that may lie beyond the scale.
const TRIM: f64 = 0.1;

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
        ("base", format!("Base: {}", names[0]), &outcome.sides[0], &outcome.shift.before[..]),
        ("new", format!("New: {}", names[1]), &outcome.sides[1], &outcome.shift.after),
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
    distributions(&mut html, &[("new", command.to_owned(), &found.measured, &found.modes)], meaning);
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

/// Draws a histogram for each side, all on one scale. A side is a CSS class, a title, its values and its modes.
fn distributions(html: &mut Html, sides: &[(&str, String, &Measured, &[Mode])], meaning: Meaning) {
    let groups = Vec::from_iter(sides.iter().map(|(_, _, measured, _)| &measured.values[..]));
    let modes = sides.iter().flat_map(|(.., modes)| *modes).filter(|mode| mode.share > 0.0);
    let (scale, axis) = (Scale::of(&groups, TRIM, modes.map(|mode| mode.value)), Axis::of(meaning));
    for (class, title, Measured { values, .. }, modes) in sides {
        let mut caption = vec![format!("{}.", counted(values.len(), "run")), axis.caption.clone()];
        caption.extend(scale.beyond(values, "run", axis.labels));
        let histogram = Histogram { class, values, modes, scale, meaning: axis.labels };
        html.chart(title, &caption, |width| histogram.draw(width));
    }
}
