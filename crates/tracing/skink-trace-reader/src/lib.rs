//! Creates the shared memory of a trace, and turns what the probes left in it into a profile.
//!
//! Call [`Session::start`] before the command runs, and [`Session::finish`] after it has ended. The targets could
//! have written anything to that memory, so every offset and number is checked, and no sum overflows.

#![cfg(target_os = "linux")]
#![forbid(unsafe_code)]

mod functions;
mod sampled;
mod scripts;
mod thread;
mod time;
mod timeline;

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::Path;

use indexmap::IndexSet;
use skink_profile::Profile;
use skink_profile::text::counted;
use skink_profile::trace::{CallCost, Trace};
use skink_sources::Scripts;
pub use skink_trace_memory::Selection;
use skink_trace_memory::clock::Clock;
use skink_trace_memory::records::Topic;
use skink_trace_memory::{Arena, MAX_PATH_DEPTH, MAX_PATHS};

use self::functions::Functions;
use self::time::{Moment, Timescale};

/// How many of the targets' warnings are kept.
const MAX_WARNINGS: usize = 50;

pub struct Options {
    pub is_timed: bool,
    /// The folder that patterns are relative to.
    pub folder: String,
    pub includes: Vec<String>,
    pub excludes: Vec<String>,
    /// Absolute paths of libraries.
    pub listeners: Vec<String>,
    pub log_limit: u64,
}

/// A trace in progress. The trace agent finds its memory among this process's open files.
pub struct Session {
    arena: Arena,
    _file: File,
    clock: Clock,
    start: Moment,
    selection: Selection,
    is_timed: bool,
    log_limit: u64,
}

impl Session {
    pub fn start(options: &Options, node_loader: &Path) -> io::Result<Self> {
        let selection = Selection::new(&options.folder, &options.includes, &options.excludes)
            .map_err(io::Error::other)?;
        let ((arena, file), clock) = (Arena::create()?, Clock::best());
        let list = |items: &[String]| {
            arena.add_text(items.iter().flat_map(|item| [item, "\0"]).collect::<String>().as_bytes())
        };
        let header = arena.header();
        header.is_timed.set(options.is_timed.into());
        header.uses_counter.set(clock.uses_counter.into());
        header.folder.set(arena.add_text(options.folder.as_bytes()));
        header.includes.set(list(&options.includes));
        header.excludes.set(list(&options.excludes));
        header.listeners.set(list(&options.listeners));
        header.node_loader.set(arena.add_text(node_loader.as_os_str().as_encoded_bytes()));
        header.paths_left.set(MAX_PATHS);
        header.log_entries_left.set(options.log_limit);
        let (is_timed, log_limit) = (options.is_timed, options.log_limit);
        Ok(Session { arena, _file: file, clock, start: Moment::now(clock), selection, is_timed, log_limit })
    }

    /// Adds the calls to `profile`, whose recording began at `origin_ns` on the monotonic clock and has just ended.
    /// Returns the texts that were compiled from memory, for [`skink_sources::map_traced`].
    pub fn finish(self, profile: &mut Profile, origin_ns: u64) -> Scripts {
        self.arena.header().is_closed.set(1);
        self.add_calls(profile, origin_ns)
    }

    /// Like [`finish`](Self::finish), for a trace that goes on. A call that is under way counts up to the profile's end.
    pub fn add_calls(&self, profile: &mut Profile, origin_ns: u64) -> Scripts {
        let (arena, header) = (self.arena, self.arena.header());
        let scale = Timescale::new(self.start, Moment::now(self.clock), origin_ns, profile.run.duration_us);
        let mut warnings = IndexSet::new();
        let (threads, processes) = (arena.list(&header.threads), arena.list(&header.processes));
        let mut functions = Functions::read(arena, scale, &threads, &self.selection, profile, &mut warnings);

        let sampled_cost_ns = sampled::join(profile, &functions);
        let tiers = self.is_timed.then(|| sampled::keep_tiers(profile));

        let mut trace = Trace {
            is_timed: self.is_timed,
            log_limit: self.log_limit,
            lost_calls: header.lost_calls.get(),
            ..Trace::default()
        };
        let reader = thread::Reader { arena, scale, is_timed: self.is_timed, processes: &processes };
        for thread in threads {
            let read = reader.read(thread, &mut functions, profile);
            if !read.calls.functions.is_empty() {
                trace.subtracted_ns = trace.subtracted_ns.saturating_add(read.subtracted_ns);
                if let Some(tiers) = &tiers {
                    timeline::add_thread(&read, &functions, tiers, profile);
                }
                trace.threads.push(read.calls);
            }
        }
        if self.is_timed {
            profile.measure = skink_profile::Measure::ElapsedTime;
            let costs = [
                ("native", &header.native_cost, functions.has_native),
                ("Node.js", &header.node_cost, functions.has_script),
                ("SpiderMonkey", &header.gjs_cost, functions.has_script),
            ];
            trace.call_costs = (costs.into_iter().filter(|&(_, cost, has_run)| has_run && cost.get() > 0))
                .map(|(code, cost, _)| CallCost {
                    code: code.to_owned(),
                    ns: (scale.exact_ns(cost.get()) * 20.0).round() / 10.0,
                })
                .collect();
        } else {
            trace.subtracted_ns = sampled_cost_ns;
        }

        let notes = arena.list(&header.notes);
        let texts = |topic: Topic| {
            notes
                .iter()
                .filter(move |note| note.topic.get() == topic as u32)
                .map(|note| arena.text(note.text.get()))
        };
        trace.untraced_dependencies = texts(Topic::Dependency).collect::<BTreeSet<_>>().len() as u64;
        warnings.extend(texts(Topic::Warning));
        if warnings.len() > MAX_WARNINGS {
            let more = warnings.split_off(MAX_WARNINGS).len();
            warnings.insert(format!("There were {} like those.", counted(more, "more warning")));
        }
        let has_failed_node = processes.iter().any(|process| process.awaits_loader.get() != 0);
        let unmapped = header.unmapped_programs.get();
        let own = [
            (trace.lost_calls > 0).then(|| {
                let calls = counted(trace.lost_calls, "call");
                format!("{calls} could not be traced: in a signal handler that interrupted a probe, in the child of `vfork`, before libc had started, or for lack of memory.")
            }),
            (header.is_full.get() != 0).then(|| {
                format!("The trace filled its {} MiB of memory. Functions met after that are missing.", Arena::BYTES >> 20)
            }),
            functions.has_overflow().then(|| {
                format!(
                    "The call tree holds {MAX_PATHS} paths, up to {MAX_PATH_DEPTH} calls deep. Other calls are below {}. \
                     Each function's sums and callers are still exact.",
                    functions::OUTSIDE_TREE
                )
            }),
            (unmapped > 0).then(|| {
                let programs = counted(unmapped, "program");
                format!("{programs} ran untraced, since the trace needs 1 GiB of address space. Raise `ulimit -v`.")
            }),
            (processes.is_empty() && unmapped == 0).then(|| "No process loaded the probes.".to_owned()),
            (has_failed_node && trace.threads.is_empty())
                .then(|| "Node.js did not load the probes: it ran no script, or has addons turned off.".to_owned()),
        ];
        profile.run.warnings.splice(..0, own.into_iter().flatten().chain(warnings));
        profile.trace = Some(trace);
        functions.scripts
    }
}

#[cfg(test)]
mod tests;
