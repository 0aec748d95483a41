//! From records to a profile.

mod code_frames;
mod counters;
mod event_loop;
mod evict;
mod frame_table;
mod launches;
mod ledger;
mod locate;
pub mod markers;
mod native;
mod resolve;
mod snapshot;
mod stacks;
mod tally;
mod thread;
mod warnings;

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use skink_profile::text::shell_words;
use skink_profile::{Categories, Category, Id, Marker};
use skink_symbols::Symbolizer;
use skink_wire::UnwindRules;
use skink_wire::record::{
    self, Activity, Body, Clock, Envelope, Incident, InstanceId, Message, SamplingOverride,
};

use self::counters::Counters;
use self::event_loop::{LONG_TURN_NS, LoopTally};
use self::launches::Launches;
use self::locate::{Lookup, RawFrames};
use self::markers::MarkerLimits;
use self::stacks::{RawStack, Stacks};
use self::tally::Tally;
use self::thread::{RawSample, Thread};
use crate::code::ScriptTexts;
use crate::decisions::Collector;
use crate::decoder::{self, Context, Decoder, Event, Processes};
use crate::instance::ProcessInstance;
use crate::watcher::Waited;
use crate::{Options, os};

/// How long a sample waits for code that its engine reports late.
const LATE_CODE_NS: u64 = 500_000_000;
/// Other threads run on for a moment after a process has begun to exit.
const LINGER_NS: u64 = 2_000_000_000;

pub struct Assembler {
    start_ns: u64,
    pub is_paused: bool,
    /// Whether any program has paused or resumed its own sampling.
    has_had_overrides: bool,
    pub last_sample_ns: u64,
    instances: Processes,
    /// By PID namespace and id.
    instances_by_pid: FxHashMap<(u64, u32), InstanceId>,
    ended: VecDeque<(u64, InstanceId)>,
    threads: Vec<Thread>,
    /// Indexes into `threads`.
    current_threads: FxHashMap<(InstanceId, u32), usize>,
    held: VecDeque<PendingSample>,
    stacks: Stacks,
    symbolizer: Symbolizer,
    categories: Categories,
    counters: Counters,
    decoders: Vec<Box<dyn Decoder>>,
    texts: ScriptTexts,
    decisions: Collector,
    marker_limits: MarkerLimits,
    keeps_source: bool,
    applies_source_maps: bool,
    launches: Launches,
    tally: Tally,
}

/// A sample with frames in code that may yet be reported.
struct PendingSample {
    from: Envelope,
    thread: usize,
    activity: Activity,
    weight_ns: u64,
    stack: RawFrames,
}

impl Assembler {
    pub fn new(start_ns: u64, options: &Options) -> Self {
        Assembler {
            start_ns,
            is_paused: false,
            has_had_overrides: false,
            last_sample_ns: 0,
            instances: FxHashMap::default(),
            instances_by_pid: FxHashMap::default(),
            ended: VecDeque::new(),
            threads: Vec::new(),
            current_threads: FxHashMap::default(),
            held: VecDeque::new(),
            stacks: Stacks::default(),
            symbolizer: Symbolizer::new(options.is_in_target),
            categories: Categories::default(),
            counters: Counters::default(),
            decoders: decoder::all(),
            texts: ScriptTexts::default(),
            decisions: Collector::new(options.inline_caches),
            marker_limits: MarkerLimits::default(),
            keeps_source: options.source,
            applies_source_maps: options.source_maps,
            launches: Launches::default(),
            tally: Tally::new(options.is_in_target),
        }
    }

    pub fn has_seen_a_process(&self) -> bool {
        self.tally.has_seen_a_thread()
    }

    pub fn knows(&self, instance: InstanceId) -> bool {
        self.instances.contains_key(&instance)
    }

    pub fn is_sampled(&self, instance: InstanceId) -> bool {
        self.instances
            .get(&instance)
            .and_then(|instance| instance.sampling_override)
            .unwrap_or(SamplingOverride::None)
            .samples(self.is_paused)
    }

    pub fn on_message(&mut self, message: &Message) {
        if let Some(body) = message.body {
            self.on_record(message.from, body, message.trailer);
        }
        if !matches!(message.body, Some(Body::Sample(_))) {
            self.decode(message);
        }
    }

    fn on_record(&mut self, from: Envelope, body: Body, trailer: &[u8]) {
        let text = || {
            String::from_utf8_lossy(trailer.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
        };
        match body {
            Body::ProcessStart(start) => self.on_process_start(from, start, trailer),
            Body::ProcessEnd(_) => self.ended.push_back((from.time_ns, from.instance)),
            Body::ThreadStart(start) => {
                // Ids are used again. But a thread may also name itself before the library's sampler finds it.
                self.retire_thread_if(from, |thread| thread.is_announced);
                self.tally.count_thread(Clock::from_wire(start.clock).unwrap_or(Clock::None));
                let thread = self.thread(from);
                self.threads[thread].is_announced = true;
                self.threads[thread].ledger.start(start.cpu_ns);
            }
            Body::ThreadName(_) => {
                let thread = self.thread(from);
                self.threads[thread].rename(text(), false);
            }
            Body::ThreadEnd(end) => {
                let thread = self.thread(from);
                self.threads[thread].end(from.time_ns, end.cpu_ns, &mut self.stacks);
            }
            Body::ThreadPause(pause) => {
                let thread = self.thread(from);
                self.threads[thread].pause(from.time_ns, pause.cpu_ns, &mut self.stacks);
            }
            Body::ThreadResume(resume) => {
                let thread = self.thread(from);
                self.threads[thread].ledger.start(resume.cpu_ns);
            }
            Body::OverrideChange(change) => {
                let sampling_override = SamplingOverride::from_wire(change.sampling_override);
                self.has_had_overrides |= sampling_override == Some(SamplingOverride::Paused);
                self.instances.entry(from.instance).or_default().sampling_override = sampling_override;
            }
            Body::Module(module) => self.instances.entry(from.instance).or_default().add_module(
                module,
                text(),
                &mut self.symbolizer,
            ),
            Body::Sample(sample) => self.on_sample(from, sample, trailer),
            Body::Exec(exec) => self.launches.on_exec(exec, text(), from.time_ns),
            Body::ExecFailed(failed) => self.launches.on_exec_failed(failed.pid),
            Body::Marker(marker) => {
                self.add_engines_marker(from, markers::decode(marker, trailer, from.time_ns, self.start_ns))
            }
            Body::Notice(notice) => self.on_notice(from, notice),
            Body::LoopTurns(turns) => self.on_turns(from, turns),
            // These are for the decoders alone.
            Body::Embedded(_) | Body::PerfMapLines(_) | Body::OldPerfMap(_) => {}
        }
    }

    pub fn on_waited(&mut self, waited: Waited) {
        if let Some(&thread) = self.current_threads.get(&(waited.instance, waited.tid)) {
            self.threads[thread].on_waited(&waited, &mut self.stacks);
        }
    }

    fn on_process_start(&mut self, from: Envelope, start: record::ProcessStart, arguments: &[u8]) {
        if start.forked_from == InstanceId::NONE {
            self.launches.on_entered(start.pid, from.time_ns);
        }
        let replaced = self.instances_by_pid.insert((start.pid_namespace, start.pid), from.instance);
        self.ended.extend(replaced.map(|id| (from.time_ns, id)));
        let words = arguments.strip_suffix(b"\0").unwrap_or(arguments).split(|&byte| byte == 0);
        let command = shell_words(words.map(String::from_utf8_lossy));
        self.instances.insert(from.instance, ProcessInstance::new(start, from.time_ns, command));
    }

    fn time_us(&self, from: Envelope) -> u64 {
        from.time_ns.saturating_sub(self.start_ns) / 1000
    }

    fn decode(&mut self, message: &Message) {
        let (from, mut events) = (message.from, Vec::new());
        let Assembler { instances, decoders, start_ns, texts, decisions, categories, .. } = self;
        let process = instances.entry(from.instance).or_default();
        let pid = process.pid;
        let mut context = Context {
            from,
            origin_ns: *start_ns,
            process,
            texts,
            decisions,
            categories,
            events: &mut events,
        };
        decoders.iter_mut().for_each(|decoder| decoder.on_message(message, &mut context));
        for event in events {
            match event {
                Event::Marker(marker) => self.add_marker(from, marker),
                Event::EngineMarker(marker) => self.add_engines_marker(from, marker),
                Event::Counter { id, name, value } => {
                    self.counters.add((from.instance, id), pid, &name, (self.time_us(from), value))
                }
                Event::CounterDropped(id) => self.counters.on_dropped((from.instance, id)),
                Event::ThreadName(name) => {
                    self.retire_thread_if(from, Thread::has_ended);
                    let thread = self.thread(from);
                    self.threads[thread].rename(name, true);
                }
            }
        }
    }

    /// An engine goes on reporting while sampling is paused.
    fn add_engines_marker(&mut self, from: Envelope, marker: Marker) {
        if self.is_sampled(from.instance) && !self.marker_limits.is_repeated_too_often(&marker) {
            self.add_marker(from, marker);
        }
    }

    fn add_marker(&mut self, from: Envelope, marker: Marker) {
        if self.marker_limits.admits(&marker) {
            let thread = self.thread(from);
            self.threads[thread].markers.push(marker);
        }
    }

    fn on_turns(&mut self, from: Envelope, turns: record::LoopTurns) {
        let (thread, end_us) = (self.thread(from), self.time_us(from));
        let is_sampled = self.is_sampled(from.instance);
        LoopTally::on_turns(&mut self.threads[thread].event_loop, from.time_ns, turns, is_sampled);
        if turns.last_ns >= LONG_TURN_NS {
            let start = Marker::instant(
                "Event loop turn",
                Category::Other,
                end_us.saturating_sub(turns.last_ns / 1000),
            );
            self.add_engines_marker(from, Marker { end_us: Some(end_us), ..start });
        }
    }

    fn on_notice(&mut self, from: Envelope, notice: record::Notice) {
        let Some(incident) = Incident::from_wire(notice.incident) else { return };
        self.tally.count_incident(incident);
        let thread = self.thread(from);
        // Turns from before that are start-up, which keeps nobody waiting.
        if incident == Incident::Listens && !std::mem::replace(&mut self.threads[thread].listens, true) {
            self.threads[thread]
                .event_loop
                .iter_mut()
                .for_each(|tally| *tally = LoopTally::starting(from.time_ns));
        }
    }

    /// The thread that sent a record. One whose start was lost begins here.
    fn thread(&mut self, from: Envelope) -> usize {
        *self.current_threads.entry((from.instance, from.tid)).or_insert_with(|| {
            let instance = self.instances.entry(from.instance).or_default();
            self.threads.push(Thread::new(
                from.instance,
                instance.pid,
                from.tid,
                instance.command.clone(),
                from.time_ns,
            ));
            self.threads.len() - 1
        })
    }

    /// What comes under its id from now on is another thread's.
    fn retire_thread_if(&mut self, from: Envelope, is_over: impl Fn(&Thread) -> bool) {
        let id = (from.instance, from.tid);
        if self.current_threads.get(&id).is_some_and(|&index| is_over(&self.threads[index])) {
            self.current_threads.remove(&id);
        }
    }

    fn on_sample(&mut self, from: Envelope, sample: record::Sample, frames: &[u8]) {
        let Some(activity) = Activity::from_wire(sample.activity) else { return };
        let thread = self.thread(from);
        let instance = self.instances.entry(from.instance).or_default();
        let lookup = Lookup { id: from.instance, instance, decoders: &self.decoders };
        let stack = RawFrames::new(frames, sample.reached_root != 0, &lookup);
        let may_improve = stack.has_unknown_code()
            && self.decoders.iter().any(|decoder| decoder.reports_code_late(from.instance));
        self.tally.count_handler(sample.handler_ns, stack.depth());

        if activity == Activity::Waiting {
            let stack = self.add_stack(from.instance, thread, stack);
            return self.threads[thread].on_wait_stack(sample.wait_id, stack);
        }
        let weight_ns = self.threads[thread].weigh(from.time_ns, &sample, &mut self.stacks);
        (self.tally.cpu_samples, self.last_sample_ns) = (self.tally.cpu_samples + 1, from.time_ns);
        let sample = PendingSample { from, thread, activity, weight_ns, stack };
        if may_improve { self.held.push_back(sample) } else { self.keep(sample) }
    }

    fn keep(&mut self, PendingSample { from, thread, activity, weight_ns, stack }: PendingSample) {
        let stack = self.add_stack(from.instance, thread, stack);
        self.threads[thread].samples.push(RawSample {
            time_ns: from.time_ns,
            weight_ns,
            stack,
            activity,
            is_walk: true,
        });
    }

    fn add_stack(&mut self, instance: InstanceId, thread: usize, stack: RawFrames) -> Id<RawStack> {
        if stack.has_unknown_code() {
            self.decoders.iter_mut().for_each(|decoder| decoder.on_unknown_code(instance));
        }
        self.stacks.add(stack, &mut self.threads[thread].trail, &mut self.symbolizer)
    }

    pub fn read_jit_files(&mut self, now_ns: u64, rules: UnwindRules) {
        self.decoders.iter_mut().for_each(|decoder| decoder.poll(now_ns, rules));
    }

    pub fn close(&mut self) {
        let has_ended = FxHashSet::from_iter(self.ended.iter().map(|&(_, id)| id));
        let is_left = |(id, instance): &(&InstanceId, &ProcessInstance)| {
            !has_ended.contains(id) && instance.is_running()
        };
        self.tally.left_running =
            if self.tally.is_in_target { 0 } else { self.instances.iter().filter(is_left).count() };
        self.settle_samples(u64::MAX);
        self.decoders.iter_mut().for_each(|decoder| decoder.finish(os::now_ns()));
    }

    /// Lets go of what has waited long enough.
    pub fn settle(&mut self, now_ns: u64) {
        self.settle_samples(now_ns);
        let has_lingered = |(time_ns, _): &mut (u64, _)| now_ns.saturating_sub(*time_ns) >= LINGER_NS;
        while let Some((_, id)) = self.ended.pop_front_if(has_lingered) {
            self.instances.remove(&id);
        }
    }

    fn settle_samples(&mut self, now_ns: u64) {
        while let Some(mut sample) =
            self.held.pop_front_if(|sample| now_ns.saturating_sub(sample.from.time_ns) >= LATE_CODE_NS)
        {
            if let Some(instance) = self.instances.get(&sample.from.instance) {
                sample.stack.fill_in_late_code(&Lookup {
                    id: sample.from.instance,
                    instance,
                    decoders: &self.decoders,
                });
            }
            self.keep(sample);
        }
    }
}
