//! The retained time span of a recording, with its pauses and its lost records. This is the recorder's only record of
//! whether it is paused.

use std::collections::VecDeque;
use std::time::SystemTime;

/// Counts of the records that did not fit in the ring, or were left unfinished.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Losses {
    pub samples: u64,
    pub events: u64,
    pub markers: u64,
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
}

impl Window {
    pub fn new(origin_ns: u64, started: SystemTime) -> Self {
        let losses = [(origin_ns, Losses::default())].into();
        Window { origin_ns, started, start_ns: origin_ns, pauses: VecDeque::new(), losses }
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

    /// Returns the pauses in microseconds since the start of the window.
    pub fn pauses_until(&self, end_ns: u64) -> Vec<[u64; 2]> {
        let since_start = |time_ns: u64| time_ns.min(end_ns).saturating_sub(self.start_ns) / 1000;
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

    pub fn move_start(&mut self, start_ns: u64) {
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
        assert_eq!((window.pauses_until(9000), window.losses().samples), (vec![[1, 2], [4, 6], [8, 9]], 10));
        window.move_start(5000);
        assert_eq!((window.pauses_until(9000), window.losses().samples), (vec![[0, 1], [3, 4]], 3));
    }
}
