//! Assembles records into a profile.
//!
//! The [`Assembler`] dispatches each record to the part that stores its kind. It reads no clock, so the same records
//! and times give the same profile. `snapshot` builds a profile from what is retained, and `retention` evicts old
//! data.

mod checkpoint;
mod code_frames;
mod contexts;
mod counters;
mod engines;
mod event_loop;
mod frame_table;
mod ledger;
mod live;
mod locate;
mod markers;
mod memory;
mod native;
mod origins;
mod recent;
mod requests;
mod resolve;
mod retention;
mod samples;
mod snapshot;
mod stacks;
mod tally;
#[cfg(test)]
mod tests;
mod thinning;
mod thread;
mod threads;
mod warnings;

use std::path::PathBuf;
use std::time::SystemTime;

use skink_profile::{Category, Marker};
use skink_sources::MapCache;
use skink_wire::UnwindRules;
use skink_wire::record::{
    self, Activity, Body, Clock, Envelope, Incident, InstanceId, Message, SamplingOverride, Topic,
};

pub use self::checkpoint::Checkpoint;
use self::checkpoint::Journaled;
use self::counters::Counters;
use self::engines::Engines;
use self::event_loop::LONG_TURN_NS;
use self::markers::MarkerLimits;
pub use self::native::AGENT_WORK_PREFIXES;
use self::origins::Origins;
use self::retention::Retention;
use self::samples::{PendingSample, SampleKind, Samples};
use self::tally::Tally;
use self::thread::Thread;
use self::threads::Threads;
use crate::Options;
use crate::decoder::{Event, RawMarker};
use crate::launches::Launches;
use crate::processes::Processes;
use crate::scheduling::Scheduled;
use crate::watcher::Waited;
use crate::window::{Contention, Losses, Window};

pub struct Assembler {
    pub options: Options,
    pub window: Window,
    pub processes: Processes,
    pub launches: Launches,
    /// The agent's file, if the processes were running before the recording.
    pub attached_agent: Option<PathBuf>,
    threads: Threads,
    samples: Samples,
    origins: Origins,
    engines: Engines,
    marker_limits: MarkerLimits,
    counters: Counters,
    tally: Tally,
    retention: Retention,
    journaled: Option<Journaled>,
    /// Only a recording with periods or checkpoints has one. In any other the next profile may be hours away, and a
    /// bundle's map can take more memory than all the samples.
    source_maps: Option<MapCache>,
}

impl Assembler {
    /// `origin_ns` and `started` are the same moment, on the monotonic clock and on the wall clock. `memory_budget` is
    /// called once, if the recording grows large.
    pub fn new(origin_ns: u64, started: SystemTime, options: Options, memory_budget: fn() -> usize) -> Self {
        let mut window = Window::new(origin_ns, started);
        window.set_paused(options.starts_paused, origin_ns);
        Assembler {
            attached_agent: None,
            options,
            window,
            processes: Processes::default(),
            launches: Launches::default(),
            threads: Threads::default(),
            samples: Samples::new(&options),
            origins: Origins::default(),
            engines: Engines::new(options.inline_caches),
            marker_limits: MarkerLimits::default(),
            counters: Counters::default(),
            tally: Tally::new(options.is_in_target),
            retention: Retention::new(origin_ns, memory_budget),
            journaled: None,
            source_maps: None,
        }
    }

    pub fn has_seen_a_process(&self) -> bool {
        self.tally.has_seen_a_thread()
    }

    pub fn on_message(&mut self, message: &Message) {
        let from = message.from;
        match message.body {
            Some(Body::Sample(sample)) => return self.on_sample(from, sample, message.trailer),
            // No decoder reads these, and a busy service sends a great many.
            Some(Body::Origin(origin)) => return self.on_origin(from, origin, message.trailer),
            Some(Body::Allocation(allocation)) => {
                return self.on_allocation(from, allocation, message.trailer);
            }
            Some(Body::Freed(freed)) => return self.on_freed(from, freed, message.trailer),
            Some(Body::HeapSize(size)) => return self.on_heap_size(from, size),
            Some(Body::JobEnd(job)) => return self.on_job_end(from, job),
            Some(Body::RequestWait(wait)) => return self.on_request_wait(from, wait),
            Some(Body::LoopSleep(sleep)) => return self.samples.requests.on_sleep(from, sleep.start_ns),
            Some(Body::RequestEnd(end)) => {
                return self.samples.requests.on_end(from, self.processes.get_or_add(from.instance).pid, end);
            }
            Some(body) => self.on_record(from, body, message.trailer),
            None => {}
        }
        let process = self.processes.get_or_add(from.instance);
        for event in self.engines.decode(message, process, self.window.origin_ns) {
            self.on_event(from, event);
        }
    }

    pub fn on_waited(&mut self, waited: &Waited) {
        if let Some(thread) = self.threads.find_mut(waited.instance, waited.tid) {
            thread.on_waited(waited, &mut self.samples.stacks);
        }
    }

    pub fn on_scheduled(&mut self, threads: &[Scheduled], throttled_ns: u64, now_ns: u64) {
        if threads.is_empty() && throttled_ns == 0 || self.window.is_paused() {
            return;
        }
        self.window.add_contention(Contention { throttled_ns, ..Contention::default() }, now_ns);
        for &Scheduled { instance, tid, running_ns, runnable_ns } in threads {
            self.window.add_contention(Contention { running_ns, runnable_ns, throttled_ns: 0 }, now_ns);
            self.samples.requests.on_runnable((instance, tid), now_ns, runnable_ns);
            if let Some(thread) = self.threads.find_mut(instance, tid).filter(|_| self.options.wall) {
                thread.on_runnable(now_ns, runnable_ns);
            }
        }
    }

    /// Call this after each drain of the ring. `losses` are the totals since the recording began.
    pub fn on_drained(&mut self, losses: Losses, now_ns: u64) {
        self.settle_samples(now_ns);
        self.processes.remove_ended(now_ns);
        self.window.note_losses(losses, now_ns);
    }

    /// Reads what does not come through the ring, and evicts what is beyond the limits.
    pub fn poll(&mut self, now_ns: u64, rules: UnwindRules) {
        self.engines.decoders.iter_mut().for_each(|decoder| decoder.poll(&self.processes, now_ns, rules));
        self.retain_within_limits(now_ns);
    }

    pub fn close(&mut self, now_ns: u64) {
        let has_command = !self.options.is_in_target && self.attached_agent.is_none();
        self.tally.left_running = if has_command { self.processes.count_running() } else { 0 };
        self.settle_samples(u64::MAX);
        self.engines.decoders.iter_mut().for_each(|decoder| decoder.finish(now_ns));
    }

    fn on_record(&mut self, from: Envelope, body: Body, trailer: &[u8]) {
        let text = || {
            String::from_utf8_lossy(trailer.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
        };
        let Assembler { processes, threads, samples: Samples { stacks, symbolizer, requests, .. }, .. } =
            self;
        match body {
            Body::ProcessStart(start) => {
                if start.forked_from == InstanceId::NONE {
                    self.launches.on_agent_started(start.pid, from.time_ns);
                }
                processes.on_start(from, start, trailer);
            }
            Body::ProcessEnd(_) => processes.on_end(from),
            Body::OverrideChange(change) => {
                processes.on_override(from.instance, SamplingOverride::from_wire(change.sampling_override))
            }
            Body::Module(module) => processes.get_or_add(from.instance).add_module(
                module,
                text(),
                self.attached_agent.as_deref(),
                symbolizer,
            ),
            Body::Exec(exec) => self.launches.on_exec(exec, text(), from.time_ns),
            Body::ExecFailed(failed) => self.launches.on_exec_failed(failed.pid),
            Body::ThreadStart(start) => {
                // The kernel reuses thread ids, so a second start means a new thread. A thread that is known but not
                // announced has only named itself before the library's sampler found it.
                threads.retire_if(from, Thread::is_announced);
                threads.sender(from, processes).on_start(start.cpu_ns);
                self.tally.count_thread(Clock::from_wire(start.clock).unwrap_or(Clock::None));
            }
            Body::ThreadName(_) => threads.sender(from, processes).rename(text(), false),
            Body::ThreadEnd(end) => {
                requests.on_thread_stopped(from, self.window.start_ns);
                threads.sender(from, processes).end(from.time_ns, end.cpu_ns, stacks);
                self.on_heap_end(from);
            }
            Body::ThreadPause(pause) => {
                requests.on_thread_stopped(from, self.window.start_ns);
                threads.sender(from, processes).pause(from.time_ns, pause.cpu_ns, stacks)
            }
            Body::ThreadResume(resume) => threads.sender(from, processes).resume(resume.cpu_ns),
            Body::Notice(notice) => {
                let Some(incident) = Incident::from_wire(notice.incident) else { return };
                self.tally.count_incident(incident);
                match incident {
                    Incident::Listens => threads.sender(from, processes).on_listens(from.time_ns),
                    Incident::AgentDeleted => self.launches.awaits_agent = true,
                    Incident::UsesSpareSignal | Incident::UsesUsualSignal => {
                        processes.get_or_add(from.instance).uses_spare_signal =
                            incident == Incident::UsesSpareSignal
                    }
                    Incident::HeapEnded => {
                        let process = processes.get_or_add(from.instance);
                        process.is_tearing_down |= process.pid == from.tid;
                    }
                    Incident::EngineWalkFailed | Incident::AllocationsNotSampled => {}
                }
            }
            Body::Marker(marker) => {
                if Topic::from_wire(marker.topic) == Some(Topic::Collector) {
                    requests.on_collection(from, marker.start_ns);
                }
                self.add_engines_marker(
                    from,
                    markers::decode(marker, trailer, from.time_ns, self.window.origin_ns),
                )
            }
            Body::ProgramMarker(marker) => self
                .add_marker(from, markers::of_program(marker, trailer, from.time_ns, self.window.origin_ns)),
            Body::Name(name) => requests.on_name(from, name, trailer, &self.engines.texts),
            Body::LoopTurns(turns) => self.on_turns(from, turns),
            // `on_message` has handled the first of these, and only the decoders read the others.
            Body::Sample(_)
            | Body::Origin(_)
            | Body::Allocation(_)
            | Body::Freed(_)
            | Body::HeapSize(_)
            | Body::JobEnd(_)
            | Body::RequestWait(_)
            | Body::LoopSleep(_)
            | Body::RequestEnd(_)
            | Body::Embedded(_)
            | Body::LibraryMismatch(_)
            | Body::OldPerfMap(_)
            | Body::JitFolder(_) => {}
        }
    }

    fn on_event(&mut self, from: Envelope, event: Event) {
        match event {
            Event::Marker(marker) => self.add_marker(from, marker),
            Event::EngineMarker(marker) => self.add_engines_marker(from, marker),
            Event::Counter { id, name, value } => {
                let pid = self.processes.get_or_add(from.instance).pid;
                self.counters.add(
                    (from.instance, id),
                    pid,
                    &name,
                    (self.window.since_origin_us(from.time_ns), value),
                )
            }
            Event::CounterDropped(id) => self.counters.on_dropped((from.instance, id)),
            Event::ThreadName(name) => {
                self.threads.retire_if(from, Thread::has_ended);
                self.threads.sender(from, &mut self.processes).rename(name, true);
            }
        }
    }

    fn is_sampled(&self, id: InstanceId) -> bool {
        self.processes.is_sampled(id, self.window.is_paused())
    }

    /// An engine keeps reporting while sampling is paused, so its markers are filtered here.
    fn add_engines_marker(&mut self, from: Envelope, marker: RawMarker) {
        if self.is_sampled(from.instance) && !self.marker_limits.is_repeated_too_often(&marker) {
            self.add_marker(from, marker);
        }
    }

    fn add_marker(&mut self, from: Envelope, marker: RawMarker) {
        if self.marker_limits.admits(&marker) {
            self.threads.sender(from, &mut self.processes).markers.push(marker);
        }
    }

    fn on_turns(&mut self, from: Envelope, turns: record::LoopTurns) {
        let (end_us, is_sampled) =
            (self.window.since_origin_us(from.time_ns), self.is_sampled(from.instance));
        self.threads.sender(from, &mut self.processes).on_turns(from.time_ns, turns, is_sampled);
        if turns.last_ns >= LONG_TURN_NS {
            let start = Marker::instant(
                "Event loop turn",
                Category::Other,
                end_us.saturating_sub(turns.last_ns / 1000),
            );
            self.add_engines_marker(from, Marker { end_us: Some(end_us), ..start });
        }
    }

    fn on_sample(&mut self, from: Envelope, sample: record::Sample, encoded_frames: &[u8]) {
        let Some(activity) = Activity::from_wire(sample.activity) else { return };
        let key = self.threads.key_of_sender(from, &mut self.processes);
        let (thread, process) = (&mut self.threads[key], self.processes.get_or_add(from.instance));
        let mut frames =
            self.engines.look_up(from.instance, process, encoded_frames, sample.reached_root != 0);
        self.tally.count_handler(sample.handler_ns, frames.depth());
        // The work of a pool's thread is no part of an event loop's time.
        let own_purpose = frames.purpose;
        self.origins.join(from.instance, &mut frames);
        if activity == Activity::Waiting {
            let request = frames.purpose.request;
            let stack = self.samples.add_stack(frames, thread, &mut self.engines);
            return thread.on_wait_stack(sample.wait_id, stack, request);
        }
        self.tally.cpu_samples += 1;
        let weight_ns = thread.weigh(from.time_ns, &sample, &mut self.samples.stacks);
        self.samples.requests.on_sample(from, sample.cpu_ns, weight_ns, own_purpose);
        let kind = SampleKind::Cpu { is_in_kernel: activity == Activity::System };
        let sample = PendingSample { time_ns: from.time_ns, thread: key, kind, weight_ns, frames };
        self.samples.add(sample, &mut self.threads, &mut self.engines);
    }

    fn settle_samples(&mut self, now_ns: u64) {
        self.samples.settle(now_ns, &self.processes, &mut self.threads, &mut self.engines);
        self.samples.requests.settle(now_ns, self.window.start_ns);
        if self.options.allocations {
            self.threads
                .iter_mut()
                .for_each(|thread| thread.live.count_survivors(now_ns, &mut thread.other_samples));
        }
    }
}
