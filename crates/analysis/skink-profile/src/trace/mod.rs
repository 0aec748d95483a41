//! The calls that `skink trace` recorded.
//!
//! These types are serialized directly into the saved file, so a field may be added, with a default, but never
//! renamed or removed. The numerous kinds of row are saved as arrays.

mod clip;
mod narrow;
mod ranking;
mod tree;

use std::ops::Range;

pub use ranking::{Ranked, ranking};
use serde::{Deserialize, Serialize};
pub use tree::{CallNode, call_tree};

use crate::{Function, Id};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Trace {
    /// Whether calls were timed. If they were only counted, the times here are 0 and the profile has samples.
    pub is_timed: bool,
    /// The overhead that was subtracted from the times: the probes' cost, and Skink's other work in the traced
    /// threads.
    pub subtracted_ns: u64,
    /// The calibrated overhead of one call, for each kind of code that ran.
    pub call_costs: Vec<CallCost>,
    /// The most calls that the log could hold.
    pub log_limit: u64,
    /// Calls that could not be recorded, and are missing from every count.
    pub lost_calls: u64,
    /// The number of files in `node_modules` that were not traced.
    pub untraced_dependencies: u64,
    /// The range of time that a filter has left. The log has the whole of each call that ran in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_ns: Option<Range<u64>>,
    pub threads: Vec<TracedThread>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallCost {
    /// `native`, `Node.js` or `SpiderMonkey`.
    pub code: String,
    pub ns: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TracedThread {
    pub pid: u32,
    pub tid: u32,
    pub process: String,
    pub name: String,
    /// One row for each function. These and the edges are exact, even if the tree and the log are incomplete.
    pub functions: Vec<FunctionCalls>,
    pub edges: Vec<Edge>,
    /// The call tree. A path's parent comes before it.
    pub paths: Vec<CallPath>,
    /// Individual calls, in the order in which they began.
    pub log: Vec<LoggedCall>,
    /// When the log filled up, relative to the start of the recording.
    pub log_end_ns: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FunctionCalls {
    pub function: Id<Function>,
    pub calls: u64,
    /// The calls that were under way when a filter's time range began. Their time in the range is in the sums, but
    /// they are not in `calls`.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub earlier_calls: u64,
    pub self_ns: u64,
    /// A recursive call's time counts once.
    pub total_ns: u64,
    pub worst_ns: u64,
    /// It is `None` unless the function is async and a timed call of it has finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub elapsed: Option<Elapsed>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// The times of an async function's calls from first entry to final exit, which include the time that they were
/// suspended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Elapsed {
    /// The number of calls that finished. No others are in the times.
    pub calls: u64,
    /// Calls that overlap each count in full.
    pub total_ns: u64,
    pub worst_ns: u64,
}

impl Elapsed {
    pub fn mean_ns(&self) -> f64 {
        self.total_ns as f64 / self.calls.max(1) as f64
    }
}

/// Declares a struct that is saved as an array of its fields.
macro_rules! rows {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $kind:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
        pub struct $name { $($(#[$field_doc])* pub $field: $kind,)* }

        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                ($(self.$field,)*).serialize(serializer)
            }
        }
    )*};
}

rows! {
    Edge {
        /// The nearest traced function on the stack.
        caller: Option<Id<Function>>,
        callee: Id<Function>,
        calls: u64,
    }

    CallPath {
        /// An index into the thread's paths.
        parent: Option<u32>,
        function: Id<Function>,
        calls: u64,
        self_ns: u64,
    }

    /// A call, or one stretch of a call that is suspended and resumed.
    LoggedCall {
        function: Id<Function>,
        /// At most one more than the previous entry's depth.
        depth: u32,
        /// Since the recording began.
        start_ns: u64,
        duration_ns: u64,
        is_resumed: bool,
        /// The overhead that was subtracted from the duration. Version 1 files lack it.
        #[serde(default)]
        overhead_ns: u64,
    }
}

impl FunctionCalls {
    pub fn none(function: Id<Function>) -> Self {
        FunctionCalls {
            function,
            calls: 0,
            earlier_calls: 0,
            self_ns: 0,
            total_ns: 0,
            worst_ns: 0,
            elapsed: None,
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.earlier_calls = self.earlier_calls.saturating_add(other.earlier_calls);
        self.self_ns = self.self_ns.saturating_add(other.self_ns);
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        self.worst_ns = self.worst_ns.max(other.worst_ns);
        if let Some(other) = other.elapsed {
            let own = self.elapsed.get_or_insert_default();
            own.calls = own.calls.saturating_add(other.calls);
            own.total_ns = own.total_ns.saturating_add(other.total_ns);
            own.worst_ns = own.worst_ns.max(other.worst_ns);
        }
    }
}

impl Trace {
    pub fn calls(&self) -> u64 {
        let functions = self.threads.iter().flat_map(|thread| &thread.functions);
        functions.fold(0, |sum, function| sum.saturating_add(function.calls))
    }

    /// The earliest moment from which some thread's calls are missing from the log.
    pub fn log_end_ns(&self) -> Option<u64> {
        self.threads.iter().filter_map(|thread| thread.log_end_ns).min()
    }

    /// Whether the log holds every call that began before this time.
    pub fn is_logged_until(&self, time_us: u64) -> bool {
        self.is_timed && self.log_end_ns().is_none_or(|end_ns| time_us <= end_ns / 1000)
    }

    pub fn functions_mut(&mut self) -> impl Iterator<Item = &mut Id<Function>> {
        self.threads.iter_mut().flat_map(|thread| {
            (thread.functions.iter_mut().map(|row| &mut row.function))
                .chain(
                    thread.edges.iter_mut().flat_map(|edge| edge.caller.iter_mut().chain([&mut edge.callee])),
                )
                .chain(thread.paths.iter_mut().map(|path| &mut path.function))
                .chain(thread.log.iter_mut().map(|call| &mut call.function))
        })
    }

    /// Whether each path follows its parent, the log's depths nest, and the edges can be summed without overflow.
    pub fn is_consistent(&self) -> bool {
        let mut edges = self.threads.iter().flat_map(|thread| &thread.edges);
        edges.try_fold(0, |sum: u64, edge| sum.checked_add(edge.calls)).is_some()
            && self.threads.iter().all(|thread| {
                let deepest =
                    std::iter::once(0).chain(thread.log.iter().map(|call| call.depth.saturating_add(1)));
                thread
                    .paths
                    .iter()
                    .zip(0..)
                    .all(|(path, index)| path.parent.is_none_or(|parent| parent < index))
                    && thread.log.iter().zip(deepest).all(|(call, deepest)| call.depth <= deepest)
            })
    }
}
