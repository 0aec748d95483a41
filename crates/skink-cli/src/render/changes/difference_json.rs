//! `diff --json`, and the cause in other commands' JSON. Programs depend on these names: add to them, but never change one.

use std::io::{self, Write};

use serde_json::{Value, json};
use skink_compare::{Cause, GrownLines};
use skink_explain::difference::{
    Change, Definition, Difference, FunctionChange, LineChange, NewDeopt, in_words,
};
use skink_profile::Unit;

use super::difference_report::DifferenceReport;
use super::words::write_json;
use crate::measure;
use crate::render::json_values::{Amount, joined};

pub fn diff_json(out: &mut impl Write, report: &DifferenceReport) -> io::Result<()> {
    let difference = report.difference;
    let about = json!({
        "measure": measure::key(&difference.measure),
        "unit": measure::unit_key(difference.measure.unit()),
        "cause": report.cause.map(|category| summary(difference, category, true)),
        "grown_line": difference.grown_line.as_ref().map(line),
        "warnings": report.warnings,
    });
    write_json(out, &joined(details(difference, |_| true), about))
}

pub fn cause_json(Cause { category, is_clear, difference, lines, .. }: &Cause) -> Value {
    let found = lines.as_ref().and_then(|lines| lines.as_ref().ok());
    let GrownLines { allocating, promoting } = found.cloned().unwrap_or_default();
    let about = json!({
        "unit": measure::unit_key(difference.measure.unit()),
        "allocating_line": allocating.as_ref().map(line),
        "promoting_line": promoting.as_ref().map(line),
        "line_error": lines.as_ref().and_then(|lines| lines.as_ref().err()).map(|error| format!("{error:#}")),
    });
    let parts = [summary(difference, category, *is_clear), details(difference, |it| it.weight.is_clear())];
    parts.into_iter().fold(about, joined)
}

fn line(LineChange { function, line, earlier_line, text, weight }: &LineChange) -> Value {
    let place = json!({
        "function": function.name, "file": function.file, "line": line, "before_line": earlier_line, "source": text,
    });
    joined(place, amounts(weight, Unit::Bytes))
}

fn summary(difference: &Difference, category: &str, is_clear: bool) -> Value {
    let culprit = difference.culprit(category).map(|function| definition(function.definition()));
    json!({ "category": category, "description": in_words(category), "clear": is_clear, "function": culprit })
}

fn details(difference: &Difference, is_wanted: impl Fn(&FunctionChange) -> bool) -> Value {
    let unit = difference.measure.unit();
    let category = |(name, change): &(String, Change)| joined(json!({ "name": name }), amounts(change, unit));
    let function = |function: &FunctionChange| {
        let [before, after] = function.definitions.each_ref().map(|side| side.as_ref().map(definition));
        let sides = json!({
            "before": before, "after": after, "category": function.category,
            "before_tier": function.tiers[0], "after_tier": function.tiers[1],
            "before_calls": function.calls[0], "after_calls": function.calls[1],
        });
        joined(joined(definition(function.definition()), amounts(&function.weight, unit)), sides)
    };
    let deopt = |NewDeopt { function, reason, meaning, count }: &NewDeopt| json!({ "function": definition(function), "reason": reason, "meaning": meaning, "before": count.before, "after": count.after });
    let collections = difference.collections;
    json!({
        "runs": { "before": difference.runs[0], "after": difference.runs[1] },
        "total": amounts(&difference.total_weight, unit),
        "in_proportion": difference.is_in_proportion(),
        "categories": Value::from_iter(difference.categories.iter().map(category)),
        "functions": Value::from_iter(difference.functions.iter().filter(|function| is_wanted(function)).map(function)),
        "collections": { "before": collections.before, "after": collections.after, "clear": collections.is_clear() },
        "new_deopts": Value::from_iter(difference.new_deopts.iter().map(deopt)),
    })
}

fn amounts(change: &Change, unit: Unit) -> Value {
    let weights = [
        ("before_", change.before),
        ("after_", change.after),
        ("change_", change.growth()),
        ("noise_", change.noise),
    ];
    let fields = weights.map(|(prefix, weight)| json!(Amount::of_mean(prefix, weight, unit)));
    fields.into_iter().fold(json!({ "clear": change.is_clear() }), joined)
}

fn definition(Definition { name, file, line, column, library, .. }: &Definition) -> Value {
    json!({ "name": name, "file": file, "line": line, "column": column, "library": library })
}
