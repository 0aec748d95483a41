//! What `report --json` adds for a trace. Programs depend on these names: add to them, but never change one.

use serde::Serialize;
use skink_profile::trace::{CallCost, Ranked, Trace};
use skink_profile::{Function, Id, Profile};

use super::json_values::{Identity, identity, ms_of_ns};

#[derive(Serialize)]
pub struct Summary<'a> {
    timed: bool,
    calls: u64,
    lost_calls: u64,
    untraced_dependencies: u64,
    subtracted_ms: f64,
    call_costs: &'a [CallCost],
    log_limit: u64,
    log_end_ms: Option<f64>,
}

/// These fields are null for a function that was sampled and not traced.
#[derive(Default, Serialize)]
pub struct Calls<'a> {
    calls: Option<u64>,
    mean_ms: Option<f64>,
    worst_ms: Option<f64>,
    elapsed: Option<Elapsed>,
    callers: Vec<Caller<'a>>,
}

#[derive(Serialize)]
struct Elapsed {
    calls: u64,
    total_ms: f64,
    mean_ms: f64,
    worst_ms: f64,
}

#[derive(Serialize)]
struct Caller<'a> {
    name: Option<&'a str>,
    file: Option<&'a str>,
    line: Option<u32>,
    column: Option<u32>,
    calls: u64,
}

#[derive(Serialize)]
pub struct LogRow<'a> {
    pid: u32,
    tid: u32,
    depth: u32,
    #[serde(flatten)]
    identity: Identity<'a>,
    start_ms: f64,
    duration_ms: f64,
    resumed: bool,
}

pub fn summary(trace: &Trace) -> Summary<'_> {
    Summary {
        timed: trace.is_timed,
        calls: trace.calls(),
        lost_calls: trace.lost_calls,
        untraced_dependencies: trace.untraced_dependencies,
        subtracted_ms: ms_of_ns(trace.subtracted_ns),
        call_costs: &trace.call_costs,
        log_limit: trace.log_limit,
        log_end_ms: trace.log_end_ns().map(ms_of_ns),
    }
}

pub fn calls<'a>(profile: &'a Profile, trace: &Trace, row: &Ranked) -> Calls<'a> {
    let caller = |&(caller, calls): &(Option<Id<Function>>, u64)| {
        let caller = caller.map(|caller| &profile.functions[caller]);
        Caller {
            name: caller.map(|caller| caller.name.as_str()),
            file: caller.and_then(|caller| caller.file.as_deref()),
            line: caller.and_then(|caller| caller.line),
            column: caller.and_then(|caller| caller.column),
            calls,
        }
    };
    Calls {
        calls: Some(row.sums.calls),
        mean_ms: row.mean_ns().map(|ns| ns / 1e6),
        worst_ms: trace.is_timed.then(|| ms_of_ns(row.sums.worst_ns)),
        elapsed: row.sums.elapsed.map(|elapsed| Elapsed {
            calls: elapsed.calls,
            total_ms: ms_of_ns(elapsed.total_ns),
            mean_ms: elapsed.mean_ns() / 1e6,
            worst_ms: ms_of_ns(elapsed.worst_ns),
        }),
        callers: row.callers.iter().map(caller).collect(),
    }
}

pub fn log<'a>(profile: &'a Profile, trace: &Trace) -> Vec<LogRow<'a>> {
    let calls = trace.threads.iter().flat_map(|thread| thread.log.iter().map(move |call| (thread, call)));
    let rows = calls.map(|(thread, call)| LogRow {
        pid: thread.pid,
        tid: thread.tid,
        depth: call.depth,
        identity: identity(profile, &profile.functions[call.function]),
        start_ms: ms_of_ns(call.start_ns),
        duration_ms: ms_of_ns(call.duration_ns),
        resumed: call.is_resumed,
    });
    rows.collect()
}
