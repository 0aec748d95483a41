//! Places logged calls on the clock, and works out how much of each one's time lies in a range.
//!
//! A call's duration leaves out Skink's overhead, so it is shorter than the interval from its start to its end. The log
//! does not say where in the interval that overhead lay. So a call's self time is spread evenly over the parts of its
//! interval in which none of its callees ran. `page/call-counts.js` in `skink-view` does the same.

use std::ops::Range;

use super::{LoggedCall, TracedThread};

/// The times of a call, or the sums of those of several.
#[derive(Clone, Copy, Default)]
struct Times {
    interval_ns: f64,
    interval_in_range_ns: f64,
    duration_ns: f64,
    duration_in_range_ns: f64,
}

impl TracedThread {
    /// Returns when each logged call ended, relative to the start of the recording. No call ends before its callees.
    pub fn log_ends_ns(&self) -> Vec<u64> {
        let end_of = |_, call: &LoggedCall, latest_callee_ns: u64| {
            let own_ns = call.start_ns.saturating_add(call.duration_ns).saturating_add(call.overhead_ns);
            own_ns.max(latest_callee_ns)
        };
        self.fold_callees(end_of, u64::max)
    }

    /// Returns the part of each logged call's duration that lies in `range`, or `None` if the call did not run in it.
    pub(super) fn log_durations_within(&self, range: &Range<u64>) -> Vec<Option<u64>> {
        let ends_ns = self.log_ends_ns();
        let times_of = |index: usize, call: &LoggedCall, callees: Times| {
            let (start_ns, end_ns) = (call.start_ns, ends_ns[index]);
            let (interval_ns, duration_ns) = ((end_ns - start_ns) as f64, call.duration_ns as f64);
            let interval_in_range_ns = end_ns.min(range.end).saturating_sub(start_ns.max(range.start)) as f64;
            let duration_in_range_ns = if range.contains(&start_ns) && end_ns <= range.end {
                duration_ns
            } else {
                let share = (interval_in_range_ns - callees.interval_in_range_ns)
                    / (interval_ns - callees.interval_ns).max(1.0);
                callees.duration_in_range_ns + (duration_ns - callees.duration_ns) * share.clamp(0.0, 1.0)
            };
            Times { interval_ns, interval_in_range_ns, duration_ns, duration_in_range_ns }
        };
        let add = |one: Times, other: Times| Times {
            interval_ns: one.interval_ns + other.interval_ns,
            interval_in_range_ns: one.interval_in_range_ns + other.interval_in_range_ns,
            duration_ns: one.duration_ns + other.duration_ns,
            duration_in_range_ns: one.duration_in_range_ns + other.duration_in_range_ns,
        };
        let within = |(call, times): (&LoggedCall, Times)| {
            (range.contains(&call.start_ns) || times.interval_in_range_ns > 0.0)
                .then(|| times.duration_in_range_ns.round() as u64)
        };
        self.log.iter().zip(self.fold_callees(times_of, add)).map(within).collect()
    }

    /// Computes a value for each logged call from its index, the call, and the combined values of its direct callees.
    fn fold_callees<T: Copy + Default>(
        &self,
        value_of: impl Fn(usize, &LoggedCall, T) -> T,
        combine: impl Fn(T, T) -> T,
    ) -> Vec<T> {
        let (mut values, mut by_depth) = (vec![T::default(); self.log.len()], Vec::new());
        for (index, call) in self.log.iter().enumerate().rev() {
            let depth = call.depth as usize;
            let callees = by_depth.get(depth + 1).copied().unwrap_or_default();
            by_depth.resize(depth + 1, T::default());
            values[index] = value_of(index, call, callees);
            by_depth[depth] = combine(by_depth[depth], values[index]);
        }
        values
    }
}
