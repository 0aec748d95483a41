//! Objects that are copied by writing them as JSON and parsing that.

use crate::calls::{Call, by_function, by_line, time_us};
use crate::finding::{Finding, Kind};
use crate::source::excerpt;
use crate::work::Work;

const NOTABLE_PERCENT: u64 = 5;
const PARSE: &str = "Builtin_JsonParse";
const STRINGIFY: &str = "Builtin_JsonStringify";

pub fn find(work: &Work) -> Vec<Finding> {
    by_function(work.calls_of(&[PARSE, STRINGIFY])).filter_map(|calls| finding(work, calls)).collect()
}

fn finding(work: &Work, calls: Vec<Call>) -> Option<Finding> {
    let is_parsing = |call: &Call| work.function_at(call.entry).name.contains(PARSE);
    if !work.is_notable(time_us(&calls), NOTABLE_PERCENT) {
        return None;
    }
    let (parsing, mut calls): (Vec<Call>, Vec<Call>) = calls.into_iter().partition(is_parsing);
    // A handler that parses a request and writes a reply has the same samples, so only the source can tell.
    let round_trips = by_line(parsing)
        .filter(|&(at, _)| excerpt(work.profile, at).is_some_and(|excerpt| excerpt.parses_what_it_wrote()));
    let (at, parsing) = round_trips.max_by_key(|(_, calls)| time_us(calls)).filter(|_| !calls.is_empty())?;
    calls.retain(|call| call.frame.line.zip(at.line).is_some_and(|(own, line)| own.abs_diff(line) <= 5));
    calls.extend(parsing);
    if !work.is_notable(time_us(&calls), NOTABLE_PERCENT)
        || !work.is_repeated(&calls, |it| Some(is_parsing(it)))
    {
        return None;
    }
    let title = format!("{} copies objects through JSON", work.name(at.function));
    let explanation = "Each copy writes the whole object as text, and parses all of that again.";
    let fix = "Copy only the parts that will change, with a literal or a spread, and share the rest. `structuredClone` is about as slow as JSON.";
    let related = work.called_by(&work.callers_of(&calls));
    Some(Finding { related, ..Finding::new(Kind::JsonClone, title, at, time_us(&calls), explanation, fix) })
}
