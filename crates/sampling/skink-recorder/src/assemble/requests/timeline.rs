//! The recent past of one event loop's thread: when it slept, whose work its samples found, and when it had no CPU.

use std::collections::VecDeque;
use std::ops::Range;

use super::routes::RouteId;

/// What a request did longer ago than this counts as waiting.
const MAX_AGE_NS: u64 = 30_000_000_000;
const MAX_ENTRIES: usize = 1 << 16;
/// A running thread is sampled at least this often, besides its sampling period.
const TICK_NS: u64 = 10_000_000;

#[derive(Clone, Copy)]
pub struct Tick {
    pub time_ns: u64,
    pub weight_ns: u64,
    /// The request that it worked for, or 0.
    pub request: u32,
    pub route: Option<RouteId>,
    pub is_collecting: bool,
    /// How long the loop had been awake in all, and for how much of that it had not run.
    awake_ns: u64,
    off_cpu_ns: u64,
}

#[derive(Clone, Copy)]
struct Sleep {
    start_ns: u64,
    end_ns: u64,
    /// The length of all sleeps up to this one's end.
    total_ns: u64,
}

#[derive(Default)]
pub struct Timeline {
    ticks: VecDeque<Tick>,
    sleeps: VecDeque<Sleep>,
    /// Each is a time, and how long the thread had waited for a CPU up to it.
    runnable: VecDeque<(u64, u64)>,
    last_cpu_ns: u64,
    period_ns: u64,
    /// Nothing is known from before this time.
    pub start_ns: u64,
}

impl Timeline {
    pub fn new(period_ns: u64) -> Self {
        Timeline { period_ns, ..Timeline::default() }
    }

    pub fn on_sleep(&mut self, start_ns: u64, end_ns: u64) {
        let (last_end_ns, total_ns) = self.sleeps.back().map_or((0, 0), |last| (last.end_ns, last.total_ns));
        let start_ns = start_ns.max(last_end_ns);
        if start_ns < end_ns {
            self.sleeps.push_back(Sleep { start_ns, end_ns, total_ns: total_ns + (end_ns - start_ns) });
        }
        self.trim(end_ns);
    }

    /// `cpu_ns` is the thread's CPU clock.
    pub fn on_sample(
        &mut self,
        time_ns: u64,
        cpu_ns: u64,
        weight_ns: u64,
        request: u32,
        route: Option<RouteId>,
    ) {
        let time_ns = time_ns.max(self.ticks.back().map_or(0, |last| last.time_ns));
        let (awake_ns, ran_ns) = (self.awake_at(time_ns), cpu_ns.saturating_sub(self.last_cpu_ns));
        let off_cpu_ns = self.ticks.back().map_or(0, |last| {
            last.off_cpu_ns.saturating_add(awake_ns.saturating_sub(last.awake_ns).saturating_sub(ran_ns))
        });
        self.last_cpu_ns = cpu_ns;
        self.ticks.push_back(Tick {
            time_ns,
            weight_ns,
            request,
            route,
            is_collecting: false,
            awake_ns,
            off_cpu_ns,
        });
        self.trim(time_ns);
    }

    /// Notes a garbage collection that has just ended.
    pub fn on_collection(&mut self, start_ns: u64) {
        let during = self.ticks.iter_mut().rev().take_while(|tick| tick.time_ns >= start_ns);
        during.for_each(|tick| tick.is_collecting = true);
    }

    pub fn on_runnable(&mut self, now_ns: u64, runnable_ns: u64) {
        let total_ns = self.runnable.back().map_or(0, |&(_, total_ns)| total_ns);
        self.runnable.push_back((now_ns, total_ns.saturating_add(runnable_ns)));
        while self.runnable.pop_front_if(|(time_ns, _)| time_ns.saturating_add(MAX_AGE_NS) < now_ns).is_some()
        {
        }
    }

    fn trim(&mut self, now_ns: u64) {
        let is_over =
            |length: usize, time_ns: u64| length > MAX_ENTRIES || time_ns.saturating_add(MAX_AGE_NS) < now_ns;
        // The last entry of each stays, since it has the totals.
        while self.ticks.len() > 1 && is_over(self.ticks.len(), self.ticks[1].time_ns) {
            self.ticks.pop_front();
            self.start_ns = self.start_ns.max(self.ticks[0].time_ns);
        }
        while self.sleeps.len() > 1 && is_over(self.sleeps.len(), self.sleeps[1].end_ns) {
            self.sleeps.pop_front();
            self.start_ns = self.start_ns.max(self.sleeps[0].start_ns);
        }
    }

    fn last_sleep_before(&self, time_ns: u64) -> Option<&Sleep> {
        self.sleeps.get(self.sleeps.partition_point(|sleep| sleep.start_ns < time_ns).checked_sub(1)?)
    }

    /// Returns the time up to which the loop last slept, if it began to do so before this time.
    pub fn woke_at(&self, time_ns: u64) -> Option<u64> {
        self.last_sleep_before(time_ns).map(|sleep| sleep.end_ns)
    }

    fn awake_at(&self, time_ns: u64) -> u64 {
        let slept = |sleep: &Sleep| sleep.total_ns.saturating_sub(sleep.end_ns.saturating_sub(time_ns));
        time_ns.saturating_sub(self.last_sleep_before(time_ns).map_or(0, slept))
    }

    pub fn ticks_in(&self, times_ns: Range<u64>) -> impl Iterator<Item = &Tick> {
        let first = self.ticks.partition_point(|tick| tick.time_ns < times_ns.start);
        self.ticks.range(first..).take_while(move |tick| tick.time_ns < times_ns.end)
    }

    /// Returns for how long the loop was awake and did not run. That is spread evenly between two samples.
    pub fn off_cpu_in(&self, times_ns: Range<u64>) -> u64 {
        self.off_cpu_at(times_ns.end).saturating_sub(self.off_cpu_at(times_ns.start))
    }

    fn off_cpu_at(&self, time_ns: u64) -> u64 {
        let next = self.ticks.partition_point(|tick| tick.time_ns <= time_ns);
        let Some(last) = next.checked_sub(1).map(|index| &self.ticks[index]) else {
            return self.ticks.front().map_or(0, |first| first.off_cpu_ns);
        };
        let since_ns = || self.awake_at(time_ns).saturating_sub(last.awake_ns);
        last.off_cpu_ns.saturating_add(match self.ticks.get(next) {
            Some(next) if next.off_cpu_ns == last.off_cpu_ns => 0,
            Some(next) => {
                let share = since_ns() as f64 / next.awake_ns.saturating_sub(last.awake_ns).max(1) as f64;
                ((next.off_cpu_ns - last.off_cpu_ns) as f64 * share.min(1.0)) as u64
            }
            None => since_ns().saturating_sub(self.period_ns + TICK_NS),
        })
    }

    /// Returns how much of the time off the CPU around these times was spent waiting for one, from 0 to 1. The rest was spent
    /// in blocking calls.
    pub fn runnable_share(&self, times_ns: Range<u64>) -> f64 {
        let after = |time_ns: u64| self.runnable.partition_point(|&(at_ns, _)| at_ns < time_ns);
        let last = after(times_ns.end).min(self.runnable.len().saturating_sub(1));
        let Some(&(end_ns, total_ns)) = self.runnable.get(last) else { return 1.0 };
        let first = after(times_ns.start).min(last).checked_sub(1);
        let (start_ns, earlier_ns) = first.map_or((self.start_ns, 0), |index| self.runnable[index]);
        let off_cpu_ns = self.off_cpu_in(start_ns..end_ns.max(times_ns.end));
        (total_ns.saturating_sub(earlier_ns) as f64 / off_cpu_ns.max(1) as f64).min(1.0)
    }
}
