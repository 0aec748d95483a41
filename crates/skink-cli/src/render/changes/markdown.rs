//! A history's alerts for a pull request.

use std::io::{self, Write};

use skink_profile::text::printable;

use super::alerts_report::AlertsReport;

/// Writes the newest alerts first, and leaves out the revisions that have no new alert by `--since`.
pub fn alerts_markdown(out: &mut impl Write, report: &AlertsReport) -> io::Result<()> {
    writeln!(out, "## Performance alerts\n\n{}", escaped(&report.conclusion))?;
    for group in report.groups.iter().rev().filter(|group| group.rows.iter().any(|row| row.alert.is_new)) {
        writeln!(out, "\n### {}\n", escaped(&group.heading))?;
        writeln!(out, "| Benchmark | Change | | Before | After | Notes |\n|---|--:|---|--:|--:|---|")?;
        for row in &group.rows {
            let [percent, kind, name, before, after, remarks] = row.cells().map(|cell| escaped(&cell));
            let emphasis = if row.alert.is_regression { "**" } else { "" };
            writeln!(
                out,
                "| {name} | {percent} | {emphasis}{kind}{emphasis} | {before} | {after} | {remarks} |"
            )?;
        }
    }
    report.footnotes().try_for_each(|note| writeln!(out, "\n{}", escaped(note)))
}

/// GitHub makes links and mentions of text even after escapes are undone, so a word joiner breaks those up.
pub(super) fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for character in printable(text).chars() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '@' => escaped.push_str("@&#8288;"),
            '#' => escaped.push_str("\\#&#8288;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '!' => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
    }
    escaped.replace("://", ":&#8288;//").replace("www.", "www&#8288;.")
}
