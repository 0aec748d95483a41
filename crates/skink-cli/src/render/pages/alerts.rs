//! The page of `skink alerts`.

use std::io::{self, Write};

use super::html::{Html, Link};
use crate::render::changes::{AlertsReport, Row, charted};
use crate::render::plot::History;

/// More charts than this would make the page slow to open.
const MOST_CHARTS_WITH_ALERTS: usize = 500;
const NAME_COLUMN: usize = 2;

/// The newest alerts come first, and then the histories. Each alert links to its history.
pub fn alerts(out: &mut dyn Write, report: &AlertsReport) -> io::Result<()> {
    let (title, mut html) = (&report.conclusion, Html::default());
    let (shown, left_out) = charted(report.series, MOST_CHARTS_WITH_ALERTS);
    html.element("h1", title);
    report.footnotes().for_each(|note| html.element(r#"p class="faint""#, note));
    for group in report.groups.iter().rev() {
        html.element("h2", &group.heading);
        let titles = ["Change", "", "Benchmark", "Before", "After", "Notes"].map(str::to_owned);
        let rows = Vec::from_iter([titles].into_iter().chain(group.rows.iter().map(Row::cells)));
        let link = |row: usize| {
            let chart = shown.iter().position(|&series| std::ptr::eq(series, group.rows[row].series))?;
            Some(Link { column: NAME_COLUMN, id: format!("history-{chart}") })
        };
        html.linked_table(["number", "word", "name", "number", "number", "faint notes"], &rows, link);
    }
    for (position, series) in shown.into_iter().enumerate() {
        let (history, name) = (History::of(series), &series.series.name);
        html.markup(&format!(r#"<section id="history-{position}">"#));
        html.chart(name, &history.caption(), |width| history.draw(width));
        html.markup("</section>");
    }
    left_out.iter().for_each(|sentence| html.element("p", sentence));
    html.write(out, "report", title, None)
}
