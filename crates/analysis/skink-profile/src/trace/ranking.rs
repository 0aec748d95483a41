//! Sums a trace's calls by function, over all threads.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::FunctionCalls;
use crate::analysis::{function_weights, ranked};
use crate::{Function, Id, Profile};

/// One function's calls, over all threads.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranked {
    pub sums: FunctionCalls,
    /// Each caller and its number of calls to this function, most first. `None` means that no traced function was the
    /// caller.
    pub callers: Vec<(Option<Id<Function>>, u64)>,
}

impl Ranked {
    pub fn mean_ns(&self) -> Option<f64> {
        let calls = self.sums.calls.saturating_add(self.sums.earlier_calls);
        (calls > 0).then(|| self.sums.total_ns as f64 / calls as f64)
    }
}

/// Returns every function that was entered. If calls were only counted, the times come from the samples.
pub fn ranking(profile: &Profile) -> IndexMap<Id<Function>, Ranked, FxBuildHasher> {
    let mut rows = IndexMap::default();
    let Some(trace) = &profile.trace else { return rows };
    for thread in &trace.threads {
        for own in &thread.functions {
            let none = || Ranked { sums: FunctionCalls::none(own.function), callers: Vec::new() };
            rows.entry(own.function).or_insert_with(none).sums.add(own);
        }
        for edge in &thread.edges {
            rows.entry(edge.callee).and_modify(|row| row.callers.push((edge.caller, edge.calls)));
        }
    }
    for time in if trace.is_timed { Vec::new() } else { function_weights(profile) } {
        rows.entry(time.function).and_modify(|Ranked { sums, .. }| {
            (sums.self_ns, sums.total_ns) = (time.self_weight * 1000, time.total_weight * 1000);
        });
    }
    rows.values_mut().for_each(|row| row.callers = ranked(row.callers.drain(..)));
    rows
}
