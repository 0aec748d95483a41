//! Calls from optimized code where samples show that the call itself is a good part of the cost.

use skink_profile::analysis::ranked;
use skink_profile::decisions::SourceLocation;
use skink_profile::{Frame, Function, Id};

use crate::engines::{V8_MOST_INLINED_BYTES, is_optimized, is_users};
use crate::finding::{Finding, Kind, Related};
use crate::work::{Work, grouped, total};

const NOTABLE_PERCENT: u64 = 5;
/// The call must cost at least the callees' self time divided by this.
const OVERHEAD_DIVISOR: u64 = 8;

/// The builtins through which V8 calls a target that it could not predict.
const GENERAL_CALLS: [&str; 2] = ["Builtins_CallFunction_", "Builtins_Call_"];

pub fn find(work: &Work) -> Vec<Finding> {
    let profile = work.profile;
    // `calls` has each optimized callee's self time, with its caller's frame and its own.
    let leaves = work.by_users().filter(|(spent, frame)| {
        spent.guest == Some(spent.stack) && frame.inlining.is_none() && is_optimized(profile, frame)
    });
    let calls = leaves.filter_map(|(spent, callee)| {
        Some((profile.leaf(profile.stacks[spent.stack].parent?), callee, spent.us))
    });
    let calls: Vec<_> = calls
        .filter(|(caller, callee, _)| {
            is_optimized(profile, caller)
                && is_users(&profile.functions[caller.function])
                && caller.function != callee.function
        })
        .collect();

    let general = work.by_users().filter(|(spent, frame)| {
        is_optimized(profile, frame)
            && work
                .natives(spent)
                .next()
                .is_some_and(|leaf| GENERAL_CALLS.iter().any(|start| leaf.starts_with(start)))
    });
    let by_site = ranked(general.map(|(spent, frame)| ((frame.function, frame.line), spent.us)));
    let unpredicted = by_site.into_iter().filter_map(|((function, line), overhead_us)| {
        let from_there =
            calls.iter().filter(|(caller, ..)| (caller.function, caller.line) == (function, line));
        let callees = ranked(from_there.map(|&(_, callee, us)| (callee.function, us)));
        many_targets(
            work,
            SourceLocation { function, line: Some(line?), column: None },
            overhead_us,
            &callees,
        )
    });
    let by_callee =
        grouped(calls.iter().map(|&(caller, callee, us)| (callee.function, ((caller, callee), us))));
    unpredicted
        .chain(by_callee.iter().filter_map(|(callee, calls)| too_large(work, *callee, calls)))
        .collect()
}

fn many_targets(
    work: &Work,
    location: SourceLocation,
    overhead_us: u64,
    callees: &[(Id<Function>, u64)],
) -> Option<Finding> {
    let time_us = overhead_us + total(callees);
    if callees.len() < 2
        || !work.is_notable(time_us, NOTABLE_PERCENT)
        || overhead_us < total(callees) / OVERHEAD_DIVISOR
    {
        return None;
    }
    let callee = |&(function, _): &(_, u64)| Related {
        text: format!("calls {}", work.name(function)),
        location: Some(work.profile.definition(function)),
    };
    Some(Finding {
        kind: Kind::NotInlined,
        title: format!("{} calls small functions that cannot be inlined", work.name(location.function)),
        location,
        time_us,
        count: None,
        explanation: format!(
            "This line has called {} different functions, so V8 inlines none of them. Finding each one took {:.0}% of this time, before it even ran.",
            callees.len(),
            100.0 * overhead_us as f64 / time_us as f64
        ),
        growth: None,
        engine_reason: None,
        related: callees.iter().take(super::MAX_RELATED).map(callee).collect(),
        fix: "Give each callback, or each class of object, a loop of its own, so that every call has one target.",
    })
}

/// Time on a function's first line counts as the cost of entering it. So does time with no line, which is its prologue.
fn too_large(work: &Work, function: Id<Function>, calls: &[((&Frame, &Frame), u64)]) -> Option<Finding> {
    let (location, time_us) = (work.profile.definition(function), total(calls));
    let entering_us: u64 = calls
        .iter()
        .filter(|((_, callee), _)| callee.line.is_none() || callee.line == location.line)
        .map(|(_, us)| us)
        .sum();
    let has_body = calls.iter().any(|((_, callee), _)| callee.line > location.line);
    // Leaving costs about as much as entering, but its time cannot be told from that of the lines that return.
    let overhead_us = 2 * entering_us;
    if !work.is_notable(time_us, NOTABLE_PERCENT) || !has_body || overhead_us < time_us / OVERHEAD_DIVISOR {
        return None;
    }
    let bytes = work.bytecode_bytes(function).filter(|&bytes| bytes > V8_MOST_INLINED_BYTES)?;
    let callers = ranked(calls.iter().map(|&((caller, _), us)| ((caller.function, caller.line), us)));
    let caller = |&((function, line), _): &(_, u64)| Related {
        text: format!("called by {}", work.name(function)),
        location: Some(SourceLocation { function, line, column: None }),
    };
    Some(Finding {
        kind: Kind::NotInlined,
        title: format!("{} is too large to be inlined", work.name(function)),
        location,
        time_us,
        count: None,
        explanation: format!(
            "It has {bytes} bytes of bytecode, and V8 inlines no function with more than {V8_MOST_INLINED_BYTES}. Its calls are short: entering it took {:.0}% of this time.",
            100.0 * entering_us as f64 / time_us as f64
        ),
        growth: None,
        engine_reason: None,
        related: callers.iter().take(super::MAX_RELATED).map(caller).collect(),
        fix: "Keep its common case in a small function, and move the rare ones into another.",
    })
}
