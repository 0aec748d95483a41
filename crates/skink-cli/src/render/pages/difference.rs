//! The page of `skink diff`, and the tables that a cause has too.

use std::io::{self, Write};

use serde_json::json;
use skink_explain::difference::{Difference, Overlay};
use skink_profile::Profile;
use skink_view::{Script, Tables};

use super::html::Html;
use crate::render::Layout;
use crate::render::changes::DifferenceReport;

pub const MOST_FUNCTIONS: usize = 100;

pub fn diff(
    out: &mut dyn Write,
    title: &str,
    sides: [&[Profile]; 2],
    difference: &Difference,
    notes: &[String],
) -> io::Result<()> {
    let (layout, mut html) = (Layout::for_page(), Html::default());
    html.element("h1", title);
    let report = DifferenceReport::of_diff(difference, notes, MOST_FUNCTIONS, &layout);
    report.heading.iter().for_each(|paragraph| html.element("p", &paragraph.to_string()));
    report.warnings.iter().for_each(|note| html.element(r#"p class="faint""#, note));
    html.markup(r#"<div id="app"></div>"#);
    details(&mut html, &report);
    let Overlay { profile, directions } = Overlay::of(sides, difference);
    let tables = Tables::of(&profile, &|function| layout.definition(&profile, function));
    let total = difference.total_weight;
    let extras = json!({ "directions": directions, "noiseShare": total.noise / total.before.min(total.after).max(1.0) });
    html.write(out, "report", title, Some(&Script { entry: "difference", tables, extras }))
}

/// Adds the tables and the remarks below them.
pub fn details(html: &mut Html, report: &DifferenceReport) {
    for rows in [&report.categories, &report.functions].into_iter().filter(|rows| rows.len() > 1) {
        html.table(["number", "number faint", "number", "number", "name", "faint", "faint location"], rows);
    }
    if report.hidden_functions > 0 {
        html.element("p", &format!("... and {} more", report.hidden_functions));
    }
    report.remarks.iter().flatten().for_each(|paragraph| html.element("p", &paragraph.to_string()));
}
