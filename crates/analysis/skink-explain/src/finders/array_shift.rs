//! Elements that are removed or added at the front of a long array, which moves all the others.

use skink_profile::decisions::SourceLocation;

use crate::calls::{Call, by_line, time_us};
use crate::finding::{Finding, Kind};
use crate::source::excerpt;
use crate::work::Work;

const NOTABLE_PERCENT: u64 = 5;
const BUILTINS: [&str; 7] = [
    "ArrayShift",
    "ArrayPrototypeShift",
    "ArrayUnshift",
    "ArrayPrototypeUnshift",
    "ArrayPrototypeSplice",
    "ArrayPrototypeSlice",
    "ExtractFastJSArray",
];
const BY_INDEX: &str =
    "Leave the array as it is, and keep the index of its first element that is still waiting.";
const AT_THE_END: &str = "Add with `push`, and reverse the array once or read it from its end.";

pub fn find(work: &Work) -> Vec<Finding> {
    by_line(work.calls_of(&BUILTINS)).filter_map(|(at, calls)| finding(work, at, &calls)).collect()
}

fn finding(work: &Work, at: SourceLocation, calls: &[Call]) -> Option<Finding> {
    let us = Some(time_us(calls)).filter(|&us| work.is_notable(us, NOTABLE_PERCENT))?;
    let source = excerpt(work.profile, at);
    let has = |tokens: &[&str]| source.as_ref().is_some_and(|source| source.has(tokens));
    let recurses = calls.iter().any(|call| {
        work.profile
            .frames_of(call.spent.stack)
            .filter(|frame| frame.function == at.function)
            .nth(1)
            .is_some()
    });
    let is_queue = recurses || source.as_ref().is_some_and(|source| source.replaces_itself());
    let (explanation, fix) = match work.main_entry(calls) {
        name if name.contains("Shift") && work.is_bulk_work(calls) => (
            "This array is too long for V8 to drop its first element in place, so each `shift` moves all the others.",
            BY_INDEX,
        ),
        name if name.contains("Unshift") && work.is_bulk_work(calls) => {
            ("Each `unshift` moves all the elements of this long array.", AT_THE_END)
        }
        name if name.contains("Splice") && has(&["splice", "(", "0", ","]) && work.are_long(at, calls) => (
            "Each `splice` at index 0 moves all the other elements of this long array.",
            if has(&["splice", "(", "0", ",", "0"]) { AT_THE_END } else { BY_INDEX },
        ),
        _ if has(&["slice", "(", "1", ")"]) && is_queue && work.is_bulk_work(calls) => {
            ("Each `slice(1)` copies all but one element of this long array.", BY_INDEX)
        }
        _ => return None,
    };
    let title = format!("{} works at the front of a long array", work.name(at.function));
    Some(Finding::new(Kind::ArrayShift, title, at, us, explanation, fix))
}
