//! Narrows a traced thread to some functions or to a time range.

use std::ops::Range;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{CallPath, Edge, FunctionCalls, TracedThread};
use crate::{Function, Id};

type Map<K, V> = IndexMap<K, V, FxBuildHasher>;

impl TracedThread {
    /// Keeps the wanted functions' sums and edges, the paths through them, and their logged calls with all nested
    /// calls.
    pub fn keep_functions(&mut self, is_wanted: impl Fn(Id<Function>) -> bool) {
        self.functions.retain(|row| is_wanted(row.function));
        self.edges.retain(|edge| is_wanted(edge.callee) || edge.caller.is_some_and(&is_wanted));

        let mut is_within: Vec<bool> = Vec::with_capacity(self.paths.len());
        for path in &self.paths {
            is_within.push(
                is_wanted(path.function) || path.parent.is_some_and(|parent| is_within[parent as usize]),
            );
        }
        let mut is_kept = is_within.clone();
        for (index, path) in self.paths.iter().enumerate().rev() {
            if let Some(parent) = path.parent {
                is_kept[parent as usize] |= is_kept[index];
            }
        }
        let (mut kept, mut new_indexes) = (Vec::new(), Vec::new());
        for (index, path) in self.paths.iter().enumerate() {
            new_indexes.push(kept.len() as u32);
            let parent = path.parent.map(|parent| new_indexes[parent as usize]);
            let self_ns = if is_within[index] { path.self_ns } else { 0 };
            if is_kept[index] {
                kept.push(CallPath { parent, self_ns, ..*path });
            }
        }
        self.paths = kept;

        let mut top = None;
        self.log.retain_mut(|call| {
            top = top.filter(|&top| call.depth > top).or(is_wanted(call.function).then_some(call.depth));
            if let Some(top) = top {
                call.depth -= top;
            }
            top.is_some()
        });
    }

    /// Keeps the calls that ran in `time_ns`, and recomputes the sums from their parts in it. A call is counted where
    /// it begins, so both the counts and the times of adjacent ranges add up. The log must cover the whole
    /// range. Elapsed times are dropped, since the log does not say which call a resumed stretch belongs to.
    pub fn keep_time(&mut self, time_ns: Range<u64>) {
        self.log_end_ns = None;
        let mut durations_ns = self.log_durations_within(&time_ns).into_iter();
        let (mut paths, mut edges) = (Map::<_, (CallPath, i128)>::default(), Map::<_, u64>::default());
        let mut functions = Map::<Id<Function>, FunctionCalls>::default();
        // Each open call, with its path if it is kept.
        let mut open: Vec<(Id<Function>, Option<usize>)> = Vec::new();
        let (mut kept_open, mut recursions) =
            (Vec::<usize>::new(), FxHashMap::<Id<Function>, u32>::default());
        self.log.retain_mut(|call| {
            for (function, _) in open.drain(call.depth as usize..).filter(|(_, path)| path.is_some()) {
                kept_open.pop();
                recursions.entry(function).and_modify(|count| *count -= 1);
            }
            let (function, caller) = (call.function, open.last().copied());
            let Some(duration_ns) = durations_ns.next().flatten() else {
                open.push((function, None));
                return false;
            };
            let earlier_calls = u64::from(!call.is_resumed && call.start_ns < time_ns.start);
            let calls = u64::from(!call.is_resumed) - earlier_calls;
            *edges.entry((caller.map(|(caller, _)| caller), function)).or_default() += calls;
            let parent = kept_open.last().copied();
            if let Some(parent) = parent {
                paths[parent].1 -= i128::from(duration_ns);
            }
            let entry = paths.entry((parent, function));
            call.depth = kept_open.len() as u32;
            open.push((function, Some(entry.index())));
            kept_open.push(entry.index());
            let new = CallPath { parent: parent.map(|parent| parent as u32), function, calls: 0, self_ns: 0 };
            let (path, self_ns) = entry.or_insert((new, 0));
            (path.calls, *self_ns) = (path.calls + calls, *self_ns + i128::from(duration_ns));

            let depth = recursions.entry(function).or_default();
            let total_ns = if *depth == 0 { duration_ns } else { 0 };
            *depth += 1;
            let sums = FunctionCalls {
                calls,
                earlier_calls,
                total_ns,
                worst_ns: duration_ns,
                ..FunctionCalls::none(function)
            };
            functions.entry(function).or_insert(FunctionCalls::none(function)).add(&sums);
            true
        });
        let finish =
            |(path, self_ns): (CallPath, i128)| CallPath { self_ns: self_ns.try_into().unwrap_or(0), ..path };
        self.paths = paths.into_values().map(finish).collect();
        for path in &self.paths {
            functions[&path.function]
                .add(&FunctionCalls { self_ns: path.self_ns, ..FunctionCalls::none(path.function) });
        }
        self.functions = functions.into_values().collect();
        let edges = edges.into_iter().filter(|&(_, calls)| calls > 0);
        self.edges = edges.map(|((caller, callee), calls)| Edge { caller, callee, calls }).collect();
    }
}
