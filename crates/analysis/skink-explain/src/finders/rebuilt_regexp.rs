//! Regular expressions that are built from strings again and again.

use crate::calls::{Call, by_function, time_us};
use crate::finding::{Finding, Kind};
use crate::work::Work;

const NOTABLE_PERCENT: u64 = 5;
const BUILDING: [&str; 2] = ["Builtins_RegExpConstructor", "Runtime_RegExpInitializeAndCompile"];
/// V8 parses a pattern that it has not seen lately as it is built, and compiles it at its first match.
const PARSING: &str = "RegExpParser";
const COMPILING: &str = "RegExpImpl::Compile";
/// These methods make a copy of their expression, which their caller cannot avoid.
const COPYING: [&str; 2] = ["MatchAll", "Split"];

pub fn find(work: &Work) -> Vec<Finding> {
    let mut calls = work.calls_of(&[BUILDING[0], BUILDING[1], COMPILING]);
    calls.retain(|call| !work.passes_through(call, &COPYING) || work.passes_through(call, &[COMPILING]));
    let (building, compiling): (Vec<Call>, Vec<Call>) =
        calls.into_iter().partition(|call| work.passes_through(call, &BUILDING));
    let finding = |own: Vec<Call>| {
        let at = work.hottest_line_of(&own)?;
        // A helper may build the expressions that its caller runs.
        let callers = work.callers_of(&own);
        let is_related = |call: &&Call| {
            call.frame.function == at.function
                || callers.iter().any(|(it, _)| it.function == call.frame.function)
        };
        let all = Vec::from_iter(own.iter().chain(compiling.iter().filter(is_related)).copied());
        if !work.is_notable(time_us(&all), NOTABLE_PERCENT) || !work.is_repeated(&own, |_| Some(())) {
            return None;
        }
        let anew = all.iter().filter(|call| work.passes_through(call, &[PARSING, COMPILING]));
        let (explanation, fix) = if 4 * anew.map(|call| call.spent.us).sum::<u64>() >= time_us(&all) {
            (
                "The patterns keep changing, so V8 parses and compiles each one, which takes far longer than a match.",
                "Use one fixed pattern that captures the part which varies, and compare that as a string. If the patterns recur, keep their expressions in a Map.",
            )
        } else {
            (
                "The same patterns recur, and each time V8 makes a new object and looks up the pattern's code.",
                "Build each expression once, outside the loop, and reuse it.",
            )
        };
        let title = format!("{} builds regular expressions again and again", work.name(at.function));
        let related = work.called_by(&callers);
        Some(Finding {
            related,
            ..Finding::new(Kind::RebuiltRegExp, title, at, time_us(&all), explanation, fix)
        })
    };
    by_function(building).filter_map(finding).collect()
}
