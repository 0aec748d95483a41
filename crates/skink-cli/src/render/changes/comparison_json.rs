//! `compare --json`. Programs depend on these names: add to them, but never change one.

use std::io::{self, Write};

use serde_json::{Value, json};
use skink_compare::{Cause, Lab, ModesCause, Outcome};
use skink_stats::compare::{ERROR_RATE, Interval, Measure, Verdict};
use skink_stats::summary::median;
use skink_stats::{Better, Mode, ShiftKind};

use super::comparison_report::Compared;
use super::difference_json::cause_json;
use super::words::write_json;
use crate::render::json_values::joined;

pub fn comparison_json(out: &mut impl Write, compared: &Compared) -> io::Result<()> {
    let names = compared.names.each_ref().map(String::as_str);
    write_json(out, &outcome_json(&compared.outcome, names, compared.metric, compared.cause.as_ref()))
}

pub fn modes_json(out: &mut impl Write, command: &str, lab: &Lab, found: &ModesCause) -> io::Result<()> {
    let about = json!({ "metric": lab.metric.name(), "unit": found.measured.traits.unit, "cause": found.cause.as_ref().map(cause_json) });
    write_json(out, &joined(side(command, &found.measured.values, &found.modes), about))
}

pub fn outcome_json(
    outcome: &Outcome,
    names: [&str; 2],
    metric: Option<&str>,
    cause: Option<&anyhow::Result<Cause>>,
) -> Value {
    let Outcome { sides, question, comparison, shift } = outcome;
    let interval = |it: Interval| json!({ "percent": it.estimate, "low": it.low, "high": it.high });
    json!({
        "verdict": verdict_name(comparison.verdict),
        "change": interval(comparison.interval()),
        "measure": if comparison.measure == Measure::Mean { "mean" } else { "median" },
        "mean": interval(comparison.mean),
        "median": interval(comparison.median),
        "confidence": 1.0 - ERROR_RATE,
        "threshold": question.threshold_percent,
        "metric": metric,
        "unit": sides[1].traits.unit,
        "better": better_name(question.better),
        "shift": shift_name(shift.kind),
        "base": side(names[0], &sides[0].values, &shift.before),
        "new": side(names[1], &sides[1].values, &shift.after),
        "cause": cause.and_then(|cause| cause.as_ref().ok()).map(cause_json),
        "cause_error": cause.and_then(|cause| cause.as_ref().err()).map(|error| format!("{error:#}")),
    })
}

fn side(name: &str, values: &[f64], modes: &[Mode]) -> Value {
    json!({ "name": name, "runs": values.len(), "median": median(values.iter().copied()), "modes": mode_list(modes), "values": values })
}

pub fn mode_list(modes: &[Mode]) -> Value {
    modes.iter().map(|mode| json!({ "value": mode.value, "share": mode.share })).collect()
}

pub fn verdict_name(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Regression => "regression",
        Verdict::Improvement => "improvement",
        Verdict::NoChange => "no-change",
        Verdict::Inconclusive => "inconclusive",
    }
}

pub fn better_name(better: Better) -> &'static str {
    if better == Better::Lower { "lower" } else { "higher" }
}

pub fn shift_name(kind: ShiftKind) -> &'static str {
    match kind {
        ShiftKind::None => "none",
        ShiftKind::Moved => "moved",
        ShiftKind::SomeModesMoved => "some-modes-moved",
        ShiftKind::Mix => "mix",
        ShiftKind::MovedAndMix => "moved-and-mix",
        ShiftKind::Reshaped => "reshaped",
    }
}
