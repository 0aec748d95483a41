//! `Intl` objects that are built again and again, by name or inside a method such as `toLocaleDateString`.

use crate::calls::{Call, by_function, time_us};
use crate::finding::{Finding, Kind};
use crate::work::Work;

const NOTABLE_PERCENT: u64 = 5;
const CLASSES: [&str; 8] = [
    "DateTimeFormat",
    "NumberFormat",
    "Collator",
    "PluralRules",
    "RelativeTimeFormat",
    "ListFormat",
    "DisplayNames",
    "Segmenter",
];
/// Each row has a part of a builtin's name, and the method that it implements.
const METHODS: [(&str, &str); 4] = [
    ("ToLocaleDateString", "toLocaleDateString"),
    ("ToLocaleTimeString", "toLocaleTimeString"),
    ("ToLocaleString", "toLocaleString"),
    ("LocaleCompare", "localeCompare"),
];
/// The list of locales is loaded once for each process.
const ONCE: &str = "CallOnce";
/// ICU finishes a number's formatter at its first use, which shows as these.
const FINISHING: [&str; 2] = ["NumberFormatterImpl::formatStatic", "macrosToMicroGenerator"];

/// Returns the class whose objects this function of V8's builds.
fn built_class(name: &str) -> Option<&'static str> {
    let (class, method) = name.strip_prefix("v8::internal::JS")?.split_once("::")?;
    CLASSES.into_iter().find(|&known| known == class && matches!(method, "New" | "CreateDateTimeFormat"))
}

pub fn find(work: &Work) -> Vec<Finding> {
    let mut building = work.calls(|function| built_class(&function.name).is_some());
    building.retain(|call| !work.passes_through(call, &[ONCE]));
    let finishing = if building.is_empty() { Vec::new() } else { work.calls_of(&FINISHING) };
    by_function(building).filter_map(|calls| finding(work, &calls, &finishing)).collect()
}

fn finding(work: &Work, calls: &[Call], finishing: &[Call]) -> Option<Finding> {
    let at = work.hottest_line_of(calls)?;
    let finishing = finishing.iter().filter(|call| call.frame.function == at.function);
    let us = time_us(calls) + finishing.map(|call| call.spent.us).sum::<u64>();
    // The first object takes many milliseconds, since it loads its locale's data. It too enters each phase only once.
    let phase = |call: &Call| {
        let steps = work.below(call.entry, call.spent.stack).map(|stack| &*work.function_at(stack).name);
        steps.filter(|name| built_class(name).is_none()).last()
    };
    if !work.is_notable(us, NOTABLE_PERCENT) || !work.is_repeated(calls, phase) {
        return None;
    }
    let class = built_class(work.main_entry(calls))?;
    let hottest = calls.iter().max_by_key(|call| call.spent.us)?;
    let (explanation, fix) = match METHODS.iter().find(|(part, _)| work.passes_through(hottest, &[part])) {
        Some((_, method)) => (
            format!(
                "With options, or with a locale that changes, each call of `{method}` builds an Intl.{class}, which takes far longer than using it."
            ),
            if class == "Collator" {
                "Build one Intl.Collator with this locale and these options, and call its `compare`."
            } else {
                "Build one such formatter for each locale and set of options, keep it, and call its `format`."
            },
        ),
        None => (
            format!("Building an Intl.{class} takes far longer than using it."),
            "Build one for each locale and set of options, outside the hot code, and reuse it.",
        ),
    };
    let title = format!("{} builds an Intl.{class} again and again", work.name(at.function));
    Some(Finding::new(Kind::RebuiltFormatter, title, at, us, explanation, fix))
}
