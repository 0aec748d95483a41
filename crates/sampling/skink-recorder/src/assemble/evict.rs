//! Lets go of the past, and of all that only it needed.

use rustc_hash::FxHashSet;

use super::Assembler;
use super::markers::MarkerLimits;
use super::thread::{RawSample, Thread};

const THREAD_BYTES: usize = 512;

impl Assembler {
    /// About how much forgetting could free.
    pub fn bytes(&self) -> usize {
        let of_thread = |thread: &Thread| {
            thread.samples.len() * size_of::<RawSample>() + if thread.has_ended() { THREAD_BYTES } else { 0 }
        };
        self.threads.iter().map(of_thread).sum::<usize>()
            + self.stacks.bytes()
            + self.texts.retained_bytes()
            + self.marker_limits.retained_bytes
            + self.counters.bytes()
            + self.decisions.retained_bytes
    }

    /// What is still on its way, however old, is kept when it comes.
    pub fn evict_all(&mut self, now_ns: u64) {
        self.evict(u64::MAX, now_ns);
    }

    pub fn evict_before(&mut self, time_ns: u64) {
        self.evict(time_ns, time_ns);
    }

    /// Whatever no sample needs of the processes, threads and code that are gone.
    pub fn tidy(&mut self, now_ns: u64) {
        self.evict_processes();
        self.texts.tidy();
        self.launches.give_up_waiting(now_ns);
    }

    /// For a pause that began then.
    pub fn evict_decisions_since(&mut self, time_ns: u64) {
        self.decisions.keep_only(0..time_ns.saturating_sub(self.start_ns) / 1000 + 1);
    }

    /// The next profile is to begin at `origin_ns`.
    fn evict(&mut self, before_ns: u64, origin_ns: u64) {
        let before_us = (before_ns - self.start_ns) / 1000;
        self.threads.iter_mut().for_each(|thread| thread.evict(before_ns, before_us, origin_ns));
        self.evict_processes();
        self.decoders.iter_mut().for_each(|decoder| decoder.evict_before(origin_ns));
        self.stacks.keep_only(self.threads.iter_mut().flat_map(Thread::stacks_mut).collect());
        self.decisions.keep_only(before_us..u64::MAX);
        self.texts.tidy();
        self.counters.evict_before(before_us, |instance| self.instances.contains_key(&instance));
        self.marker_limits = MarkerLimits::holding(self.threads.iter().flat_map(|thread| &thread.markers));
    }

    fn evict_processes(&mut self) {
        let now_ns = crate::os::now_ns();
        let vanished = self.instances.iter().filter(|(_, instance)| instance.has_vanished());
        self.ended.extend(vanished.map(|(&id, _)| (now_ns, id)));
        self.instances_by_pid.retain(|_, id| self.instances.contains_key(id));
        self.current_threads.retain(|(instance, _), index| {
            self.instances.contains_key(instance) && !self.threads[*index].ended_before(now_ns)
        });

        let mut indexes: Vec<_> = self
            .current_threads
            .values_mut()
            .chain(self.held.iter_mut().map(|held| &mut held.thread))
            .collect();
        let in_use: FxHashSet<usize> = indexes.iter().map(|index| **index).collect();
        let mut new_indexes = Vec::with_capacity(self.threads.len());
        for (index, thread) in std::mem::take(&mut self.threads).into_iter().enumerate() {
            new_indexes.push(self.threads.len());
            self.threads.extend((in_use.contains(&index) || !thread.is_empty()).then_some(thread));
        }
        indexes.iter_mut().for_each(|index| **index = new_indexes[**index]);
        let sampled = Vec::from_iter(self.threads.iter().map(|thread| thread.instance));
        self.decoders.iter_mut().for_each(|decoder| decoder.tidy(&self.instances, &sampled));
    }
}
