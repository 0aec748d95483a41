//! Searches that walk a long array from one end, again and again.

use skink_profile::analysis::ranked;
use skink_profile::decisions::SourceLocation;
use skink_profile::{Category, Frame};

use crate::calls::{self, Call, by_line, time_us};
use crate::finding::{Finding, Kind};
use crate::source::{Scan, excerpt};
use crate::work::{Spent, Work, total};

const NOTABLE_PERCENT: u64 = 5;
/// Each row has a part of the names of V8's builtins, and the method that they implement.
const BUILTINS: [(&str, &str); 3] = [
    ("Builtins_ArrayIncludes", "includes"),
    ("Builtins_ArrayIndexOf", "indexOf"),
    ("Builtins_ArrayPrototypeLastIndexOf", "lastIndexOf"),
];
const COST: &str = "so each search takes longer as the array grows";

pub fn find(work: &Work) -> Vec<Finding> {
    let builtins = by_line(work.calls_of(&BUILTINS.map(|(part, _)| part)));
    let mut findings = Vec::from_iter(builtins.filter_map(|(at, calls)| in_builtin(work, at, &calls)));
    let in_javascript = work.by_users().filter(|(_, frame)| frame.category == Category::JavaScript);
    let lines = ranked(in_javascript.map(|(spent, frame)| (calls::location(frame), spent.us)));
    let mut scans = Vec::new();
    // A scan spreads its time over a few lines.
    for (at, _) in lines.into_iter().take_while(|&(_, us)| us >= work.cpu_us / 100) {
        let file = &work.profile.functions[at.function].file;
        if let Some(scan) = excerpt(work.profile, at).and_then(|excerpt| excerpt.scan())
            && !scans.contains(&(file, scan.clone()))
        {
            findings.extend(in_source(work, at, &scan));
            scans.push((file, scan));
        }
    }
    findings
}

fn title(work: &Work, at: SourceLocation) -> String {
    format!("{} searches an array again and again", work.name(at.function))
}

fn in_builtin(work: &Work, at: SourceLocation, calls: &[Call]) -> Option<Finding> {
    if !work.is_notable(time_us(calls), NOTABLE_PERCENT) || !work.are_long(at, calls) {
        return None;
    }
    let (_, method) = BUILTINS.iter().find(|(part, _)| work.main_entry(calls).contains(part))?;
    let explanation = format!("`{method}` compares the elements one by one, {COST}.");
    let fix = if *method == "includes" {
        "Keep the values in a Set, which is built once, and ask that with `has`."
    } else {
        "Keep a Map from each value to its index, or a Set if only its presence matters, and build that once."
    };
    let related = work.called_by(&work.callers_of(calls));
    Some(Finding {
        related,
        ..Finding::new(Kind::LinearSearch, title(work, at), at, time_us(calls), explanation, fix)
    })
}

/// An engine compiles a loop, or `find` with its callback, inline. Samples then show only the lines.
fn in_source(work: &Work, hot: SourceLocation, scan: &Scan) -> Option<Finding> {
    let profile = work.profile;
    let is_inside = |frame: &Frame| {
        frame.line.is_some_and(|line| scan.lines.contains(&line))
            && profile.functions[frame.function].file == profile.functions[hot.function].file
    };
    // The line may hold other work too, which a scan would not call.
    let is_own = |spent: &Spent| {
        const PARTS: [&str; 6] = ["Array", "Call", "IC", "Equal", "Iterator", "ToBoolean"];
        spent.category != Category::GarbageCollection
            && spent.user == spent.guest
            && spent.user.is_some_and(|user| is_inside(profile.leaf(user)))
            && work.natives(spent).last().is_none_or(|name| calls::contains_any(name, &PARTS))
    };
    // A callback's time belongs to the function that it is written in.
    let owner = |spent: &Spent| {
        let stacks = std::iter::successors(spent.user, |&stack| profile.stacks[stack].parent);
        let mut users = stacks.filter(|&stack| work.line_of(profile.leaf(stack)).is_some());
        let innermost = users.next()?;
        let is_callback = work.function_at(innermost).line.is_some_and(|line| scan.lines.contains(&line));
        let caller = users.next().filter(|&caller| is_callback && is_inside(profile.leaf(caller)));
        Some((caller.unwrap_or(innermost), spent.us))
    };
    let stacks = Vec::from_iter(work.spent.iter().filter(|spent| is_own(spent)).filter_map(owner));
    let &(function, _) =
        ranked(stacks.iter().map(|&(stack, us)| (profile.leaf(stack).function, us))).first()?;
    let at = SourceLocation { function, line: Some(scan.line), column: None };
    let callers = work.callers(stacks.iter().copied());
    let places = Vec::from_iter([at].into_iter().chain(callers.first().map(|&(caller, _)| caller)));
    let us = total(&stacks);
    if !work.is_notable(us, NOTABLE_PERCENT) || !work.outweighs_surroundings(us, &places, is_own) {
        return None;
    }
    let explanation =
        format!("It compares `{}` with `{}` for one element after another, {COST}.", scan.element, scan.key);
    let fix = "Keep the elements in a Map by the value that is compared, and look them up there.";
    let related = work.called_by(&callers);
    Some(Finding { related, ..Finding::new(Kind::LinearSearch, title(work, at), at, us, explanation, fix) })
}
