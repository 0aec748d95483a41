//! The retained time span of a recording, with its pauses and its lost records. This is the recorder's only record of
//! whether it is paused.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::SystemTime;

/// Counts of the records that did not fit in the ring, or were left unfinished.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Losses {
    pub samples: u64,
    pub events: u64,
    pub markers: u64,
}

/// The scheduler's times, summed over the threads that were measured.
#[derive(Clone, Copy, Default)]
pub struct Contention {
    pub running_ns: u64,
    pub runnable_ns: u64,
    pub throttled_ns: u64,
}

/// Contention is added up in steps of this length, which is the granularity of its eviction.
const CONTENTION_STEP_NS: u64 = 500_000_000;

impl Contention {
    fn plus(self, other: Self) -> Self {
        Contention {
            running_ns: self.running_ns.saturating_add(other.running_ns),
            runnable_ns: self.runnable_ns.saturating_add(other.runnable_ns),
            throttled_ns: self.throttled_ns.saturating_add(other.throttled_ns),
        }
    }
}

pub struct Window {
    /// When the recording began, on the monotonic clock.
    pub origin_ns: u64,
    /// The same moment on the wall clock.
    pub started: SystemTime,
    /// Where the retained part begins.
    pub start_ns: u64,
    /// The start and end of each pause. A pause that has not ended has `u64::MAX` as its end.
    pauses: VecDeque<[u64; 2]>,
    /// The totals at each time that they grew. The first entry is the baseline at the start of the window.
    losses: VecDeque<(u64, Losses)>,
    /// When each step began, and the contention in it.
    contention: VecDeque<(u64, Contention)>,
}

impl Window {
    pub fn new(origin_ns: u64, started: SystemTime) -> Self {
        let losses = [(origin_ns, Losses::default())].into();
        Window {
            origin_ns,
            started,
            start_ns: origin_ns,
            pauses: VecDeque::new(),
            losses,
            contention: VecDeque::new(),
        }
    }

    pub fn since_origin_us(&self, time_ns: u64) -> u64 {
        time_ns.saturating_sub(self.origin_ns) / 1000
    }

    pub fn is_paused(&self) -> bool {
        self.paused_since().is_some()
    }

    pub fn paused_since(&self) -> Option<u64> {
        self.pauses.back().filter(|[_, end_ns]| *end_ns == u64::MAX).map(|&[start_ns, _]| start_ns)
    }

    pub fn set_paused(&mut self, is_paused: bool, now_ns: u64) {
        match (self.paused_since(), is_paused) {
            (None, true) => self.pauses.push_back([now_ns, u64::MAX]),
            (Some(_), false) => self.pauses.back_mut().into_iter().for_each(|[_, end_ns]| *end_ns = now_ns),
            _ => {}
        }
    }

    /// Returns the pauses within a span, in microseconds since its start.
    pub fn pauses_in(&self, span_ns: Range<u64>) -> Vec<[u64; 2]> {
        let since_start = |time_ns: u64| time_ns.min(span_ns.end).saturating_sub(span_ns.start) / 1000;
        self.pauses.iter().map(|pause| pause.map(since_start)).filter(|[start, end]| start < end).collect()
    }

    pub fn note_losses(&mut self, totals: Losses, now_ns: u64) {
        if self.losses.back().is_none_or(|&(_, last)| last != totals) {
            self.losses.push_back((now_ns, totals));
        }
    }

    pub fn losses(&self) -> Losses {
        let [first, last] =
            [self.losses.front(), self.losses.back()].map(|at| at.copied().unwrap_or_default().1);
        Losses {
            samples: last.samples.saturating_sub(first.samples),
            events: last.events.saturating_sub(first.events),
            markers: last.markers.saturating_sub(first.markers),
        }
    }

    pub fn add_contention(&mut self, more: Contention, now_ns: u64) {
        match self.contention.back_mut() {
            Some((start_ns, sum)) if now_ns < *start_ns + CONTENTION_STEP_NS => *sum = sum.plus(more),
            _ => self.contention.push_back((now_ns, more)),
        }
    }

    pub fn contention(&self) -> Contention {
        self.contention.iter().fold(Contention::default(), |sum, &(_, step)| sum.plus(step))
    }

    pub fn move_start(&mut self, start_ns: u64) {
        while self.contention.pop_front_if(|(time_ns, _)| *time_ns < start_ns).is_some() {}
        self.start_ns = self.start_ns.max(start_ns);
        self.pauses.retain(|&[_, end_ns]| end_ns > start_ns);
        while self.losses.get(1).is_some_and(|&(time_ns, _)| time_ns <= start_ns) {
            self.losses.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_lies_in_the_window_counts() {
        let mut window = Window::new(0, SystemTime::UNIX_EPOCH);
        for (time_us, is_paused, samples) in
            [(1, true, 5), (2, false, 5), (4, true, 7), (6, false, 7), (8, true, 10)]
        {
            window.set_paused(is_paused, time_us * 1000);
            window.note_losses(Losses { samples, ..Default::default() }, time_us * 1000);
        }
        assert_eq!((window.pauses_in(0..9000), window.losses().samples), (vec![[1, 2], [4, 6], [8, 9]], 10));
        window.move_start(5000);
        assert_eq!((window.pauses_in(5000..9000), window.losses().samples), (vec![[0, 1], [3, 4]], 3));
    }
}
