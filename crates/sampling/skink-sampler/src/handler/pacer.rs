//! Decides which interrupts become samples, and how much CPU time each may stand for.
//!
//! Two clocks interrupt a thread. The perf event fires after each period of user time. The CPU timer fires on each
//! kernel tick, and is delivered on the way back to user mode. If that tick was charged to system time, the thread is
//! now just after the call or fault that used the kernel.
//!
//! Each clock accounts for its own kind of time only, so no time is counted twice. Without a perf event, the ticks that
//! hit user mode account for user time. With a perf event they do not, although that would save interrupts: ticks are
//! in phase with the wall clock, so they misjudge a program that is too.

use skink_wire::record::Activity;

/// The longest kernel tick. More user time than this between ticks means that the signal was blocked.
const LONGEST_TICK_NS: u64 = 10_000_000;

/// A shorter stall cannot be told from the rounding of ticks.
const SHORTEST_STALL_NS: u64 = 2 * LONGEST_TICK_NS;

/// Ticks only estimate time. The recorder weighs a sample by the exact CPU clock, up to this multiple of the estimate.
const TICK_SLACK: u64 = 2;

/// The CPU time that must pass for each frame walked, so that a very deep stack lowers the rate instead of starving the
/// thread.
const REST_PER_FRAME_NS: u64 = 100;

/// An engine's own walker can be much slower than that. So the rest between samples is at least a multiple of the
/// walk's time, and a larger multiple beyond this depth.
const DEEP_FRAMES: u64 = 200;
const REST_PER_WALK: u64 = 2;
const REST_PER_DEEP_WALK: u64 = 10;

/// A thread's time as the kernel's ticks have charged it.
#[derive(Clone, Copy, Default)]
pub struct TickedTimes {
    pub user_ns: u64,
    pub system_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Due {
    pub activity: Activity,
    pub limit_ns: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Pacer {
    period_ns: u64,
    has_perf: bool,
    rest_ns: u64,
    last_walk_ns: u64,
    last: TickedTimes,
    /// Time that has passed and that no sample accounts for yet.
    owed: TickedTimes,
    /// The thread's CPU clock at its last sample, and the sum of its ticked times then.
    at_last_sample: Option<[u64; 2]>,
}

impl Pacer {
    pub fn new(period_ns: u64, has_perf: bool, now: TickedTimes) -> Self {
        Pacer { period_ns, has_perf, last: now, ..Default::default() }
    }

    pub fn set_has_perf(&mut self, has_perf: bool) {
        (self.has_perf, self.at_last_sample) = (has_perf, None);
    }

    pub fn on_perf(&mut self) -> Option<Due> {
        self.owed.user_ns = self.owed.user_ns.saturating_add(self.period_ns);
        self.collect(Activity::User, 1)
    }

    pub fn on_tick(&mut self, now: TickedTimes, after_system_call: bool) -> Option<Due> {
        let user_ns = now.user_ns.saturating_sub(self.last.user_ns);
        let system_ns = now.system_ns.saturating_sub(self.last.system_ns);
        self.last = now;
        self.owed.system_ns = self.owed.system_ns.saturating_add(system_ns);
        if !self.has_perf {
            self.owed.user_ns = self.owed.user_ns.saturating_add(user_ns.min(LONGEST_TICK_NS));
        }
        // Both kinds grow at once on a kernel that accounts precisely, and after a missed tick.
        if system_ns > 0 && (user_ns == 0 || after_system_call) {
            self.collect(Activity::System, TICK_SLACK)
        } else if self.has_perf {
            // While the signal was blocked, this tick's signal absorbed the perf event's. Only a sample shows the
            // recorder that gap.
            (user_ns > LONGEST_TICK_NS).then(|| self.on_perf()).flatten()
        } else {
            self.collect(Activity::User, TICK_SLACK)
        }
    }

    /// Returns for how long the machine stood still since the thread's last sample. Call it for each sample.
    ///
    /// While a hypervisor holds a virtual CPU, the thread's CPU clock runs on, but there are no ticks to charge to it.
    /// A blocked signal and a long system call also leave a gap between samples, but have their ticks. Without a perf
    /// event a thread can run between ticks for long, which looks the same as a stall.
    pub fn stalled_ns(&mut self, cpu_ns: u64, due: Due, now: impl FnOnce() -> TickedTimes) -> u64 {
        let sum = |times: TickedTimes| times.user_ns.saturating_add(times.system_ns);
        let earlier = self.at_last_sample.replace([cpu_ns, sum(self.last)]).filter(|_| self.has_perf);
        let Some([earlier_cpu_ns, earlier_ticked_ns]) = earlier else { return 0 };
        let passed_ns = cpu_ns.saturating_sub(earlier_cpu_ns);
        if passed_ns.saturating_sub(due.limit_ns) < SHORTEST_STALL_NS {
            return 0;
        }
        let ticked_ns = sum(now()).saturating_sub(earlier_ticked_ns).max(due.limit_ns);
        Some(passed_ns.saturating_sub(ticked_ns))
            .filter(|&ns| ns >= SHORTEST_STALL_NS && ns > ticked_ns)
            .unwrap_or(0)
    }

    pub fn on_walk(&mut self, frames: u64, walk_ns: u64) {
        // The shorter of the last two walks counts, since the thread may have been preempted in one.
        let usual_ns = walk_ns.min(core::mem::replace(&mut self.last_walk_ns, walk_ns));
        let for_walk_ns =
            usual_ns.saturating_mul(if frames > DEEP_FRAMES { REST_PER_DEEP_WALK } else { REST_PER_WALK });
        self.rest_ns = frames.saturating_mul(REST_PER_FRAME_NS).max(for_walk_ns);
        if self.has_perf && self.rest_ns > self.period_ns {
            // The perf signals of a long walk arrive as one.
            let missed_ns = walk_ns.saturating_sub(self.period_ns).min(self.rest_ns / 2);
            self.owed.user_ns = self.owed.user_ns.saturating_add(missed_ns);
        }
    }

    fn collect(&mut self, activity: Activity, slack: u64) -> Option<Due> {
        let owed =
            if activity == Activity::System { &mut self.owed.system_ns } else { &mut self.owed.user_ns };
        let is_due = *owed >= self.period_ns.max(self.rest_ns);
        is_due.then(|| Due { activity, limit_ns: core::mem::take(owed).saturating_mul(slack) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    fn at(user_ms: u64, system_ms: u64) -> TickedTimes {
        TickedTimes { user_ns: user_ms * MS, system_ns: system_ms * MS }
    }

    #[test]
    fn with_perf_a_tick_speaks_only_for_system_time() {
        let mut pacer = Pacer::new(MS, true, at(0, 0));
        assert_eq!(pacer.on_tick(at(4, 0), false), None);
        assert_eq!(
            pacer.on_tick(at(4, 4), false),
            Some(Due { activity: Activity::System, limit_ns: 8 * MS })
        );
        assert_eq!(pacer.on_perf(), Some(Due { activity: Activity::User, limit_ns: MS }));
    }

    #[test]
    fn a_tick_that_was_blocked_stands_in_for_the_perf_signal_that_it_swallowed() {
        let mut pacer = Pacer::new(MS, true, at(0, 0));
        assert_eq!(pacer.on_tick(at(300, 0), true), Some(Due { activity: Activity::User, limit_ns: MS }));
        assert_eq!(pacer.on_tick(at(304, 0), false), None);
    }

    #[test]
    fn precise_accounting_blames_system_time_on_system_calls_only() {
        let mut pacer = Pacer::new(MS, true, at(0, 0));
        assert_eq!(pacer.on_tick(at(3, 1), false), None);
        assert_eq!(pacer.on_tick(at(6, 2), true), Some(Due { activity: Activity::System, limit_ns: 4 * MS }));
    }

    #[test]
    fn time_with_the_signal_blocked_is_not_blamed_on_the_unblocker() {
        let mut pacer = Pacer::new(MS, false, at(0, 0));
        assert_eq!(
            pacer.on_tick(at(300, 0), true),
            Some(Due { activity: Activity::User, limit_ns: 20 * MS })
        );
    }

    #[test]
    fn slow_walks_lower_the_rate_but_one_that_was_held_up_does_not() {
        let mut pacer = Pacer::new(MS, true, at(0, 0));
        let counts = [MS / 20, MS / 2, MS / 2].map(|walk_ns| {
            pacer.on_walk(1000, walk_ns);
            (0..10).filter_map(|_| pacer.on_perf()).count()
        });
        assert_eq!(counts, [10, 10, 2]);
    }

    #[test]
    fn a_shallow_walk_as_long_as_the_period_cannot_starve_the_thread() {
        let mut pacer = Pacer::new(MS / 10, true, at(0, 0));
        (0..2).for_each(|_| pacer.on_walk(20, MS / 10));
        assert_eq!((0..10).filter_map(|_| pacer.on_perf()).count(), 5);
    }

    #[test]
    fn a_leap_of_the_clock_is_a_stall_only_if_no_ticks_came_with_it() {
        let (mut pacer, due) =
            (Pacer::new(MS, true, at(0, 0)), Due { activity: Activity::User, limit_ns: MS });
        assert_eq!(pacer.stalled_ns(MS, due, || at(0, 0)), 0);
        assert_eq!(pacer.stalled_ns(81 * MS, due, || at(4, 0)), 76 * MS);
        assert_eq!(pacer.stalled_ns(161 * MS, due, || at(84, 0)), 0);
    }

    #[test]
    fn a_deep_stack_lowers_the_rate_and_keeps_the_time() {
        let mut pacer = Pacer::new(MS, true, at(0, 0));
        pacer.on_walk(50_000, MS / 2);
        let limits: Vec<_> = (0..10).filter_map(|_| pacer.on_perf()).map(|due| due.limit_ns).collect();
        assert_eq!(limits, [5 * MS, 5 * MS]);
    }
}
