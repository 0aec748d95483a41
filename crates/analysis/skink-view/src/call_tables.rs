//! A trace's calls as the page reads them. `page/call-counts.js` has the same types.
//!
//! Samples weigh whole microseconds, so they lack the paths of the shortest calls. The page gets each thread's exact
//! paths and its log instead, with a stack for each. Times are in nanoseconds.

use std::ops::Range;

use serde::Serialize;
use skink_profile::trace::{Trace, TracedThread};
use skink_profile::{Category, Frame, Function, FunctionKind, Id, Profile, Stack, Thread};

use crate::packed::Packed;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CallTables {
    is_timed: bool,
    /// The range that a filter has left, if any. The log has the whole of each call that ran in it.
    kept: Option<Range<u64>>,
    threads: Vec<ThreadCalls>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ThreadCalls {
    /// An index into the profile's threads.
    thread: usize,
    /// The caller, the callee and the count. Only a trace without times needs them, since it has no paths.
    edges: Vec<(Option<Id<Function>>, Id<Function>, u64)>,
    paths: Paths,
    log: Log,
    log_end: Option<u64>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Paths {
    stacks: Packed,
    calls: Packed,
    self_times: Packed,
}

#[derive(Default, Serialize)]
struct Log {
    stacks: Packed,
    depths: Packed,
    /// Each call's start since that of the one before it.
    gaps: Packed,
    /// The time from each call's start to its end.
    intervals: Packed,
    durations: Packed,
    resumed: Packed,
}

impl CallTables {
    /// Adds to `profile` the stacks and the threads that have calls but no samples.
    pub fn of(trace: &Trace, profile: &mut Profile) -> Self {
        let mut frames = Vec::from_iter(profile.functions.iter().map(|(id, function)| {
            let is_guest = function.kind == FunctionKind::Guest;
            Frame::new(id, if is_guest { Category::JavaScript } else { Category::Native })
        }));
        for frame in profile.frames.values() {
            frames[frame.function.index()] = *frame;
        }
        let thread_calls = |traced: &TracedThread| {
            let edges = traced.edges.iter().filter(|_| !trace.is_timed);
            let mut push =
                |parent, function: Id<Function>| profile.push_frame(parent, frames[function.index()]);
            let (paths, log) = if trace.is_timed {
                (paths(traced, &mut push), log(traced, &mut push))
            } else {
                Default::default()
            };
            ThreadCalls {
                thread: thread_index(traced, profile),
                edges: edges.map(|edge| (edge.caller, edge.callee, edge.calls)).collect(),
                paths,
                log,
                log_end: traced.log_end_ns,
            }
        };
        let threads = trace.threads.iter().map(thread_calls).collect();
        CallTables { is_timed: trace.is_timed, kept: trace.kept_ns.clone(), threads }
    }
}

fn thread_index(traced: &TracedThread, profile: &mut Profile) -> usize {
    let namesakes =
        profile.threads.iter().enumerate().filter(|(_, own)| (own.pid, own.tid) == (traced.pid, traced.tid));
    let known = namesakes.max_by_key(|(_, own)| own.process == traced.process).map(|(index, _)| index);
    known.unwrap_or_else(|| {
        let (process, name) = (traced.process.clone(), traced.name.clone());
        profile.threads.push(Thread { pid: traced.pid, tid: traced.tid, process, name, ..Thread::default() });
        profile.threads.len() - 1
    })
}

fn paths(
    traced: &TracedThread,
    push: &mut impl FnMut(Option<Id<Stack>>, Id<Function>) -> Id<Stack>,
) -> Paths {
    let mut stacks = Vec::with_capacity(traced.paths.len());
    for path in &traced.paths {
        stacks.push(push(path.parent.map(|parent| stacks[parent as usize]), path.function));
    }
    Paths {
        stacks: stacks.iter().map(|stack| stack.index() as u64).collect(),
        calls: traced.paths.iter().map(|path| path.calls).collect(),
        self_times: traced.paths.iter().map(|path| path.self_ns).collect(),
    }
}

fn log(traced: &TracedThread, push: &mut impl FnMut(Option<Id<Stack>>, Id<Function>) -> Id<Stack>) -> Log {
    let (calls, mut open, mut last_ns) = (|| traced.log.iter(), Vec::new(), 0);
    let stacks = calls().map(|call| {
        open.truncate(call.depth as usize);
        let stack = push(open.last().copied(), call.function);
        open.push(stack);
        stack.index() as u64
    });
    Log {
        stacks: stacks.collect(),
        depths: calls().map(|call| call.depth.into()).collect(),
        gaps: calls()
            .map(|call| call.start_ns.saturating_sub(std::mem::replace(&mut last_ns, call.start_ns)))
            .collect(),
        intervals: calls().zip(traced.log_ends_ns()).map(|(call, end_ns)| end_ns - call.start_ns).collect(),
        durations: calls().map(|call| call.duration_ns).collect(),
        resumed: calls().map(|call| call.is_resumed.into()).collect(),
    }
}
