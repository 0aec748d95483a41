//! Limits on the rounds and the time that a comparison may take.

use std::time::{Duration, Instant};

use skink_stats::compare::{LEAST_ROUNDS, LEAST_VALUES};

const DEFAULT_TIME: Duration = Duration::from_secs(180);

/// The limits for one comparison.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub rounds: usize,
    /// `None` selects a default, which stretches so that a slow benchmark gets the rounds that a verdict needs.
    pub time: Option<Duration>,
}

impl Budget {
    /// Returns the fraction of the budget that is used, from 0 to 1.
    pub(crate) fn used(&self, rounds: usize, start: Instant) -> f64 {
        let (time, least) = self.time.map_or((DEFAULT_TIME, LEAST_ROUNDS), |time| (time, LEAST_VALUES));
        let by_time = start.elapsed().div_duration_f64(time).min(rounds as f64 / least as f64);
        by_time.max(rounds as f64 / self.rounds as f64).min(1.0)
    }
}
