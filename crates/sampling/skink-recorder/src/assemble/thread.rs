//! One thread's samples, markers and time accounting.

use std::collections::BTreeMap;

use skink_profile::notes::{STALLED, UNSAMPLED};
use skink_profile::{EventLoop, Id, Marker, Measure, Sample, ThreadState, Unit};
use skink_wire::record::{self, InstanceId};

use super::event_loop::LoopTally;
use super::ledger::{self, Ledger};
use super::live::LiveAllocations;
use super::locate::RawFrame;
use super::snapshot::ResolvedSample;
use super::stacks::{RawStack, Stacks, Trail};
use crate::decoder::RawMarker;
use crate::watcher::Waited;

const WAITING_WITHOUT_STACK: &str = "[waiting, no stack]";

/// A long wait is split into samples of about this length.
const WAIT_SAMPLE_NS: u64 = 50_000_000;

#[derive(Clone, Copy)]
pub struct RawSample {
    pub time_ns: u64,
    /// In a sample of memory, this counts bytes.
    pub weight_ns: u64,
    pub stack: Id<RawStack>,
    /// The number of the request that it worked for, or 0.
    pub request: u32,
    pub state: ThreadState,
    /// Whether the sample stands for system time.
    pub is_in_kernel: bool,
    /// Whether a stack was walked for this sample. One walk may serve all the samples of a long wait.
    pub is_walk: bool,
    pub is_in_journal: bool,
}

impl RawSample {
    /// A sample of a running thread, for which no stack was walked.
    pub fn new(time_ns: u64, weight_ns: u64, stack: Id<RawStack>) -> Self {
        let (request, state, is_in_kernel, is_walk, is_in_journal) = Default::default();
        RawSample { time_ns, weight_ns, stack, request, state, is_in_kernel, is_walk, is_in_journal }
    }

    pub fn is_running(&self) -> bool {
        self.state == ThreadState::Running
    }
}

#[derive(Default)]
pub struct Thread {
    pub instance: InstanceId,
    pub pid: u32,
    tid: u32,
    process: String,
    name: String,
    /// Whether the program named the thread through the library. That name overrides the kernel's, which has only 15
    /// bytes.
    has_own_name: bool,
    /// Whether the sampler has reported the thread's start.
    is_announced: bool,
    start_ns: u64,
    end_ns: u64,
    ledger: Ledger,
    pub trail: Trail,
    pub samples: Vec<RawSample>,
    /// The samples whose weight is not the thread's own time.
    pub other_samples: BTreeMap<Measure, Vec<RawSample>>,
    pub live: LiveAllocations,
    pub markers: Vec<RawMarker>,
    /// How many of the first markers are in the journal.
    markers_in_journal: usize,
    /// How many of the first samples are known to be in the journal.
    samples_in_journal: usize,
    event_loop: Option<LoopTally>,
    /// Whether the thread has called `listen`.
    listens: bool,
    /// All the time attributed to samples so far, running and waiting.
    weighed_ns: u64,
    /// Waiting time that is not in a sample yet.
    wait: Option<Waited>,
    /// The id of the last wait that has a stack, that stack, and its request.
    wait_stack: Option<(u32, Id<RawStack>, u32)>,
    is_wait_stack_new: bool,
}

impl Thread {
    pub fn new(instance: InstanceId, pid: u32, tid: u32, process: String, start_ns: u64) -> Self {
        Thread { instance, pid, tid, process, start_ns, ..Default::default() }
    }

    pub fn is_announced(&self) -> bool {
        self.is_announced
    }

    pub fn on_start(&mut self, cpu_ns: u64) {
        self.is_announced = true;
        self.resume(cpu_ns);
    }

    pub fn resume(&mut self, cpu_ns: u64) {
        self.ledger.start(cpu_ns);
    }

    pub fn on_turns(&mut self, time_ns: u64, turns: record::LoopTurns, is_sampled: bool) {
        LoopTally::on_turns(&mut self.event_loop, time_ns, turns, is_sampled);
    }

    /// Restarts the event loop's tally on the first `listen`. Earlier turns are start-up, which delays no client.
    pub fn on_listens(&mut self, time_ns: u64) {
        if !std::mem::replace(&mut self.listens, true)
            && let Some(tally) = &mut self.event_loop
        {
            *tally = LoopTally::starting(time_ns);
        }
    }

    pub fn rename(&mut self, name: String, is_own: bool) {
        if is_own || !self.has_own_name {
            (self.name, self.has_own_name) = (name, is_own);
        }
    }

    pub fn pause(&mut self, time_ns: u64, cpu_ns: u64, stacks: &mut Stacks) {
        let left_ns = self.ledger.close(cpu_ns);
        self.add_unsampled(None, time_ns, left_ns, stacks);
    }

    /// Returns the CPU time that a sample stands for, and records any unsampled time before it.
    pub fn weigh(&mut self, time_ns: u64, sample: &record::Sample, stacks: &mut Stacks) -> u64 {
        let stalled_ns = self.ledger.set_aside(sample.cpu_ns, u64::from(sample.stalled_ms) * 1_000_000);
        self.add_unsampled(Some(STALLED), time_ns, stalled_ns, stacks);
        let shares = self.ledger.claim(sample.cpu_ns, sample.limit_ns);
        self.add_unsampled(None, time_ns, shares.unsampled_ns, stacks);
        self.weighed_ns = self.weighed_ns.saturating_add(shares.sample_ns);
        shares.sample_ns
    }

    pub fn end(&mut self, time_ns: u64, cpu_ns: u64, stacks: &mut Stacks) {
        (self.end_ns, self.trail) = (time_ns, Trail::default());
        let left_ns = self.ledger.close(cpu_ns);
        self.shorten_waits(
            self.weighed_ns.saturating_add(left_ns).saturating_sub(time_ns.saturating_sub(self.start_ns)),
        );
        let is_system = |sample: &&mut RawSample| sample.is_in_kernel;
        let system_ns = self
            .samples
            .iter_mut()
            .filter(is_system)
            .fold(0u64, |sum, sample| sum.saturating_add(sample.weight_ns));
        if !ledger::is_system_time(left_ns, system_ns) {
            return self.add_unsampled(None, time_ns, left_ns, stacks);
        }
        for sample in self.samples.iter_mut().filter(is_system) {
            sample.weight_ns +=
                (u128::from(sample.weight_ns) * u128::from(left_ns) / u128::from(system_ns)) as u64;
        }
    }

    /// Takes time from the latest waits. They were capped before the thread's last CPU time was known, and may include some of that.
    fn shorten_waits(&mut self, mut excess_ns: u64) {
        let waits = self
            .samples
            .iter_mut()
            .rev()
            .filter(|sample| !sample.is_running())
            .map(|sample| &mut sample.weight_ns);
        for weight_ns in self.wait.iter_mut().map(|wait| &mut wait.duration_ns).chain(waits) {
            let taken_ns = excess_ns.min(weight_ns.saturating_sub(1));
            (*weight_ns, excess_ns) = (*weight_ns - taken_ns, excess_ns - taken_ns);
            if excess_ns == 0 {
                break;
            }
        }
    }

    /// Adds a sample for CPU time that has no stack.
    fn add_unsampled(
        &mut self,
        cause: Option<&'static str>,
        time_ns: u64,
        weight_ns: u64,
        stacks: &mut Stacks,
    ) {
        if weight_ns > 0 {
            let root = stacks.note(UNSAMPLED);
            let stack = cause.map_or(root, |cause| stacks.push(Some(root), RawFrame::Note(cause)));
            self.weighed_ns = self.weighed_ns.saturating_add(weight_ns);
            self.samples.push(RawSample::new(time_ns, weight_ns, stack));
        }
    }

    pub fn on_waited(&mut self, waited: &Waited, stacks: &mut Stacks) {
        // The thread may have run between two polls, so the wait is capped: a thread's total time cannot exceed its
        // age.
        let age_ns = waited.time_ns.saturating_sub(self.start_ns);
        let duration_ns = waited.duration_ns.min(age_ns.saturating_sub(self.weighed_ns));
        self.weighed_ns += duration_ns;
        match &mut self.wait {
            Some(wait) if wait.wait_id == waited.wait_id && wait.duration_ns < WAIT_SAMPLE_NS => {
                wait.duration_ns += duration_ns
            }
            _ => {
                self.flush_wait(stacks);
                self.wait = Some(Waited { duration_ns, ..*waited });
            }
        }
    }

    /// Adds a sample for time in which the thread had no CPU. It gets the stack that was last seen running.
    pub fn on_runnable(&mut self, now_ns: u64, runnable_ns: u64) {
        const MOST_STEPS_BACK: usize = 16;
        let weight_ns = runnable_ns.min(now_ns.saturating_sub(self.start_ns).saturating_sub(self.weighed_ns));
        let last = self
            .samples
            .iter()
            .rev()
            .take(MOST_STEPS_BACK)
            .find(|sample| sample.is_walk && sample.is_running());
        if let Some(&last) = last.filter(|_| weight_ns > 0) {
            self.weighed_ns += weight_ns;
            self.samples.push(RawSample {
                time_ns: now_ns.saturating_sub(weight_ns),
                weight_ns,
                state: ThreadState::Runnable,
                is_in_kernel: false,
                is_walk: false,
                is_in_journal: false,
                ..last
            });
        }
    }

    /// Puts the samples in time order.
    pub fn sort_samples(&mut self) {
        self.sample_lists_mut().for_each(|samples| samples.sort_by_key(|sample| sample.time_ns));
        self.samples_in_journal = 0;
    }

    /// Returns the samples of each measure, the thread's own time first.
    pub fn sample_lists(&self) -> impl Iterator<Item = &Vec<RawSample>> {
        [&self.samples].into_iter().chain(self.other_samples.values())
    }

    pub fn sample_lists_mut(&mut self) -> impl Iterator<Item = &mut Vec<RawSample>> {
        [&mut self.samples].into_iter().chain(self.other_samples.values_mut())
    }

    /// Returns a copy with the samples and markers that the journal does not have yet, or with all for a new journal.
    pub fn take_for_journal(&mut self, is_new: bool) -> Thread {
        self.live.put_in(&mut self.other_samples);
        let counts = [self.samples.len(), self.markers.len()];
        let [old_samples, old_markers] =
            if is_new { [0; 2] } else { [self.samples_in_journal, self.markers_in_journal] };
        [self.samples_in_journal, self.markers_in_journal] = counts;
        let is_wanted = |sample: &mut RawSample| {
            (!std::mem::replace(&mut sample.is_in_journal, true) || is_new).then_some(*sample)
        };
        let mut part = Thread {
            samples: self.samples[old_samples..].iter_mut().filter_map(is_wanted).collect(),
            other_samples: (self.other_samples.iter_mut())
                .map(|(measure, samples)| {
                    (measure.clone(), samples.iter_mut().filter_map(is_wanted).collect())
                })
                .collect(),
            markers: self.markers[old_markers..].to_vec(),
            name: self.name.clone(),
            end_ns: self.end_ns,
            event_loop: self.event_loop.as_ref().map(LoopTally::without_history),
            listens: self.listens,
            ..Thread::new(self.instance, self.pid, self.tid, self.process.clone(), self.start_ns)
        };
        part.sort_samples();
        part
    }

    pub fn on_wait_stack(&mut self, wait_id: u32, stack: Id<RawStack>, request: u32) {
        (self.wait_stack, self.is_wait_stack_new) = (Some((wait_id, stack, request)), true);
    }

    /// Turns the waiting time so far into a sample.
    pub fn flush_wait(&mut self, stacks: &mut Stacks) {
        let Some(wait) = self.wait.take().filter(|wait| wait.duration_ns > 0) else { return };
        let (stack, request, is_walk) = match self.wait_stack {
            Some((id, stack, request)) if id == wait.wait_id => {
                (stack, request, std::mem::take(&mut self.is_wait_stack_new))
            }
            _ => (stacks.note(WAITING_WITHOUT_STACK), 0, false),
        };
        let state = ThreadState::Blocked(wait.kind);
        self.samples.push(RawSample {
            request,
            state,
            is_walk,
            ..RawSample::new(wait.time_ns, wait.duration_ns, stack)
        });
    }

    pub fn has_ended(&self) -> bool {
        self.end_ns > 0
    }

    pub fn ended_before(&self, time_ns: u64) -> bool {
        self.has_ended() && self.end_ns < time_ns
    }

    pub fn is_empty(&self) -> bool {
        self.sample_lists().all(Vec::is_empty)
            && self.live.is_empty()
            && self.markers.is_empty()
            && self.wait.is_none()
    }

    /// Evicts what is older than `before_ns`. `before_us` is the same moment, relative to the start of the recording.
    pub fn evict(&mut self, before_ns: u64, before_us: u64, origin_ns: u64) {
        for samples in self.sample_lists_mut() {
            samples.retain(|sample| sample.time_ns >= before_ns);
            samples.shrink_to(2 * samples.len());
        }
        // What is live stays so, however long ago it was allocated.
        if self.ended_before(before_ns) {
            self.live = LiveAllocations::default();
        }
        let is_retained = |marker: &RawMarker| marker.end_us.unwrap_or(marker.start_us) >= before_us;
        self.markers_in_journal =
            self.markers[..self.markers_in_journal].iter().filter(|it| is_retained(it)).count();
        self.markers.retain(is_retained);
        self.samples_in_journal = 0;
        self.markers.shrink_to(2 * self.markers.len());
        self.wait.take_if(|wait| wait.time_ns < before_ns);
        self.event_loop.iter_mut().for_each(|tally| tally.evict_before(origin_ns));
        self.trail = Trail::default();
        self.is_wait_stack_new |= self.samples.iter().all(|sample| !sample.is_walk || sample.is_running());
    }

    pub fn stacks_mut(&mut self) -> impl Iterator<Item = &mut Id<RawStack>> {
        let of_wait = self.wait_stack.iter_mut().map(|(_, stack, _)| stack);
        self.samples
            .iter_mut()
            .chain(self.other_samples.values_mut().flatten())
            .map(|sample| &mut sample.stack)
            .chain(of_wait)
            .chain(self.live.stacks_mut())
    }

    /// The samples must be in time order. A thread that has not ended is taken to last until `end_ns`.
    pub fn event_loop(&self, origin_ns: u64, end_ns: u64) -> Option<EventLoop> {
        let end_ns = if self.has_ended() { self.end_ns } else { end_ns };
        let found = self.event_loop.as_ref()?.without_history().finish(&self.samples, end_ns, origin_ns);
        Some(EventLoop { pid: self.pid, tid: self.tid, is_service: self.listens, ..found })
    }

    /// Converts this to the profile's thread. The samples must be in time order, and `resolved` must have an entry for
    /// each, in the order of [`sample_lists`](Self::sample_lists). The profile begins at `origin_ns`, which is `origin_us` into the recording.
    pub fn in_profile(
        &self,
        origin_ns: u64,
        origin_us: u64,
        resolved: Vec<ResolvedSample>,
        mut markers: Vec<Marker>,
    ) -> skink_profile::Thread {
        let since_origin = |time_ns: u64| time_ns.saturating_sub(origin_ns) / 1000;
        for marker in &mut markers {
            marker.start_us = marker.start_us.saturating_sub(origin_us);
            marker.end_us = marker.end_us.map(|end_us| end_us.saturating_sub(origin_us));
        }
        markers.sort_by_key(|marker| marker.start_us);
        let last_marker_us = markers.iter().map(|marker| marker.end_us.unwrap_or(marker.start_us)).max();
        let last_ns = self.samples.last().map_or(0, |sample| {
            sample.time_ns.saturating_add(if sample.is_running() { 0 } else { sample.weight_ns })
        });
        let mut resolved = resolved.into_iter();
        let mut convert = |samples: &[RawSample], unit| {
            let per_unit = if unit == Unit::Microseconds { 1000 } else { 1 };
            let sample = |(sample, (stack, context)): (&RawSample, ResolvedSample)| Sample {
                state: sample.state,
                context,
                ..Sample::new(since_origin(sample.time_ns), sample.weight_ns / per_unit, stack)
            };
            Vec::from_iter(samples.iter().zip(&mut resolved).map(sample).filter(|it| it.weight > 0))
        };
        let samples = convert(&self.samples, Unit::Microseconds);
        let others = self
            .other_samples
            .iter()
            .map(|(measure, samples)| (measure.clone(), convert(samples, measure.unit())));
        skink_profile::Thread {
            pid: self.pid,
            tid: self.tid,
            process: self.process.clone(),
            name: self.name.clone(),
            start_us: since_origin(self.start_ns),
            end_us: since_origin(self.end_ns.max(last_ns)).max(last_marker_us.unwrap_or(0)),
            samples,
            other_samples: others.filter(|(_, samples)| !samples.is_empty()).collect(),
            markers,
        }
    }
}
