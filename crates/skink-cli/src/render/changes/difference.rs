//! A [`DifferenceReport`] as text.

use std::io::{self, Write};

use skink_compare::Cause;

use super::difference_report::{DifferenceReport, Paragraph};
use super::words::columns;
use crate::render::layout::{Layout, warnings};

const CAUSE_FUNCTIONS: usize = 6;

pub fn diff(out: &mut impl Write, report: &DifferenceReport, layout: &Layout) -> io::Result<()> {
    paragraphs(out, &report.heading, layout)?;
    let mut rows = report.categories.clone();
    if report.functions.len() > 1 {
        rows.push(Default::default());
        rows.extend_from_slice(&report.functions);
    }
    writeln!(out)?;
    columns(&rows, 4, layout).iter().try_for_each(|line| writeln!(out, "{line}"))?;
    if report.hidden_functions > 0 {
        writeln!(out, "  ... and {} more", report.hidden_functions)?;
    }
    for group in &report.remarks {
        writeln!(out)?;
        paragraphs(out, group, layout)?;
    }
    warnings(out, report.warnings)
}

pub fn cause(out: &mut impl Write, cause: &anyhow::Result<Cause>, layout: &Layout) -> io::Result<()> {
    writeln!(out)?;
    match cause {
        Ok(cause) => known_cause(out, "Cause: ", cause, layout),
        Err(error) => layout.paragraph(out, "The cause is not known: ", &format!("{error:#}")),
    }
}

pub fn known_cause(
    out: &mut impl Write,
    label: &'static str,
    cause: &Cause,
    layout: &Layout,
) -> io::Result<()> {
    diff(out, &DifferenceReport::of_cause(label, cause, CAUSE_FUNCTIONS, layout), layout)
}

fn paragraphs(out: &mut impl Write, paragraphs: &[Paragraph], layout: &Layout) -> io::Result<()> {
    paragraphs.iter().try_for_each(|Paragraph { label, text }| layout.paragraph(out, label, text))
}
