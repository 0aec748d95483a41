//! One thread's samples.

use skink_profile::{EventLoop, Id, Marker, Stack};
use skink_wire::record::{self, Activity, ImageId};

use super::event_loop::LoopTally;
use super::ledger::{self, Ledger};
use super::stacks::{RawStack, Stacks, Trail};
use crate::watcher::Waited;

const UNSAMPLED: &str = "[not sampled]";
const WAITING_WITHOUT_STACK: &str = "[waiting, no stack]";

/// A long wait is cut into samples of about this length.
const WAIT_SAMPLE_NS: u64 = 50_000_000;

pub struct RawSample {
    pub time_ns: u64,
    pub weight_ns: u64,
    pub stack: Id<RawStack>,
    pub activity: Activity,
    /// One stack may serve all the samples of a long wait.
    pub is_first_of_stack: bool,
}

impl RawSample {
    pub fn is_running(&self) -> bool {
        self.activity != Activity::Waiting
    }
}

#[derive(Default)]
pub struct Thread {
    pub image: ImageId,
    pid: u32,
    tid: u32,
    process: String,
    pub name: String,
    start_ns: u64,
    end_ns: u64,
    pub ledger: Ledger,
    pub trail: Trail,
    pub samples: Vec<RawSample>,
    pub markers: Vec<Marker>,
    pub event_loop: Option<LoopTally>,
    /// Whether it has listened on a socket.
    pub listens: bool,
    /// All the time given out so far, running and waiting.
    weighed_ns: u64,
    /// Waiting time that is not in a sample yet.
    wait: Option<Waited>,
    wait_stack: Option<(u32, Id<RawStack>)>,
    is_wait_stack_new: bool,
}

impl Thread {
    pub fn new(image: ImageId, pid: u32, tid: u32, process: String, start_ns: u64) -> Self {
        Thread { image, pid, tid, process, start_ns, ..Default::default() }
    }

    /// The CPU time that a sample stands for.
    pub fn weigh(&mut self, time_ns: u64, sample: &record::Sample, stacks: &mut Stacks) -> u64 {
        let shares = self.ledger.claim(sample.cpu_ns, sample.limit_ns);
        self.add_unsampled(time_ns, shares.unsampled_ns, stacks);
        self.weighed_ns = self.weighed_ns.saturating_add(shares.sample_ns);
        shares.sample_ns
    }

    pub fn end(&mut self, time_ns: u64, cpu_ns: u64, stacks: &mut Stacks) {
        (self.end_ns, self.trail) = (time_ns, Trail::default());
        let left_ns = self.ledger.close(cpu_ns);
        let is_system = |sample: &&mut RawSample| sample.activity == Activity::System;
        let system_ns = self
            .samples
            .iter_mut()
            .filter(is_system)
            .fold(0u64, |sum, sample| sum.saturating_add(sample.weight_ns));
        if !ledger::is_system_time(left_ns, system_ns) {
            return self.add_unsampled(time_ns, left_ns, stacks);
        }
        for sample in self.samples.iter_mut().filter(is_system) {
            sample.weight_ns +=
                (u128::from(sample.weight_ns) * u128::from(left_ns) / u128::from(system_ns)) as u64;
        }
    }

    fn add_unsampled(&mut self, time_ns: u64, weight_ns: u64, stacks: &mut Stacks) {
        if weight_ns > 0 {
            self.weighed_ns = self.weighed_ns.saturating_add(weight_ns);
            self.samples.push(RawSample {
                time_ns,
                weight_ns,
                stack: stacks.note(None, UNSAMPLED),
                activity: Activity::User,
                is_first_of_stack: true,
            });
        }
    }

    pub fn on_waited(&mut self, waited: &Waited, stacks: &mut Stacks) {
        // The thread may have run between two looks, and its time cannot exceed its age.
        let age_ns = waited.time_ns.saturating_sub(self.start_ns);
        let duration_ns = waited.duration_ns.min(age_ns.saturating_sub(self.weighed_ns));
        self.weighed_ns += duration_ns;
        match &mut self.wait {
            Some(wait) if wait.wait_id == waited.wait_id && wait.duration_ns < WAIT_SAMPLE_NS => {
                wait.duration_ns += duration_ns
            }
            _ => {
                self.place_wait(stacks);
                self.wait = Some(Waited { duration_ns, ..*waited });
            }
        }
    }

    pub fn on_wait_stack(&mut self, wait_id: u32, stack: Id<RawStack>) {
        (self.wait_stack, self.is_wait_stack_new) = (Some((wait_id, stack)), true);
    }

    /// Turns the waiting time so far into a sample.
    pub fn place_wait(&mut self, stacks: &mut Stacks) {
        let Some(wait) = self.wait.take().filter(|wait| wait.duration_ns > 0) else { return };
        let stack = match self.wait_stack {
            Some((id, stack)) if id == wait.wait_id => stack,
            _ => stacks.note(None, WAITING_WITHOUT_STACK),
        };
        self.samples.push(RawSample {
            time_ns: wait.time_ns,
            weight_ns: wait.duration_ns,
            stack,
            activity: Activity::Waiting,
            is_first_of_stack: std::mem::take(&mut self.is_wait_stack_new),
        });
    }

    /// The samples must be in order of time. A thread that was killed ends with the recording, at `end_ns`.
    pub fn take_event_loop(&mut self, origin_ns: u64, end_ns: u64) -> Option<EventLoop> {
        let end_ns = if self.end_ns > 0 { self.end_ns } else { end_ns };
        let found = self.event_loop.take()?.finish(&self.samples, end_ns, origin_ns);
        Some(EventLoop { pid: self.pid, tid: self.tid, is_service: self.listens, ..found })
    }

    /// The samples must be in order of time, and `stacks` has what the stack of each became.
    pub fn finish(mut self, origin_ns: u64, stacks: Vec<Id<Stack>>) -> skink_profile::Thread {
        let since_origin = |time_ns: u64| time_ns.saturating_sub(origin_ns) / 1000;
        self.markers.sort_by_key(|marker| marker.start_us);
        let last_ns = self.samples.last().map_or(0, |sample| match sample.activity {
            Activity::Waiting => sample.time_ns.saturating_add(sample.weight_ns),
            _ => sample.time_ns,
        });
        let sample = |(sample, stack): (&RawSample, Id<Stack>)| skink_profile::Sample {
            time_us: since_origin(sample.time_ns),
            weight_us: sample.weight_ns / 1000,
            stack,
        };
        skink_profile::Thread {
            pid: self.pid,
            tid: self.tid,
            process: self.process,
            name: self.name,
            start_us: since_origin(self.start_ns),
            end_us: since_origin(self.end_ns.max(last_ns)),
            samples: self
                .samples
                .iter()
                .zip(stacks)
                .map(sample)
                .filter(|sample| sample.weight_us > 0)
                .collect(),
            markers: self.markers,
        }
    }
}
