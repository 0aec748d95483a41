//! Interns each sample's stack and adds the sample to its thread. A sample is deferred briefly if it has frames in code
//! that its engine may yet report, or a request whose route is not known yet.

use std::collections::VecDeque;

use skink_profile::{Id, Measure};
use skink_symbols::Symbolizer;

use super::engines::Engines;
use super::locate::{Lookup, RawFrame, RawFrames};
use super::requests::Requests;
use super::stacks::{RawStack, Stacks};
use super::thread::{RawSample, Thread};
use super::threads::{ThreadKey, Threads};
use crate::Options;
use crate::processes::Processes;

/// How long a sample waits for what is reported late.
const LATE_CODE_NS: u64 = 500_000_000;

pub enum SampleKind {
    /// The thread was running.
    Cpu { is_in_kernel: bool },
    /// The weight is not the thread's own time.
    Other(Measure),
}

/// A sample that has not been added to that thread yet.
pub struct PendingSample {
    pub time_ns: u64,
    pub thread: ThreadKey,
    pub kind: SampleKind,
    pub weight_ns: u64,
    pub frames: RawFrames,
}

pub struct Samples {
    pub stacks: Stacks,
    pub symbolizer: Symbolizer,
    pub requests: Requests,
    /// The samples that are deferred, oldest first.
    pub waiting: VecDeque<PendingSample>,
    pub last_sample_ns: u64,
}

impl Samples {
    pub fn new(options: &Options) -> Self {
        // In its target, the recorder reads no symbols until a profile is built.
        let (symbolizer, requests) = (Symbolizer::new(options.is_in_target), Requests::new(options));
        Samples {
            stacks: Stacks::default(),
            symbolizer,
            requests,
            waiting: VecDeque::new(),
            last_sample_ns: 0,
        }
    }

    pub fn add(&mut self, sample: PendingSample, threads: &mut Threads, engines: &mut Engines) {
        self.last_sample_ns = self.last_sample_ns.max(sample.time_ns);
        let is_late = || {
            engines.decoders.iter().any(|decoder| decoder.reports_code_late(threads[sample.thread].instance))
        };
        if (sample.frames.has_unknown_code() && is_late())
            || self.requests.awaits_route(threads[sample.thread].instance, sample.frames.purpose)
        {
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
        let context = self.requests.context(thread.instance, frames.purpose);
        let stack = self.stacks.add(frames, &mut thread.trail, &mut self.symbolizer);
        context.map_or(stack, |context| self.stacks.push(Some(stack), RawFrame::Context(context)))
    }

    fn add_to_thread(&mut self, sample: PendingSample, threads: &mut Threads, engines: &mut Engines) {
        let PendingSample { time_ns, thread, kind, weight_ns, frames } = sample;
        let (thread, request) = (&mut threads[thread], frames.purpose.request);
        let sample = RawSample {
            request,
            ..RawSample::new(time_ns, weight_ns, self.add_stack(frames, thread, engines))
        };
        match kind {
            SampleKind::Cpu { is_in_kernel } => {
                thread.samples.push(RawSample { is_in_kernel, is_walk: true, ..sample })
            }
            SampleKind::Other(measure) => thread.other_samples.entry(measure).or_default().push(sample),
        }
    }
}
