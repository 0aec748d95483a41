//! Keeps a recording within its time and size limits, by evicting its oldest samples and all that only they needed.
//!
//! Apart from those limits, which the user sets, samples are thinned once they outgrow the recorder's memory.
//!
//! Code is live while a running process has a description of it, or a retained sample has a frame in it. Eviction
//! renumbers the raw stacks, so every stored stack id must be reachable through `Thread::stacks_mut`.

use std::cell::LazyCell;

use rustc_hash::FxHashSet;
use skink_profile::Unit;

use super::Assembler;
use super::markers::MarkerLimits;
use super::thinning::thin;
use super::thread::{RawSample, Thread};
use crate::code::Code;

/// Eviction visits all retained data, so it works in batches of 1 / `EVICTED_PART` of the window.
const EVICTED_PART: u64 = 8;
const TIDY_INTERVAL_NS: u64 = 1_000_000_000;
const THREAD_BYTES: usize = 512;

/// Building and saving a profile takes up to this many times the memory that the stacks and the samples have.
const PEAK_PER_STACK_BYTE: usize = 12;
const PEAK_PER_SAMPLE_BYTE: usize = 6;
/// No budget is lower than this, so a smaller recording never has to find out its own.
const LEAST_BUDGET: usize = 8 << 20;
/// If samples of this weight still take too much, the threads are too many, and the oldest are evicted.
const MOST_THINNED_NS: u64 = 4_000_000_000;

pub struct Retention {
    /// Where the window ended when the limits were last checked.
    checked_until_ns: u64,
    tidied_ns: u64,
    /// The size of the script texts that only retained samples need, as of the last `tidy_texts`.
    text_bytes: usize,
    memory_budget: LazyCell<usize>,
    /// The least weight that samples have been merged to, or 0 if they have not been thinned.
    thinned_to_ns: u64,
    has_evicted_for_memory: bool,
    has_dropped_waits: bool,
}

impl Retention {
    pub fn new(origin_ns: u64, memory_budget: fn() -> usize) -> Self {
        Retention {
            checked_until_ns: origin_ns,
            tidied_ns: origin_ns,
            text_bytes: 0,
            memory_budget: LazyCell::new(memory_budget),
            thinned_to_ns: 0,
            has_evicted_for_memory: false,
            has_dropped_waits: false,
        }
    }

    fn budget(&self) -> usize {
        LEAST_BUDGET.max(*self.memory_budget)
    }

    pub fn warning(&self) -> Option<String> {
        (self.thinned_to_ns > 0).then(|| {
            let loss = if self.has_evicted_for_memory { "The oldest were dropped too." } else { "Totals stay right, but are less precise." };
            let waits = if self.has_dropped_waits { " The measures of jobs and waits have only the latest." } else { "" };
            format!(
                "To stay within {} MiB of memory, Skink merged samples, down to one for each {:.0} ms. {loss}{waits}",
                self.budget() >> 20,
                self.thinned_to_ns as f64 / 1e6
            )
        })
    }
}

impl Assembler {
    /// Applies the limits on each poll. It lets the window grow a little beyond the time limit, so as to evict in
    /// batches.
    pub(super) fn retain_within_limits(&mut self, now_ns: u64) {
        let (end_ns, keep) = (self.window_end_ns(now_ns), self.options.keep);
        let is_idle = self.is_idle(now_ns);
        self.retention.checked_until_ns = end_ns;
        if now_ns >= self.retention.tidied_ns + TIDY_INTERVAL_NS {
            self.retention.tidied_ns = now_ns;
            self.tidy_processes(now_ns);
            self.tidy_texts();
            self.launches.give_up_waiting(now_ns);
            // Engines go on reporting during a pause.
            if is_idle && (keep.time.is_some() || keep.bytes.is_some()) {
                self.evict_decisions_outside(0..self.window.since_origin_us(end_ns) + 1);
            }
        }
        self.limit_time(now_ns, EVICTED_PART);
        if !is_idle {
            self.limit_bytes(now_ns);
            self.limit_memory(now_ns);
        }
    }

    /// Applies the limits without slack, just before a profile is built.
    pub(super) fn retain_exactly(&mut self, now_ns: u64) {
        self.limit_time(now_ns, u64::MAX);
        if !self.is_idle(now_ns) {
            self.limit_bytes(now_ns);
        }
    }

    /// Evicts everything. Records that arrive afterwards are retained, however old their timestamps are.
    pub fn evict_all(&mut self, now_ns: u64) {
        self.settle_samples(u64::MAX);
        self.evict(u64::MAX, now_ns, now_ns);
        (self.retention.thinned_to_ns, self.retention.has_evicted_for_memory, self.journaled) =
            (0, false, None);
        self.retention.has_dropped_waits = false;
    }

    /// Whether the recording is paused and has had no sample since the last poll. What grows then must not evict
    /// samples.
    fn is_idle(&self, now_ns: u64) -> bool {
        let end_ns = self.window_end_ns(now_ns);
        end_ns < now_ns && self.retention.checked_until_ns == end_ns
    }

    /// The window's end stands still during a pause, so what was recorded before it is retained until sampling
    /// resumes.
    fn window_end_ns(&self, now_ns: u64) -> u64 {
        self.window
            .paused_since()
            .map_or(now_ns, |since_ns| since_ns.max(self.samples.last_sample_ns).min(now_ns))
    }

    /// The window may exceed the time limit by 1 / `slack_divisor` of that limit.
    fn limit_time(&mut self, now_ns: u64, slack_divisor: u64) {
        let end_ns = self.window_end_ns(now_ns);
        if let Some(most_ns) = self.options.keep.time.and_then(|time| u64::try_from(time.as_nanos()).ok())
            && end_ns.saturating_sub(self.window.start_ns) > most_ns.saturating_add(most_ns / slack_divisor)
        {
            self.evict(end_ns - most_ns, end_ns - most_ns, now_ns);
        }
    }

    fn limit_bytes(&mut self, now_ns: u64) {
        let end_ns = self.window_end_ns(now_ns);
        while self.options.keep.bytes.is_some_and(|most| self.evictable_bytes() > most)
            && let length_ns = end_ns.saturating_sub(self.window.start_ns)
            && length_ns > self.options.period_ns().max(EVICTED_PART)
        {
            let start_ns = self.window.start_ns + length_ns / EVICTED_PART;
            self.evict(start_ns, start_ns, now_ns);
        }
    }

    /// Thins the samples if they are over the budget. That visits them all, so it frees a good part of the budget.
    fn limit_memory(&mut self, now_ns: u64) {
        if self.peak_bytes() <= LEAST_BUDGET || self.peak_bytes() <= self.retention.budget() {
            return;
        }
        let (goal, period_ns) = (self.retention.budget() / 3 * 2, self.options.period_ns());
        let mut weight_ns = self.retention.thinned_to_ns.max(2 * period_ns);
        loop {
            for thread in self.threads.iter_mut() {
                thread.sort_samples();
                // Weights vary a little, so half a period short is enough.
                thin(&mut thread.samples, weight_ns - period_ns / 2);
                for (measure, samples) in &mut thread.other_samples {
                    if measure.unit() == Unit::Bytes {
                        // A megabyte counts as much as a millisecond.
                        thin(samples, weight_ns);
                    } else {
                        // Each of these is one wait, which merging would falsify.
                        samples.drain(..samples.len() / 2);
                        self.retention.has_dropped_waits = true;
                    }
                }
            }
            self.retention.thinned_to_ns = weight_ns;
            let start_ns = self.window.start_ns;
            let is_at_end = weight_ns >= MOST_THINNED_NS;
            let start_ns = if is_at_end { start_ns.midpoint(now_ns.max(start_ns)) } else { start_ns };
            self.retention.has_evicted_for_memory |= is_at_end;
            self.evict(if is_at_end { start_ns } else { 0 }, start_ns, now_ns);
            if is_at_end || self.peak_bytes() <= goal {
                return;
            }
            weight_ns *= 2;
        }
    }

    /// Estimates the memory that the samples and their stacks take while a profile of them is saved.
    fn peak_bytes(&self) -> usize {
        PEAK_PER_STACK_BYTE * self.samples.stacks.stacks.bytes() + PEAK_PER_SAMPLE_BYTE * self.sample_bytes()
    }

    fn sample_bytes(&self) -> usize {
        let of_thread = |thread: &Thread| {
            thread.sample_lists().map(Vec::len).sum::<usize>() * size_of::<RawSample>()
                + if thread.has_ended() { THREAD_BYTES } else { 0 }
        };
        self.threads.iter().map(of_thread).sum()
    }

    fn evictable_bytes(&self) -> usize {
        self.sample_bytes()
            + self.samples.stacks.bytes()
            + self.retention.text_bytes
            + self.marker_limits.retained_bytes
            + self.counters.bytes()
            + self.engines.decisions.retained_bytes
    }

    /// Evicts what is older than `before_ns`, and makes `start_ns` the start of the next profile.
    fn evict(&mut self, before_ns: u64, start_ns: u64, now_ns: u64) {
        let before_us = self.window.since_origin_us(before_ns);
        self.threads.iter_mut().for_each(|thread| thread.evict(before_ns, before_us, start_ns));
        self.samples.requests.evict_before(before_ns);
        self.tidy_processes(now_ns);
        self.engines.decoders.iter_mut().for_each(|decoder| decoder.evict_before(start_ns));
        self.samples.stacks.keep_only(self.threads.iter_mut().flat_map(Thread::stacks_mut).collect());
        self.evict_decisions_outside(before_us..u64::MAX);
        self.tidy_texts();
        self.counters.evict_before(before_us, |instance| self.processes.contains(instance));
        self.marker_limits = MarkerLimits::retaining(self.threads.iter().flat_map(|thread| &thread.markers));
        self.window.move_start(start_ns);
    }

    fn described_code(&self) -> impl Iterator<Item = &Code> {
        self.processes
            .iter()
            .flat_map(|(_, process)| process.descriptions.values())
            .map(|described| &*described.code)
    }

    fn evict_decisions_outside(&mut self, times_us: std::ops::Range<u64>) {
        let waiting = self.samples.waiting.iter().flat_map(|sample| &sample.frames.frames);
        let sampled = self.samples.stacks.frames.values().chain(waiting).filter_map(|frame| frame.code());
        let live = FxHashSet::from_iter(
            sampled.chain(self.described_code()).filter_map(|code| code.compilation.get()),
        );
        self.engines.decisions.keep_only(times_us, &live);
    }

    fn tidy_texts(&mut self) {
        self.engines.texts.tidy();
        if let Some(cache) = &mut self.source_maps {
            cache.tidy();
        }
        if self.options.keep.bytes.is_some() {
            let running = self.described_code().filter_map(|code| code.function.script());
            self.retention.text_bytes = self.engines.texts.bytes_except(running);
        }
    }

    /// Drops whatever no sample needs of the processes, threads and code that are gone.
    fn tidy_processes(&mut self, now_ns: u64) {
        self.processes.find_vanished(now_ns);
        self.samples.requests.tidy(&self.processes);
        self.threads.remove_ended(
            &self.processes,
            now_ns,
            self.samples.waiting.iter().map(|sample| sample.thread),
        );
        let sampled = Vec::from_iter(self.threads.iter().map(|thread| thread.instance));
        self.engines.decoders.iter_mut().for_each(|decoder| decoder.tidy(&self.processes, &sampled));
    }
}
