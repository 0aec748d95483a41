//! Reads one thread's calls, and closes those that were still open when it ended.

use std::sync::atomic::Ordering;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use skink_profile::secrets::command_line;
use skink_profile::trace::{CallPath, Edge, Elapsed, FunctionCalls, LoggedCall, TracedThread};
use skink_profile::{Function, Id, Profile};
use skink_trace_memory::records::{LOG_ENTRY_WORDS, LogEntry, Path, Process, Thread};
use skink_trace_memory::{Arena, Ref};

use crate::functions::Functions;
use crate::time::Timescale;

type Map<K, V> = IndexMap<K, V, FxBuildHasher>;

/// The caller id that the JavaScript probes use when no traced function is running.
const NO_CALLER: u32 = 1;
/// Upper bounds on the size of a log chunk and of a table of slots.
const MAX_CHUNK_ENTRIES: u32 = 1 << 10;
const MAX_SLOTS: usize = 1 << 16;
/// This is days of nothing but calls. It keeps a corrupted count from overflowing a sum.
const MAX_CALLS: u64 = 1 << 48;

pub struct Reader<'a> {
    pub arena: Arena,
    pub scale: Timescale,
    pub is_timed: bool,
    /// Oldest first.
    pub processes: &'a [&'static Process],
}

pub struct ReadThread {
    pub calls: TracedThread,
    pub subtracted_ns: u64,
    pub start_ns: u64,
    pub end_ns: u64,
    /// For each logged call: its path, and when it ended.
    pub spans: Vec<(u32, u64)>,
}

/// The sums so far. Self times are in ticks, and may be negative.
#[derive(Default)]
struct Sums {
    paths: Map<(Option<u32>, Id<Function>), (u64, i64)>,
    edges: Map<(Option<Id<Function>>, Id<Function>), u64>,
    /// For each raw path, by its offset in the arena: the path that gets its time, and whether that is its own and
    /// not its caller's.
    homes: FxHashMap<u32, (Option<u32>, bool)>,
}

/// Yields each caller, callee and count that the JavaScript probes recorded on their own.
fn counted_edges(arena: Arena, thread: &Thread) -> impl Iterator<Item = (u32, u32, u64)> {
    let slots =
        arena.words(thread.edge_slots.get(), 2 * MAX_SLOTS.min(thread.edge_slot_count.get() as usize));
    let in_slots = slots.unwrap_or_default().as_chunks().0.iter().map(|[ids, count]| {
        let ids = ids.load(Ordering::Relaxed).to_ne_bytes();
        let [caller, callee] = std::array::from_fn(|index| u32::from_ne_bytes(ids.as_chunks().0[index]));
        (caller, callee, f64::from_bits(count.load(Ordering::Relaxed)) as u64)
    });
    let others = arena
        .list(&thread.edges)
        .into_iter()
        .map(|edge| (edge.caller.get(), edge.callee.get(), edge.calls.get()));
    in_slots.chain(others).filter(|&(.., calls)| calls > 0)
}

pub fn function_offsets(arena: Arena, thread: &Thread) -> impl Iterator<Item = u32> {
    let counted = counted_edges(arena, thread).flat_map(|(caller, callee, _)| [caller, callee]);
    arena.list(&thread.tallies).into_iter().map(|tally| tally.function.get().0).chain(counted)
}

impl Sums {
    fn path(&mut self, parent: Option<u32>, function: Id<Function>, calls: u64) -> u32 {
        let entry = self.paths.entry((parent, function));
        let index = entry.index() as u32;
        let (sum, _) = entry.or_default();
        *sum = sum.saturating_add(calls);
        index
    }

    fn edge(&mut self, caller: Option<Id<Function>>, callee: Id<Function>, calls: u64) {
        let sum = self.edges.entry((caller, callee)).or_default();
        *sum = sum.saturating_add(calls).min(MAX_CALLS);
    }

    fn function_of(&self, path: u32) -> Option<Id<Function>> {
        self.paths.get_index(path as usize).map(|(&(_, function), _)| function)
    }
}

impl Reader<'_> {
    /// Estimates the clock value at which the thread stopped.
    fn end_of(&self, thread: &Thread, process: &Process) -> u64 {
        let last_probe = (thread.last.get() as u64).wrapping_add(thread.skew.get());
        let pid = process.pid.get();
        let replaced = || {
            let later = self
                .processes
                .iter()
                .filter(|other| other.pid.get() == pid && other.start.get() > process.start.get());
            later.map(|other| other.start.get()).min()
        };
        // The command's own process, and any that still runs, lasts until the recording ends. For another that was
        // killed, only its last probe is known.
        let lasted = || {
            let is_command = self.processes.first().is_some_and(|first| first.pid.get() == pid);
            (is_command || std::path::Path::new(&format!("/proc/{pid}")).exists()).then_some(self.scale.end)
        };
        let stamped = [thread.end.get(), process.end.get()].into_iter().find(|&end| end != 0);
        stamped.or_else(replaced).or_else(lasted).unwrap_or(0).max(last_probe)
    }

    pub fn read(&self, thread: &Thread, functions: &mut Functions, profile: &mut Profile) -> ReadThread {
        let (arena, scale) = (self.arena, self.scale);
        let process = arena.get(thread.process.get());
        let end = process.filter(|_| self.is_timed).map_or(0, |process| self.end_of(thread, process));
        let own_end = end.wrapping_sub(thread.skew.get()) as i64;

        let mut sums = Sums::default();
        for path in arena.list(&thread.paths).into_iter().skip(1) {
            let is_current = self.is_timed && arena.offset_of(path).0 == thread.current.get().0;
            let unfinished = if is_current { own_end.wrapping_sub(thread.last.get()) } else { 0 };
            self.add_path(path, path.own.get().wrapping_add(unfinished), &mut sums, functions, profile);
        }
        for (caller, callee, calls) in counted_edges(arena, thread) {
            let caller = (caller != NO_CALLER).then(|| functions.get(caller, profile)).flatten();
            if let Some(callee) = functions.get(callee, profile) {
                sums.edge(caller, callee, calls);
            }
        }

        let mut rows = Map::<Id<Function>, FunctionCalls>::default();
        let mut add = |row: FunctionCalls| {
            rows.entry(row.function).or_insert(FunctionCalls::none(row.function)).add(&row)
        };
        for (&(_, function), &calls) in &sums.edges {
            add(FunctionCalls { calls, ..FunctionCalls::none(function) });
        }
        for tally in arena.list(&thread.tallies) {
            let Some(function) = functions.get(tally.function.get().0, profile) else { continue };
            let unfinished = if tally.open.get() > 0 && self.is_timed {
                own_end.wrapping_sub(tally.opened.get())
            } else {
                0
            };
            let [total_ns, worst_ns] =
                [tally.total.get().wrapping_add(unfinished), tally.worst.get().max(unfinished)]
                    .map(|ticks| scale.ns(ticks));
            let elapsed = (tally.finished.get() > 0).then(|| Elapsed {
                calls: tally.finished.get().min(MAX_CALLS),
                // Calls overlap, so their sum may be longer than the recording.
                total_ns: scale.exact_ns(tally.elapsed.get()).round() as u64,
                worst_ns: scale.ns(tally.worst_elapsed.get() as i64),
            });
            add(FunctionCalls { total_ns, worst_ns, elapsed, ..FunctionCalls::none(function) });
        }
        let paths = self.share_out_self_times(&sums, &mut rows);
        let (log, spans) = self.log(thread, &sums, (end, own_end));
        let edges = sums.edges.into_iter().filter(|&(_, calls)| calls > 0);
        let calls = TracedThread {
            pid: process.map_or(0, |process| process.pid.get()),
            tid: thread.tid.get(),
            process: command_line(process.iter().flat_map(|process| arena.items(process.arguments.get()))),
            name: arena.text(thread.name.get()),
            functions: rows.into_values().collect(),
            edges: edges.map(|((caller, callee), calls)| Edge { caller, callee, calls }).collect(),
            paths,
            log,
            log_end_ns: Some(thread.log_end.get()).filter(|&end| end != 0).map(|end| scale.time_ns(end)),
        };
        let [start_ns, end_ns] = [thread.start.get(), end].map(|ticks| scale.time_ns(ticks));
        ReadThread { calls, subtracted_ns: scale.ns(thread.skew.get() as i64), start_ns, end_ns, spans }
    }

    /// An excluded function gives its time to its caller, and its callees become its caller's.
    fn add_path(
        &self,
        path: &Path,
        own: i64,
        sums: &mut Sums,
        functions: &mut Functions,
        profile: &mut Profile,
    ) {
        let mut function_of = |tally| {
            functions
                .get(self.arena.get::<skink_trace_memory::records::Tally>(tally)?.function.get().0, profile)
        };
        let (function, direct_caller) = (function_of(path.tally.get()), function_of(path.caller.get()));
        let (parent, caller) = match path.parent.get().0 {
            0 => {
                let outside = functions.outside_tree(profile);
                let root = sums.path(None, outside, 0);
                let parent = direct_caller
                    .filter(|_| function.is_none())
                    .map_or(root, |caller| sums.path(Some(root), caller, 0));
                (Some(parent), direct_caller.or(Some(outside)))
            }
            offset => {
                let parent = sums.homes.get(&offset).and_then(|&(home, _)| home);
                (parent, parent.and_then(|parent| sums.function_of(parent)))
            }
        };
        let home = function.map(|function| {
            sums.edge(caller, function, path.calls.get());
            sums.path(parent, function, path.calls.get())
        });
        if let Some(home) = home.or(parent) {
            let (_, sum) = &mut sums.paths[home as usize];
            *sum = sum.saturating_add(own);
        }
        sums.homes.insert(self.arena.offset_of(path).0, (home.or(parent), home.is_some()));
    }

    /// After the probes' average cost is subtracted, one path's time may be negative. Clamping each path to zero
    /// would overstate the sum, so a function's total is computed first and then divided among its paths.
    fn share_out_self_times(
        &self,
        sums: &Sums,
        rows: &mut Map<Id<Function>, FunctionCalls>,
    ) -> Vec<CallPath> {
        let mut totals = FxHashMap::<Id<Function>, (i64, i64)>::default();
        for (&(_, function), &(_, own)) in &sums.paths {
            let (net, positive) = totals.entry(function).or_default();
            (*net, *positive) = (net.saturating_add(own), positive.saturating_add(own.max(0)));
        }
        for row in rows.values_mut() {
            row.self_ns = totals.get(&row.function).map_or(0, |&(net, _)| self.scale.ns(net));
            row.total_ns = row.total_ns.max(row.self_ns);
            row.worst_ns = row.worst_ns.max(row.total_ns.checked_div(row.calls).unwrap_or(0));
        }
        let paths = sums.paths.iter().map(|(&(parent, function), &(calls, own))| {
            let (net, positive) = totals[&function];
            let self_ns = self.scale.ns((own.max(0) as f64 * net as f64 / positive.max(1) as f64) as i64);
            CallPath { parent, function, calls, self_ns }
        });
        paths.collect()
    }

    fn log(
        &self,
        thread: &Thread,
        sums: &Sums,
        (end, own_end): (u64, i64),
    ) -> (Vec<LoggedCall>, Vec<(u32, u64)>) {
        let entries = self.arena.list(&thread.log).into_iter().flat_map(|chunk| {
            let offsets = (0..chunk.capacity.get().min(MAX_CHUNK_ENTRIES))
                .map(|index| chunk.first.get().0.wrapping_add(index * LOG_ENTRY_WORDS));
            offsets.map_while(|offset| self.arena.get(Ref::<LogEntry>::at(offset)))
        });
        let (mut log, mut spans) = (Vec::new(), Vec::new());
        // The raw depths of the open calls that are kept.
        let mut open: Vec<u64> = Vec::new();
        for entry in entries.take_while(|entry| entry.what.get() != 0) {
            let (what, raw_depth) = (entry.what.get(), entry.what.get() >> 33);
            while open.pop_if(|depth| *depth >= raw_depth).is_some() {}
            let Some(&(Some(path), true)) = sums.homes.get(&(what as u32)) else { continue };
            let Some(function) = sums.function_of(path) else { continue };
            let (end, own) = match entry.end.get() {
                0 => (end, own_end.wrapping_sub(entry.own.get())),
                end => (end, entry.own.get()),
            };
            let [start_ns, end_ns] = [entry.start.get(), end].map(|ticks| self.scale.time_ns(ticks));
            let duration_ns = self.scale.ns(own);
            log.push(LoggedCall {
                function,
                depth: open.len() as u32,
                start_ns,
                duration_ns,
                is_resumed: what >> 32 & 1 == 1,
                overhead_ns: end_ns.saturating_sub(start_ns).saturating_sub(duration_ns),
            });
            spans.push((path, end_ns));
            open.push(raw_depth);
        }
        (log, spans)
    }
}
