//! The page of `skink alerts`.

use std::io::{self, Write};

use super::html::Html;
use crate::render::changes::{AlertsReport, Row, chart};

/// The newest alerts come first, and then the histories.
pub fn alerts(out: &mut dyn Write, report: &AlertsReport) -> io::Result<()> {
    let (title, mut html) = (&report.conclusion, Html::default());
    html.element("h1", title);
    report.footnotes().for_each(|note| html.element(r#"p class="faint""#, note));
    for group in report.groups.iter().rev() {
        html.element("h2", &group.heading);
        let titles = ["Change", "", "Benchmark", "Before", "After", "Notes"].map(str::to_owned);
        let rows = Vec::from_iter([titles].into_iter().chain(group.rows.iter().map(Row::cells)));
        html.table(["number", "number", "", "number", "number", "faint notes"], &rows);
    }
    let mut picture = Vec::new();
    chart(&mut picture, report.series)?;
    html.markup(&String::from_utf8_lossy(&picture));
    html.write(out, "report", title, None)
}
