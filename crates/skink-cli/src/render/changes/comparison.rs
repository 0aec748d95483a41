//! A comparison's verdict and its two distributions, as text.

use std::io::{self, Write};

use skink_compare::{Lab, Measured, ModesCause, Outcome};
use skink_profile::text::{counted, printable, shell_words};
use skink_stats::Mode;
use skink_stats::compare::Verdict;
use skink_stats::summary::{quantile, sorted};

use super::comparison_report::{Compared, Conclusion};
use super::difference;
use super::quantities::direction;
use super::words::{BARS, Meaning};
use crate::render::layout::Layout;

const BINS: usize = 36;

pub fn comparison(out: &mut impl Write, compared: &Compared, layout: &Layout) -> io::Result<()> {
    let Compared { names, metric, outcome, cause } = compared;
    sides(out, names, layout)?;
    verdict(out, outcome, *metric, layout)?;
    if outcome.comparison.verdict == Verdict::Inconclusive {
        writeln!(
            out,
            "{}",
            if metric.is_some() {
                "Allow more with --max-runs and --max-time."
            } else {
                "It takes more values to tell."
            }
        )?;
    }
    cause.iter().try_for_each(|cause| difference::cause(out, cause, layout))?;
    let has_modes = |modes: &[Mode]| modes.iter().all(|mode| mode.share > 0.0) && modes.len() > 1;
    let bimodal = [&outcome.shift.before, &outcome.shift.after].iter().rposition(|modes| has_modes(modes));
    match bimodal.filter(|_| metric.is_some_and(|metric| metric != "memory")) {
        Some(side) => writeln!(
            out,
            "\nTo see what makes the modes: skink compare --modes {}{}",
            if *metric == Some("allocated") { "--metric allocated " } else { "" },
            printable(&shell_words([&names[side]]))
        ),
        None => Ok(()),
    }
}

pub(super) fn sides(out: &mut impl Write, names: &[String; 2], layout: &Layout) -> io::Result<()> {
    for (label, name) in ["base", "new "].iter().zip(names) {
        writeln!(out, "{}", layout.fit(&format!("{label}  {}", printable(name))))?;
    }
    writeln!(out)
}

pub fn verdict(
    out: &mut impl Write,
    outcome: &Outcome,
    metric: Option<&str>,
    layout: &Layout,
) -> io::Result<()> {
    let Outcome { sides, question, shift, .. } = outcome;
    let meaning = Meaning { unit: sides[1].traits.unit.as_deref(), better: question.better };
    distributions(
        out,
        &[("base", &sides[0], &shift.before), ("new", &sides[1], &shift.after)],
        meaning,
        layout,
    )?;
    let Conclusion { headline, modes } = Conclusion::of(outcome, metric);
    writeln!(out, "\n{headline} {}.", direction(question.better))?;
    modes.iter().try_for_each(|modes| layout.paragraph(out, "", modes))
}

pub fn modes(
    out: &mut impl Write,
    command: &str,
    lab: &Lab,
    found: &ModesCause,
    layout: &Layout,
) -> io::Result<()> {
    let meaning =
        Meaning { unit: found.measured.traits.unit.as_deref(), better: lab.question(&found.measured).better };
    writeln!(out, "{}\n", layout.fit(&format!("Profiled runs of {}", printable(command))))?;
    distributions(out, &[("", &found.measured, &found.modes)], meaning, layout)?;
    writeln!(out)?;
    match (&found.cause, found.modes.len()) {
        (_, 1) => writeln!(out, "These runs have one mode."),
        (None, _) => writeln!(out, "No category of time is larger in the slow mode."),
        (Some(cause), _) => {
            writeln!(out, "Below, the fast mode is before, and the slow one after.")?;
            difference::known_cause(out, "What makes the slow mode: ", cause, layout)
        }
    }
}

/// Draws a histogram for each side, on one axis. Outliers beyond the axis are drawn at its ends.
fn distributions(
    out: &mut impl Write,
    sides: &[(&str, &Measured, &[Mode])],
    meaning: Meaning,
    layout: &Layout,
) -> io::Result<()> {
    let all = sorted(sides.iter().flat_map(|(_, side, _)| side.values.iter().copied()));
    let (low, high) = (quantile(&all, 0.01), quantile(&all, 0.98));
    for (label, side, modes) in sides {
        let mut bins = [0usize; BINS];
        side.values.iter().for_each(|value| {
            bins[(((value - low) / (high - low) * BINS as f64) as usize).min(BINS - 1)] += 1
        });
        let tallest = bins.into_iter().max().unwrap_or(1);
        let bars = String::from_iter(
            bins.map(|count| if count == 0 { ' ' } else { BARS[(count * BARS.len() - 1) / tallest] }),
        );
        let typical = match modes.iter().filter(|mode| mode.share > 0.0).count() {
            ..=1 => {
                format!("median {}", meaning.quantity(quantile(&sorted(side.values.iter().copied()), 0.5)))
            }
            _ => meaning.modes(modes),
        };
        layout.paragraph(
            out,
            &format!("{label:4} |{bars}| "),
            &format!("{}, {typical}", counted(side.values.len(), "run")),
        )?;
    }
    let [low, high] = [low, high].map(|end| printable(&meaning.quantity(end)).into_owned());
    writeln!(out, "      {low:<half$}{high:>half$}", half = BINS / 2)
}
