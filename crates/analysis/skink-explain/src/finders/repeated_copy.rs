//! A whole array, object, map or buffer that is copied again and again, usually to add one thing to it.

use skink_profile::decisions::SourceLocation;
use skink_profile::{Function, FunctionKind};

use crate::calls::{Call, by_line, contains_any, location, time_us};
use crate::finding::{Finding, Kind};
use crate::source::excerpt;
use crate::work::Work;

const NOTABLE_PERCENT: u64 = 5;
/// Where the source shows no accumulator, the copies may be needed, and must take this much.
const UNEXPLAINED_PERCENT: u64 = 25;

struct Copied {
    noun: &'static str,
    /// Parts of the names of the functions that copy it.
    signs: &'static [&'static str],
    fix: &'static str,
}

/// An array literal grows as it takes the elements of a spread. So does an array under `push`.
const GROWING: [&str; 2] = ["GrowArrayElements", "Builtins_GrowFast"];
const BUFFER: Copied = Copied {
    noun: "a buffer",
    signs: &["TypedArrayPrototypeSet", "TypedArrayPrototypeSlice"],
    fix: "Collect the pieces in an array, and join them once at the end.",
};
const COPIED: [Copied; 4] = [
    BUFFER,
    Copied {
        noun: "an array",
        signs: &[
            "CloneFastJSArray",
            "ExtractFastJSArray",
            "Builtins_IterableToList",
            "ArrayConcat",
            "ArrayPrototypeConcat",
            "Builtins_ArrayPrototypeSlice",
            "Builtins_ArrayFrom",
            "Builtins_ArrayPrototypeToSpliced",
            "Builtins_ArrayPrototypeWith",
            GROWING[0],
            GROWING[1],
        ],
        fix: "Change one array in place, as `push` does.",
    },
    Copied {
        noun: "an object",
        signs: &["CloneObjectIC", "CopyDataProperties", "Builtins_ObjectAssign"],
        fix: "Assign the properties to one object in place, or use a Map.",
    },
    Copied {
        noun: "a Map or a Set",
        signs: &["Builtins_MapConstructor", "Builtins_SetConstructor"],
        fix: "Add to one Map or Set in place.",
    },
];

fn copied_by(function: &Function) -> Option<&'static Copied> {
    if function.kind == FunctionKind::Native {
        return COPIED.iter().find(|copied| contains_any(&function.name, copied.signs));
    }
    (function.name == "concat" && function.file.as_deref() == Some("node:buffer")).then_some(&BUFFER)
}

pub fn find(work: &Work) -> Vec<Finding> {
    let mut calls = work.calls(|function| copied_by(function).is_some());
    // The copies that another builtin or the runtime makes for its own purposes are not the user's.
    calls.retain(|call| {
        let mut between =
            work.below(call.user, call.entry).skip(1).map(|stack| &work.function_at(stack).name);
        between.all(|name| contains_any(name, &["CEntry", "Construct", "Builtins_Call", "IC"]))
    });
    by_line(calls).filter_map(|(at, calls)| finding(work, at, &calls)).collect()
}

fn finding(work: &Work, at: SourceLocation, calls: &[Call]) -> Option<Finding> {
    // A spread that does not come first is compiled as a loop, so the line's self time belongs to the copy.
    let on_line = work.spent.iter().filter(|spent| location(work.profile.leaf(spent.stack)) == at);
    if time_us(calls) < work.cpu_us / 100 {
        return None;
    }
    let source = excerpt(work.profile, at);
    let spreads = source.as_ref().is_some_and(|source| source.has(&["..."]));
    let us = time_us(calls) + if spreads { on_line.map(|spent| spent.us).sum() } else { 0 };
    let only_grows = calls.iter().all(|call| contains_any(&work.function_at(call.entry).name, &GROWING));
    let leaf = |call: &Call| Some(work.profile.leaf(call.spent.stack).function);
    if !work.is_notable(us, NOTABLE_PERCENT) || (only_grows && !spreads) || !work.is_repeated(calls, leaf) {
        return None;
    }
    let hottest = calls.iter().max_by_key(|call| call.spent.us)?;
    let Copied { noun, fix, .. } = copied_by(work.function_at(hottest.entry))?;
    let callers = work.callers_of(calls);
    // A helper may return the copy, for its caller to store.
    let returns = source.as_ref().is_some_and(|source| source.has(&["return"]) || source.has(&["=>"]));
    let is_helper = |&&(caller, _): &&(SourceLocation, u64)| {
        let name = work.name(at.function).rsplit('.').next().unwrap_or_default();
        returns && excerpt(work.profile, caller).is_some_and(|it| it.has(&[name]) && it.feeds_itself())
    };
    let is_accumulator =
        source.as_ref().is_some_and(|it| it.feeds_itself()) || callers.first().filter(is_helper).is_some();
    let (explanation, fix) = if is_accumulator {
        (
            "Each copy replaces the value that it was made from. If that value grows, the time grows with the square of its size.",
            *fix,
        )
    } else if work.is_notable(us, UNEXPLAINED_PERCENT) && !only_grows && work.is_bulk_work(calls) {
        (
            "The copies are large: nearly all of this time goes into moving memory.",
            "If each copy only adds to the one before, add in place, or collect the pieces and join them once. If it is only read, share the original.",
        )
    } else {
        return None;
    };
    let title = format!("{} copies {noun} again and again", work.name(at.function));
    let related = work.called_by(&callers);
    Some(Finding { related, ..Finding::new(Kind::RepeatedCopy, title, at, us, explanation, fix) })
}
