//! A hot function that never left the lower tiers.

use skink_profile::analysis::ranked;
use skink_profile::{Category, Frame, Function, Id, Profile};

use crate::engines::{V8_MOST_OPTIMIZED_BYTES, is_in_lower_tier, is_optimized, is_optimizing_tier};
use crate::finding::{Finding, Kind};
use crate::work::{Work, grouped};

/// The least self time on one thread. An engine needs only a small part of this to see that a function is hot.
const LEAST_SELF_US: u64 = 60_000;
const NOTABLE_PERCENT: u64 = 5;

const SPLIT: &str = "Split it into smaller functions, or replace the repeated code with a loop over data.";

pub fn find(work: &Work) -> Vec<Finding> {
    let profile = work.profile;
    // A language that has only an interpreter leaves its users no choice.
    let has_optimizer = profile.decisions.declared_tiers.values().any(|&optimizes| optimizes);
    let optimizable = work.by_users().filter(|(spent, frame)| {
        (frame.category == Category::JavaScript || (frame.category == Category::Jit && has_optimizer))
            && spent.category != Category::GarbageCollection
    });
    let by_function = grouped(optimizable.map(|(spent, frame)| (frame.function, (frame, spent.us))));
    let candidates = by_function.into_iter().filter_map(|(function, frames)| {
        let sum = |is_wanted: fn(&Profile, &Frame) -> bool| {
            frames.iter().filter(|(frame, _)| is_wanted(profile, frame)).map(|(_, us)| us).sum()
        };
        let (lower_us, optimized_us): (u64, u64) = (sum(is_in_lower_tier), sum(is_optimized));
        (work.is_notable(lower_us, NOTABLE_PERCENT) && optimized_us < lower_us / 20)
            .then_some((function, lower_us))
    });
    // A function that is called once, and spends its time in a builtin, has no need to be optimized.
    let has_run_long = |&(function, _): &(Id<Function>, u64)| {
        let samples = profile
            .threads
            .iter()
            .flat_map(|thread| thread.samples.iter().map(move |sample| (thread.tid, sample)));
        let in_function = samples.filter(|(_, sample)| profile.leaf(sample.stack).function == function);
        ranked(in_function.map(|(tid, sample)| (tid, sample.weight)))
            .first()
            .is_some_and(|&(_, us)| us >= LEAST_SELF_US)
    };
    let was_never_compiled = |&(function, _): &(Id<Function>, u64)| {
        let mut compilations = profile.decisions.compilations.iter();
        !compilations
            .any(|compiled| compiled.function == function && is_optimizing_tier(profile, &compiled.tier))
    };
    candidates
        .filter(was_never_compiled)
        .filter(has_run_long)
        .map(|(function, time_us)| finding(work, function, time_us))
        .collect()
}

fn finding(work: &Work, function: Id<Function>, time_us: u64) -> Finding {
    let (profile, name) = (work.profile, work.name(function));
    let disabled = profile
        .decisions
        .disabled_optimizations
        .iter()
        .find(|disabled| disabled.may_be_of(&profile.functions[function]));
    let (cause, fix) = match work.bytecode_bytes(function) {
        Some(bytes) if bytes > V8_MOST_OPTIMIZED_BYTES => {
            (format!("It has {bytes} bytes of bytecode, and V8 optimizes no function with more than {V8_MOST_OPTIMIZED_BYTES}."), SPLIT)
        }
        _ if disabled.is_some() => ("The engine has disabled its optimization.".to_owned(), SPLIT),
        _ if !profile.decisions.declared_tiers.is_empty() => {
            ("The engine gives no reason.".to_owned(), "Move the hot loop into a small function of its own.")
        }
        _ if !profile.frames.values().any(|frame| is_optimized(profile, frame)) => (
            "No other code was optimized either, so the JIT may be turned off.".to_owned(),
            "Look for --jitless, --no-opt, GJS_DISABLE_JIT or an attached debugger. Failing that, split the function.",
        ),
        _ => (
            "The engine gives no reason. The usual ones are catching exceptions often, `with`, a direct `eval`, great size, and being compiled afresh each time.".to_owned(),
            "Move the hot loop into a small function of its own, which catches nothing and has no `with` or `eval`.",
        ),
    };
    Finding {
        kind: Kind::NeverOptimized,
        title: format!("{name} is hot but was never optimized"),
        location: work.profile.definition(function),
        time_us,
        count: None,
        explanation: format!("It ran in the engine's lower tiers, which are several times slower. {cause}"),
        growth: None,
        engine_reason: disabled.map(|disabled| disabled.reason.clone()),
        related: Vec::new(),
        fix,
    }
}
