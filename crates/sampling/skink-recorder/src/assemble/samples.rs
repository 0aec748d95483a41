//! Interns each sample's stack and adds the sample to its thread. A sample with frames in code that its engine may
//! yet report is deferred briefly.

use std::collections::VecDeque;

use skink_profile::{Id, ThreadState};
use skink_symbols::Symbolizer;

use super::engines::Engines;
use super::locate::{Lookup, RawFrames};
use super::stacks::{RawStack, Stacks};
use super::thread::{RawSample, Thread};
use super::threads::{ThreadKey, Threads};
use crate::processes::Processes;

/// How long a sample waits for code that its engine reports late.
const LATE_CODE_NS: u64 = 500_000_000;

/// A sample of a running thread that has not been added to that thread yet.
pub struct PendingSample {
    pub time_ns: u64,
    pub thread: ThreadKey,
    pub is_in_kernel: bool,
    pub weight_ns: u64,
    pub frames: RawFrames,
}

pub struct Samples {
    pub stacks: Stacks,
    pub symbolizer: Symbolizer,
    /// The samples that wait for late code, oldest first.
    pub waiting: VecDeque<PendingSample>,
    pub last_sample_ns: u64,
}

impl Samples {
    /// With `defers_symbols`, no symbols are read until a profile is built.
    pub fn new(defers_symbols: bool) -> Self {
        let symbolizer = Symbolizer::new(defers_symbols);
        Samples { stacks: Stacks::default(), symbolizer, waiting: VecDeque::new(), last_sample_ns: 0 }
    }

    pub fn add(&mut self, sample: PendingSample, threads: &mut Threads, engines: &mut Engines) {
        self.last_sample_ns = sample.time_ns;
        let is_late = || {
            engines.decoders.iter().any(|decoder| decoder.reports_code_late(threads[sample.thread].instance))
        };
        if sample.frames.has_unknown_code() && is_late() {
            self.waiting.push_back(sample);
        } else {
            self.add_to_thread(sample, threads, engines);
        }
    }

    /// Adds the samples that have waited long enough to their threads.
    pub fn settle(
        &mut self,
        now_ns: u64,
        processes: &Processes,
        threads: &mut Threads,
        engines: &mut Engines,
    ) {
        while let Some(mut sample) =
            self.waiting.pop_front_if(|sample| now_ns.saturating_sub(sample.time_ns) >= LATE_CODE_NS)
        {
            let id = threads[sample.thread].instance;
            if let Some(instance) = processes.get(id) {
                sample.frames.fill_in_late_code(&Lookup { id, instance, decoders: &engines.decoders });
            }
            self.add_to_thread(sample, threads, engines);
        }
    }

    pub fn add_stack(
        &mut self,
        frames: RawFrames,
        thread: &mut Thread,
        engines: &mut Engines,
    ) -> Id<RawStack> {
        if frames.has_unknown_code() {
            engines.decoders.iter_mut().for_each(|decoder| decoder.on_unknown_code(thread.instance));
        }
        self.stacks.add(frames, &mut thread.trail, &mut self.symbolizer)
    }

    fn add_to_thread(&mut self, sample: PendingSample, threads: &mut Threads, engines: &mut Engines) {
        let PendingSample { time_ns, thread, is_in_kernel, weight_ns, frames } = sample;
        let thread = &mut threads[thread];
        let stack = self.add_stack(frames, thread, engines);
        thread.samples.push(RawSample {
            time_ns,
            weight_ns,
            stack,
            state: ThreadState::Running,
            is_in_kernel,
            is_walk: true,
            is_in_journal: false,
        });
    }
}
