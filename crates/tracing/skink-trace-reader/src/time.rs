//! Converts the probes' clock ticks to nanoseconds.

use skink_trace_memory::clock::{Clock, monotonic_ns};

/// A simultaneous reading of the probes' clock and the monotonic clock.
#[derive(Clone, Copy)]
pub struct Moment {
    ticks: u64,
    pub ns: u64,
}

impl Moment {
    pub fn now(clock: Clock) -> Self {
        // The tightest of several readings is used, in case this thread is interrupted during one.
        let read = |_| {
            let (before, ns, after) = (clock.now(), monotonic_ns(), clock.now());
            (after.wrapping_sub(before), Moment { ticks: before.midpoint(after), ns })
        };
        (1..8).map(read).fold(read(0), |best, next| if next.0 < best.0 { next } else { best }).1
    }
}

#[derive(Clone, Copy)]
pub struct Timescale {
    ns_per_tick: f64,
    /// The ticks at which the recording began and ended.
    origin: u64,
    pub end: u64,
}

impl Timescale {
    pub fn new(first: Moment, last: Moment, origin_ns: u64, duration_us: u64) -> Self {
        let ns_per_tick =
            (last.ns - first.ns).max(1) as f64 / last.ticks.wrapping_sub(first.ticks).max(1) as f64;
        let ticks_at =
            |ns: u64| first.ticks.saturating_add((ns.saturating_sub(first.ns) as f64 / ns_per_tick) as u64);
        Timescale { ns_per_tick, origin: ticks_at(origin_ns), end: ticks_at(origin_ns + 1000 * duration_us) }
    }

    pub fn exact_ns(self, ticks: u64) -> f64 {
        ticks as f64 * self.ns_per_tick
    }

    /// Converts a duration on one thread, clamped between zero and the length of the recording.
    pub fn ns(self, ticks: i64) -> u64 {
        self.exact_ns((ticks.max(0) as u64).min(self.end.saturating_sub(self.origin))).round() as u64
    }

    /// Converts a clock value to nanoseconds since the recording began.
    pub fn time_ns(self, ticks: u64) -> u64 {
        self.ns(ticks.min(self.end).wrapping_sub(self.origin) as i64)
    }
}
