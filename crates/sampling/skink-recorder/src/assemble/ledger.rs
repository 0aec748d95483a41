//! Divides a thread's CPU time among its samples.
//!
//! Each sample carries the thread's CPU clock and the most time that it may claim. So no time is counted twice, or
//! attributed to a sample that cannot have observed it. What no sample can claim is reported as unsampled.

/// Up to this much unclaimed time is kept for the next kernel-mode sample, which stands for all system time since the
/// previous one. A larger amount counts as unsampled: the signal was blocked, or samples were dropped.
const MAX_UNCLAIMED_NS: u64 = 50_000_000;

/// A jump of more than a week means that the clock value is corrupt. It is capped so that the profile's times stay in
/// range.
const MAX_LEAP_NS: u64 = 7 * 86_400 * 1_000_000_000;

#[derive(Default)]
pub struct Ledger {
    /// The thread's CPU clock in its latest record.
    clock_ns: Option<u64>,
    unclaimed_ns: u64,
    is_closed: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Shares {
    pub sample_ns: u64,
    pub unsampled_ns: u64,
}

impl Ledger {
    pub fn start(&mut self, cpu_ns: u64) {
        (self.clock_ns, self.is_closed) = (Some(cpu_ns), false);
    }

    pub fn claim(&mut self, cpu_ns: u64, limit_ns: u64) -> Shares {
        if self.is_closed {
            return Shares { sample_ns: 0, unsampled_ns: 0 };
        }
        let passed_ns =
            self.clock_ns.replace(cpu_ns).map_or(limit_ns.min(cpu_ns), |last| cpu_ns.saturating_sub(last));
        self.unclaimed_ns = self.unclaimed_ns.saturating_add(passed_ns.min(MAX_LEAP_NS));
        let sample_ns = self.unclaimed_ns.min(limit_ns);
        self.unclaimed_ns -= sample_ns;
        let unsampled_ns =
            if self.unclaimed_ns > MAX_UNCLAIMED_NS { std::mem::take(&mut self.unclaimed_ns) } else { 0 };
        Shares { sample_ns, unsampled_ns }
    }

    /// Takes up to `wanted_ns` of the time that has passed by `cpu_ns` out of the account, and returns how much.
    pub fn set_aside(&mut self, cpu_ns: u64, wanted_ns: u64) -> u64 {
        let Some(clock_ns) = self.clock_ns.as_mut().filter(|_| !self.is_closed) else { return 0 };
        let taken_ns = wanted_ns.min(cpu_ns.saturating_sub(*clock_ns)).min(MAX_LEAP_NS);
        *clock_ns += taken_ns;
        taken_ns
    }

    /// Returns the unclaimed time when the thread ends or pauses. Claims get nothing until [`start`](Self::start) is
    /// called again.
    pub fn close(&mut self, cpu_ns: u64) -> u64 {
        let left_ns = self.claim(cpu_ns, u64::MAX).sample_ns;
        self.is_closed = true;
        left_ns
    }
}

/// Whether the time left at a thread's end may be spread over its kernel-mode samples. It is taken to be system time
/// that awaited the next such sample, provided that it is less than those samples already have.
pub fn is_system_time(left_ns: u64, sampled_system_ns: u64) -> bool {
    left_ns <= MAX_UNCLAIMED_NS && left_ns < sampled_system_ns
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    #[test]
    fn system_time_waits_for_a_system_sample() {
        let mut ledger = Ledger::default();
        ledger.start(0);
        assert_eq!(ledger.claim(3 * MS, MS), Shares { sample_ns: MS, unsampled_ns: 0 });
        assert_eq!(ledger.claim(4 * MS, 8 * MS), Shares { sample_ns: 3 * MS, unsampled_ns: 0 });
    }

    #[test]
    fn a_long_silence_is_blamed_on_no_function() {
        let mut ledger = Ledger::default();
        ledger.start(0);
        assert_eq!(ledger.claim(300 * MS, MS), Shares { sample_ns: MS, unsampled_ns: 299 * MS });
    }

    #[test]
    fn time_in_a_pause_goes_to_nobody() {
        let mut ledger = Ledger::default();
        ledger.start(0);
        assert_eq!((ledger.close(MS), ledger.close(90 * MS)), (MS, 0));
        ledger.start(100 * MS);
        assert_eq!(ledger.claim(101 * MS, 8 * MS), Shares { sample_ns: MS, unsampled_ns: 0 });
    }

    #[test]
    fn the_shares_add_up_to_the_clock() {
        for seed in 0..100 {
            let (mut random, mut ledger, mut clock, mut shared) =
                (fastrand::Rng::with_seed(seed), Ledger::default(), 7, 0);
            ledger.start(clock);
            for _ in 0..200 {
                clock += random.u64(..20 * MS);
                let limit = random.u64(..15 * MS);
                let shares = ledger.claim(clock, limit);
                assert!(shares.sample_ns <= limit);
                shared += shares.sample_ns + shares.unsampled_ns;
            }
            assert_eq!(shared + ledger.close(clock + 5), clock + 5 - 7);
        }
    }
}
