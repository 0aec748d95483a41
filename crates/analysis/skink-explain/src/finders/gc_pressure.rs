//! Much time in the garbage collector, and the functions whose allocations set it off.

use std::cmp::Reverse;

use skink_profile::analysis::ranked;
use skink_profile::memory::HEAP_USED;
use skink_profile::text::counted;
use skink_profile::{Category, Function, Id, Measure};

use crate::calls::contains_any;
use crate::engines;
use crate::finding::{Finding, Kind, Related};
use crate::memory::{allocating_lines, size};
use crate::work::{Work, grouped, total};

const NOTABLE_GC_PERCENT: u64 = 10;
const NOTABLE_FUNCTION_PERCENT: u64 = 8;
/// Building a program's data once takes a few collections too.
const LEAST_US: u64 = 100_000;
const NOTABLE_PROMOTED_PERCENT: u64 = 5;
const FIX: &str =
    "Allocate less of what lives for a while: update objects in place, and keep numbers in typed arrays.";
const FIX_IN_CALLEE: &str = "The garbage is made inside the built-in functions that this line calls. Call them less often or on less data, and reuse their results.";

pub fn find(work: &Work) -> Vec<Finding> {
    Vec::from_iter(if work.profile.run.allocation_interval > 0 {
        from_allocations(work).or_else(|| finding(work))
    } else {
        finding(work)
    })
}

/// The collector's work goes into what survives, so the line that promotes most is named, unless nearly everything dies young.
fn from_allocations(work: &Work) -> Option<Finding> {
    let gc_us: u64 =
        work.spent.iter().filter(|it| it.category == Category::GarbageCollection).map(|spent| spent.us).sum();
    if !work.is_notable(gc_us, NOTABLE_GC_PERCENT) || gc_us < LEAST_US {
        return None;
    }
    let [allocated, promoted] =
        [Measure::AllocatedBytes, Measure::PromotedBytes].map(|it| allocating_lines(work.profile, &it));
    let is_promoting = total(&promoted) >= total(&allocated) / 100 * NOTABLE_PROMOTED_PERCENT;
    let lines = if is_promoting { &promoted } else { &allocated };
    let &(location, bytes) = lines.first().filter(|&&(_, bytes)| bytes >= total(lines) / 5)?;
    // A JIT that reports its allocations through the library says nothing of its heap, or of what survives.
    let has_generations = work.profile.counters.iter().any(|counter| counter.name.starts_with(HEAP_USED));
    let fate = |line| {
        let [all, old] = [&allocated, &promoted]
            .map(|lines| lines.iter().find(|(it, _)| *it == line).map_or(0, |&(_, bytes)| bytes));
        let percent = (100.0 * old as f64 / all.max(1) as f64).min(100.0);
        let rest = if !has_generations {
            String::new()
        } else if percent < 1.0 {
            ", all of it short-lived".to_owned()
        } else {
            format!(", of which {percent:.0}% lived long enough to be promoted")
        };
        format!("allocated {}{rest}", size(all))
    };
    let others =
        allocated.iter().filter(|&&(line, bytes)| line != location && bytes >= total(&allocated) / 20);
    let count = engines::collections(work.profile);
    Some(Finding {
        kind: Kind::GcPressure,
        title: format!("{} keeps the garbage collector busy", work.name(location.function)),
        location,
        time_us: (gc_us as f64 * bytes as f64 / total(lines) as f64) as u64,
        growth: None,
        count: Some(count as u64),
        explanation: format!(
            "The collector took {:.0}% of the CPU time, in {}. This line {}.",
            100.0 * gc_us as f64 / work.cpu_us as f64,
            counted(count, "pause"),
            fate(location)
        ),
        engine_reason: None,
        related: others
            .take(super::MAX_RELATED)
            .map(|&(line, _)| Related {
                text: format!("{} {},", work.name(line.function), fate(line)),
                location: Some(line),
            })
            .collect(),
        fix: if allocates_in_callees(work, location.function) {
            FIX_IN_CALLEE
        } else if is_promoting {
            FIX
        } else {
            "Allocate fewer temporary objects here: reuse them, or do the work in one pass."
        },
    })
}

/// A collection starts at an allocation, so the functions that allocate most are most often on the stack during one.
fn finding(work: &Work) -> Option<Finding> {
    let collecting = || work.spent.iter().filter(|spent| spent.category == Category::GarbageCollection);
    let gc_us: u64 = collecting().map(|spent| spent.us).sum();
    let under_users = collecting().filter_map(|spent| Some((work.profile.leaf(spent.user?), spent.us)));
    // The advice is for JavaScript, and for a JIT that has declared its tiers.
    let has_own_jit = !work.profile.decisions.declared_tiers.is_empty();
    let under_users = under_users.filter(|(frame, _)| frame.category != Category::Jit || has_own_jit);
    let mut culprits = grouped(under_users.map(|(frame, us)| (frame.function, (frame, us))));
    culprits.sort_by_key(|(_, frames)| Reverse(total(frames)));
    let set_off_us: u64 = culprits.iter().map(|(_, frames)| total(frames)).sum();
    let share = |us: u64| us as f64 / set_off_us as f64;

    let ((function, frames), others) = culprits.split_first()?;
    // The time of the collector's own threads is shared among the user's functions that triggered collections.
    // Collections that the runtime's own scripts triggered are left out.
    let runtime_us = collecting()
        .filter(|spent| spent.user.is_none() && spent.guest.is_some())
        .map(|spent| spent.us)
        .sum::<u64>();
    let time_us = ((gc_us - runtime_us) as f64 * share(total(frames))) as u64;
    if !work.is_notable(gc_us, NOTABLE_GC_PERCENT)
        || !work.is_notable(time_us, NOTABLE_FUNCTION_PERCENT)
        || time_us < LEAST_US
        || total(frames) < time_us / 10
    {
        return None;
    }
    let count = engines::collections(work.profile);
    let others =
        others.iter().filter(|(_, frames)| share(total(frames)) >= 0.05).map(|(function, frames)| Related {
            text: format!("{} set off {:.0}%", work.name(*function), 100.0 * share(total(frames))),
            location: Some(work.hottest_line(*function, frames)),
        });
    Some(Finding {
        kind: Kind::GcPressure,
        title: format!("{} keeps the garbage collector busy", work.name(*function)),
        location: work.hottest_line(*function, frames),
        time_us,
        count: Some(count as u64),
        explanation: format!(
            "The collector took {:.0}% of the CPU time, in {}. This function's allocations set off {:.0}% of that.",
            100.0 * gc_us as f64 / work.cpu_us as f64,
            counted(count, "pause"),
            100.0 * share(total(frames))
        ),
        growth: None,
        engine_reason: None,
        related: others.take(super::MAX_RELATED).collect(),
        fix: if allocates_in_callees(work, *function) { FIX_IN_CALLEE } else { FIX },
    })
}

/// Returns whether most of the function's collections begin inside a method of the language's library or of the runtime.
/// Advice about the user's own objects does not fit those.
fn allocates_in_callees(work: &Work, function: Id<Function>) -> bool {
    const METHODS: [&str; 5] =
        ["::Builtin_", "Builtins_StringPrototype", "Builtins_RegExp", "ApiCall", "CallApi"];
    let own = work.spent.iter().filter(|spent| {
        spent.category == Category::GarbageCollection
            && spent.user.is_some_and(|user| work.profile.leaf(user).function == function)
    });
    let places = own.map(|spent| {
        let is_inside =
            spent.user != spent.guest || work.natives(spent).any(|name| contains_any(name, &METHODS));
        (is_inside, spent.us)
    });
    ranked(places).first().is_some_and(|&(is_inside, _)| is_inside)
}
