//! `diff --json`, and the cause in other commands' JSON. Programs depend on these names: add to them, but never change one.

use std::io::{self, Write};

use serde_json::{Value, json};
use skink_compare::Cause;
use skink_explain::difference::{Change, Definition, Difference, FunctionChange, NewDeopt, in_words};

use super::words::write_json;

pub fn diff_json(out: &mut impl Write, difference: &Difference, notes: &[String]) -> io::Result<()> {
    let grown = difference.cause().filter(|(_, change)| change.is_clear());
    let cause = grown.map(|(category, _)| summary(difference, category, true));
    write_json(out, &joined(details(difference, |_| true), json!({ "cause": cause, "warnings": notes })))
}

pub fn cause_json(Cause { category, is_clear, difference }: &Cause) -> Value {
    joined(summary(difference, category, *is_clear), details(difference, |function| function.us.is_clear()))
}

pub fn joined(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

fn summary(difference: &Difference, category: &str, is_clear: bool) -> Value {
    let culprit = difference.culprit(category).map(|function| definition(function.definition()));
    json!({ "category": category, "description": in_words(category), "clear": is_clear, "function": culprit })
}

fn details(difference: &Difference, is_wanted: impl Fn(&FunctionChange) -> bool) -> Value {
    let category = |(name, change): &(String, Change)| joined(json!({ "name": name }), time(change));
    let function = |function: &FunctionChange| {
        let [before, after] = function.definitions.each_ref().map(|side| side.as_ref().map(definition));
        let sides = json!({
            "before": before, "after": after, "category": function.category,
            "before_tier": function.tiers[0], "after_tier": function.tiers[1],
            "before_calls": function.calls[0], "after_calls": function.calls[1],
        });
        joined(joined(definition(function.definition()), time(&function.us)), sides)
    };
    let deopt = |NewDeopt { function, reason, meaning, count }: &NewDeopt| json!({ "function": definition(function), "reason": reason, "meaning": meaning, "before": count.before, "after": count.after });
    let collections = difference.collections;
    json!({
        "runs": { "before": difference.runs[0], "after": difference.runs[1] },
        "total": time(&difference.total_weight),
        "in_proportion": difference.is_in_proportion(),
        "categories": Value::from_iter(difference.categories.iter().map(category)),
        "functions": Value::from_iter(difference.functions.iter().filter(|function| is_wanted(function)).map(function)),
        "collections": { "before": collections.before, "after": collections.after, "clear": collections.is_clear() },
        "new_deopts": Value::from_iter(difference.new_deopts.iter().map(deopt)),
    })
}

fn time(change: &Change) -> Value {
    let [before, after, growth, noise] =
        [change.before, change.after, change.growth(), change.noise].map(|us| us.round() / 1000.0);
    json!({ "before_ms": before, "after_ms": after, "change_ms": growth, "noise_ms": noise, "clear": change.is_clear() })
}

fn definition(Definition { name, file, line, column, library, .. }: &Definition) -> Value {
    json!({ "name": name, "file": file, "line": line, "column": column, "library": library })
}
