//! Builds the checkpoints of a recording's [journal](skink_profile::journal). Each holds only what is new, so its cost
//! does not grow with the recording's length.

use skink_profile::Profile;

use super::Assembler;
use super::snapshot::Content;
use super::thinning::thin;
use super::thread::Thread;
use crate::Outcome;

/// A checkpoint's samples stand for at least this much time for each of their frames. That keeps the cost of saving it
/// below 1% of that time, however deep and varied the stacks are.
const LEAST_NS_PER_FRAME: u64 = 40_000;

/// The span of time that the journal covers.
#[derive(Clone, Copy)]
pub struct Journaled {
    start_ns: u64,
    end_ns: u64,
}

pub struct Checkpoint {
    pub profile: Profile,
    /// Whether it holds all that is retained, and replaces the journal. Otherwise it is to be appended.
    pub is_first: bool,
}

impl Assembler {
    /// Returns `None` if there is nothing new. Without `can_append`, the checkpoint begins a new journal.
    pub fn checkpoint(&mut self, end_ns: u64, outcome: Outcome, can_append: bool) -> Option<Checkpoint> {
        let start_ns = self.window.start_ns;
        // A journal is given up if it would have a gap, or if more than half of it has been evicted.
        let earlier = self.journaled.filter(|journaled| {
            let evicted_ns = start_ns.saturating_sub(journaled.start_ns);
            // The figures of routes are only of what is retained, and must match the samples.
            let may_keep_evicted = evicted_ns == 0 || !self.options.requests;
            can_append
                && may_keep_evicted
                && start_ns <= journaled.end_ns
                && evicted_ns <= end_ns.saturating_sub(start_ns)
        });
        let least_weight_ns = self.tally.take_mean_depth() * LEAST_NS_PER_FRAME;
        let mut threads = Vec::new();
        for thread in self.threads.iter_mut() {
            thread.flush_wait(&mut self.samples.stacks);
            let mut part = thread.take_for_journal(earlier.is_none());
            if least_weight_ns > self.options.period_ns() {
                thin(&mut part.samples, least_weight_ns);
            }
            threads.extend(Some(part).filter(|part| !part.is_empty()));
        }
        if threads.is_empty() && earlier.is_some() {
            return None;
        }
        let start_ns = earlier.map_or(start_ns, |earlier| earlier.start_ns);
        self.journaled = Some(Journaled { start_ns, end_ns });
        let stacks = self.samples.stacks.subset(threads.iter_mut().flat_map(Thread::stacks_mut));
        let counters =
            self.counters.take_for_journal(self.window.since_origin_us(start_ns), earlier.is_none());
        self.samples.requests.read_scripts(&self.engines.texts);
        self.source_maps.get_or_insert_default();
        let symbol_warnings = self.samples.symbolizer.wait();
        let content = Content { threads: threads.iter().collect(), stacks: &stacks, counters };
        let resolved = self.resolve(self.run(start_ns..end_ns, outcome, symbol_warnings), content);
        Some(Checkpoint { profile: self.complete(resolved, None), is_first: earlier.is_none() })
    }
}
