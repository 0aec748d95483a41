//! A function that is optimized and deoptimized again and again.

use skink_profile::analysis::ranked;
use skink_profile::decisions::Deopt;
use skink_profile::text::counted;
use skink_profile::{Category, Function, Id};

use crate::engines::{
    is_harmless, is_in_lower_tier, is_optimizing_tier, is_users, keeps_the_code, meaning_of, own_words,
};
use crate::finding::{Finding, Kind, Related};
use crate::work::{Work, grouped, total};

/// A loop takes this many deopts on one thread, at one place and for one reason.
const LEAST_DEOPTS: u64 = 8;
/// A big function is deoptimized at many places as it meets all its cases, so it takes more that share only their reason.
const LEAST_SCATTERED_DEOPTS: u64 = 24;
const BAILOUTS_FOR_A_DEOPT: u64 = 20;
const NOTABLE_PERCENT: u64 = 3;

/// V8's functions that throw away code because something that it relied on has changed.
const INVALIDATORS: [&str; 2] = ["DependentCode::", "Deoptimizer::DeoptimizeMarkedCode"];

pub fn find(work: &Work) -> Vec<Finding> {
    let deopts = work.profile.decisions.deopts.iter().filter(|deopt| !is_harmless(work.profile, deopt));
    // A function that is inlined in several others fails in each of them.
    let by_function = grouped(deopts.map(|deopt| (deopt.locations[0].function, deopt)));
    let is_loop = |deopts: &[&Deopt]| {
        let weight = |deopt: &Deopt| {
            if keeps_the_code(deopt) { deopt.count } else { deopt.count * BAILOUTS_FOR_A_DEOPT }
        };
        [(true, LEAST_DEOPTS), (false, LEAST_SCATTERED_DEOPTS)].into_iter().any(|(is_by_place, least)| {
            let ways = ranked(deopts.iter().map(|deopt| {
                let place = is_by_place.then_some(deopt.locations[0]);
                ((deopt.tid, deopt.host(), &deopt.reason, place), weight(deopt))
            }));
            ways.first().is_some_and(|&(_, weight)| weight >= least * BAILOUTS_FOR_A_DEOPT)
        })
    };
    let loops = by_function
        .iter()
        .filter(|(function, deopts)| is_users(&work.profile.functions[*function]) && is_loop(deopts));
    loops.filter_map(|(function, deopts)| finding(work, *function, deopts)).collect()
}

fn finding(work: &Work, function: Id<Function>, deopts: &[&Deopt]) -> Option<Finding> {
    let hosts = ranked(deopts.iter().map(|deopt| (deopt.host(), deopt.count)));
    let is_affected = |candidate| candidate == function || hosts.iter().any(|&(host, _)| host == candidate);
    let slowed = work.by_users().filter(|(spent, frame)| {
        is_affected(frame.function)
            && (is_in_lower_tier(work.profile, frame) || spent.category == Category::Compilation)
    });
    let time_us = slowed.map(|(spent, _)| spent.us).sum::<u64>() + background_us(work, is_affected);
    if !work.is_notable(time_us, NOTABLE_PERCENT) {
        return None;
    }

    let ways =
        ranked(deopts.iter().map(|deopt| ((deopt.locations[0], &deopt.kind, &deopt.reason), deopt.count)));
    let example = |&((location, kind, reason), _): &(_, u64)| {
        deopts
            .iter()
            .find(|deopt| (deopt.locations[0], &deopt.kind, &deopt.reason) == (location, kind, reason))
    };
    let (usual, count) =
        (example(ways.iter().find(|((.., reason), _)| !reason.is_empty()).or(ways.first())?)?, total(&ways));
    let (meaning, fix) = meaning_of(work.profile, usual);
    let others = ways.iter().filter_map(|way| Some((example(way).filter(|&other| other != usual)?, way.1)));
    let others = others.map(|(other, count)| Related {
        text: format!("also {} ({})", counted(count, "time"), own_words(other)),
        location: other.locations[0].line.map(|_| other.locations[0]),
    });
    let inlined = usual.locations.iter().skip(1).map(|&location| Related {
        text: format!("inlined into {}", work.name(location.function)),
        location: Some(location),
    });
    let culprit = invalidator(work).filter(|_| usual.kind == "dependency-change");
    Some(Finding {
        kind: Kind::DeoptLoop,
        title: format!("{} keeps being deoptimized", work.name(function)),
        location: if usual.locations[0].line.is_some() {
            usual.locations[0]
        } else {
            work.profile.definition(function)
        },
        time_us,
        count: Some(count),
        explanation: format!(
            "Its optimized code was left {}, mostly because {meaning}. Each time it runs slowly until it is optimized again.",
            counted(count, "time")
        ),
        growth: None,
        engine_reason: Some(own_words(usual)),
        related: culprit.into_iter().chain(inlined).chain(others).take(super::MAX_RELATED).collect(),
        fix,
    })
}

/// Estimates these functions' share of the compiler threads' time, from the size of their optimized code.
fn background_us(work: &Work, is_affected: impl Fn(Id<Function>) -> bool) -> u64 {
    let optimized = || {
        work.profile
            .decisions
            .compilations
            .iter()
            .filter(|compiled| is_optimizing_tier(work.profile, &compiled.tier))
    };
    let affected: f64 = optimized()
        .filter(|compiled| is_affected(compiled.function))
        .map(|compiled| compiled.bytes as f64)
        .sum();
    let all: f64 = optimized().map(|compiled| compiled.bytes as f64).sum();
    let compiling =
        work.spent.iter().filter(|spent| spent.guest.is_none() && spent.category == Category::Compilation);
    (compiling.map(|spent| spent.us).sum::<u64>() as f64 * affected / all.max(1.0)) as u64
}

/// Returns the line that was sampled most while it invalidated optimized code.
fn invalidator(work: &Work) -> Option<Related> {
    let is_invalidating = |name: &str| INVALIDATORS.iter().any(|part| name.contains(part));
    let invalidating = work.by_users().filter(|(spent, _)| work.natives(spent).any(is_invalidating));
    let &((function, line), _) =
        ranked(invalidating.map(|(spent, frame)| ((frame.function, frame.line), spent.us))).first()?;
    let location = skink_profile::decisions::SourceLocation {
        function,
        line: line.or(work.profile.definition(function).line),
        column: None,
    };
    Some(Related {
        text: format!("{} was seen making such a change", work.name(function)),
        location: Some(location),
    })
}
