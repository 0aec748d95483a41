//! A regular expression that can match one text in many ways, and spends its time trying them.

use rustc_hash::FxHashSet;
use skink_profile::{Category, Function, FunctionKind};

use crate::calls::{Call, by_line, time_us};
use crate::finding::{Finding, Kind};
use crate::pattern::{Ambiguity, ambiguity};
use crate::work::{Work, grouped};

const NOTABLE_PERCENT: u64 = 5;
/// A short match takes about as long as the call that starts it. The matcher must take this many times as long.
const LONG_RATIO: u64 = 100;
const SHOWN_LETTERS: usize = 120;

fn pattern(function: &Function) -> Option<&str> {
    let is_regexp = function.kind == FunctionKind::Guest && function.file.is_none();
    function.name.strip_prefix("RegExp /")?.strip_suffix('/').filter(|_| is_regexp)
}

pub fn find(work: &Work) -> Vec<Finding> {
    let mut matches = work.calls(|function| pattern(function).is_some());
    matches
        .retain(|call| !matches!(call.spent.category, Category::Compilation | Category::GarbageCollection));
    let by_pattern = by_line(matches).flat_map(|(_, calls)| {
        grouped(calls.into_iter().map(|call| (work.profile.leaf(call.entry).function, call)))
    });
    by_pattern.filter_map(|(_, calls)| finding(work, &calls)).collect()
}

fn finding(work: &Work, calls: &[Call]) -> Option<Finding> {
    let us = Some(time_us(calls)).filter(|&us| work.is_notable(us, NOTABLE_PERCENT))?;
    let pattern = pattern(work.function_at(calls.first()?.entry))?;
    let starters = calls.iter().flat_map(|call| work.below(call.user, call.entry).skip(1));
    let starters = FxHashSet::from_iter(starters);
    let starting = work.spent.iter().filter(|spent| starters.contains(&spent.stack));
    if us < LONG_RATIO * starting.map(|spent| spent.us).sum::<u64>() {
        return None;
    }
    // V8 interprets only an expression's first match, and only on a short text. Compiled code may instead be making one
    // pass over a very long text, which samples cannot tell from backtracking.
    let interpreting = calls.iter().filter(|call| work.passes_through(call, &["IrregexpInterpreter"]));
    let is_certain = 2 * interpreting.map(|call| call.spent.us).sum::<u64>() > us;
    let (cause, fix) = match ambiguity(pattern)? {
        Ambiguity::Nested(part) => (
            format!(
                "`{}` can divide the same text among its turns in many ways. A match that fails tries them all, so each further character can double the time.",
                shown(part)
            ),
            r"Leave one way to match each character: make the separator between the turns required, as in `\w+(\s\w+)*`, or remove the inner repetition or the overlap.",
        ),
        Ambiguity::Adjacent(first, second) => (
            format!(
                "`{}` and the `{}` after it can match the same characters. A match that fails tries every way to divide the text between them.",
                shown(first),
                shown(second)
            ),
            "Leave one way to match each character: keep what follows a repetition out of its class, as in `[^=]*=`.",
        ),
        // Most patterns begin with a repetition, and their runs are usually short. One that must reach the end fails at every run.
        Ambiguity::Unanchored(_) if !is_certain && !pattern.ends_with('$') => return None,
        Ambiguity::Unanchored(part) => (
            format!(
                "`{}` runs again from each position when the rest fails, so the time grows with the square of the length of what it matches.",
                shown(part)
            ),
            r"Let a match begin only where such a run does, with `^` or a lookbehind as in `(?<!\s)\s+$`, or use a string method such as `trimEnd`.",
        ),
    };
    let at = work.hottest_line_of(calls)?;
    let verb = if is_certain { "backtracks" } else { "can backtrack" };
    let title = format!("{} spends its time in a regular expression that {verb}", work.name(at.function));
    let explanation = format!("In /{}/, {cause}", shown(pattern));
    Some(Finding::new(Kind::Backtracking, title, at, us, explanation, fix))
}

fn shown(pattern: &str) -> String {
    pattern
        .char_indices()
        .nth(SHOWN_LETTERS)
        .map_or(pattern.to_owned(), |(end, _)| format!("{}…", &pattern[..end]))
}
