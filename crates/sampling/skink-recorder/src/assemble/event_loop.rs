//! Tracks one thread's event loop: its number of turns, its busy time and its longest turns.

use std::cmp::Reverse;

use skink_profile::EventLoop;
use skink_wire::record::LoopTurns;

use super::thread::RawSample;

/// A turn of at least this length is recorded individually. Shorter ones are only counted.
pub const LONG_TURN_NS: u64 = 10_000_000;
const MAX_LONG_TURNS: usize = 200;

/// The spacing of the history's entries, and so the granularity of eviction.
const HISTORY_STEP_NS: u64 = 100_000_000;

#[derive(Default)]
pub struct LoopTally {
    start_ns: u64,
    last_ns: u64,
    busy_ns: u64,
    turns: u64,
    long_turns: Vec<[u64; 2]>,
    /// Each entry is a time, and the number of turns and the busy time up to it.
    history: Vec<[u64; 3]>,
}

impl LoopTally {
    pub fn starting(time_ns: u64) -> Self {
        LoopTally { start_ns: time_ns, last_ns: time_ns, ..Default::default() }
    }

    pub fn on_turns(tally: &mut Option<Self>, time_ns: u64, turns: LoopTurns, is_sampled: bool) {
        // A newly seen outer loop may be the real one, after some waits at start-up, or may only clean up at exit. So
        // the tally restarts only if little has happened yet.
        if turns == LoopTurns::NEW_LOOP
            && tally.as_ref().is_none_or(|tally| tally.long_turns.is_empty() && tally.turns < 10)
        {
            *tally = Some(Self::starting(time_ns));
        }
        let Some(tally) = tally else { return };
        (tally.last_ns, tally.turns) = (time_ns, tally.turns.saturating_add(turns.turns));
        let age_ns = time_ns.saturating_sub(tally.start_ns);
        tally.busy_ns = tally.busy_ns.saturating_add(turns.busy_ns).min(age_ns);
        if is_sampled {
            tally.add_turn(time_ns - turns.last_ns.min(age_ns), time_ns);
        }
        let entry = [time_ns, tally.turns, tally.busy_ns];
        match &mut tally.history[..] {
            [.., [before_ns, ..], last]
                if !is_sampled || time_ns.saturating_sub(*before_ns) < HISTORY_STEP_NS =>
            {
                *last = entry
            }
            _ => tally.history.push(entry),
        }
    }

    /// Returns a copy that can only be [finished](Self::finish).
    pub fn without_history(&self) -> Self {
        LoopTally { long_turns: self.long_turns.clone(), history: Vec::new(), ..*self }
    }

    pub fn evict_before(&mut self, time_ns: u64) {
        let old = self.history.partition_point(|&[at_ns, ..]| at_ns <= time_ns);
        let [_, turns, busy_ns] = self.history.drain(..old).next_back().unwrap_or_default();
        for [_, later_turns, later_ns] in &mut self.history {
            (*later_turns, *later_ns) = (later_turns.saturating_sub(turns), later_ns.saturating_sub(busy_ns));
        }
        (self.turns, self.busy_ns) = (self.turns.saturating_sub(turns), self.busy_ns.saturating_sub(busy_ns));
        self.start_ns = self.start_ns.max(time_ns);
        self.long_turns.retain(|&[_, end_ns]| end_ns > time_ns);
    }

    fn add_turn(&mut self, start_ns: u64, end_ns: u64) {
        if end_ns - start_ns >= LONG_TURN_NS {
            self.long_turns.push([start_ns, end_ns]);
        }
        if self.long_turns.len() > 2 * MAX_LONG_TURNS {
            self.keep_longest();
        }
    }

    fn keep_longest(&mut self) {
        self.long_turns.sort_by_key(|&[start_ns, end_ns]| Reverse(end_ns - start_ns));
        self.long_turns.truncate(MAX_LONG_TURNS);
    }

    /// `samples` must be the thread's samples in time order. Those after the last wait count as one unfinished turn.
    pub fn finish(mut self, samples: &[RawSample], end_ns: u64, origin_ns: u64) -> EventLoop {
        let running = samples.iter().filter(|sample| sample.time_ns > self.last_ns && sample.is_running());
        let (end_of_last, last_ns) =
            running.fold((0, 0), |(_, sum), sample| (sample.time_ns, sum + sample.weight_ns));
        self.busy_ns = self.busy_ns.saturating_add(last_ns);
        self.add_turn(end_of_last.saturating_sub(last_ns), end_of_last);
        self.keep_longest();
        let since_origin = |time_ns: u64| time_ns.saturating_sub(origin_ns) / 1000;
        EventLoop {
            start_us: since_origin(self.start_ns),
            end_us: since_origin(end_ns.max(end_of_last).max(self.last_ns)),
            busy_us: self.busy_ns / 1000,
            turns: self.turns,
            long_turns: self.long_turns.into_iter().map(|turn| turn.map(since_origin)).collect(),
            ..Default::default()
        }
    }
}
