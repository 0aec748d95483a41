//! The settings of an experiment. `rounds` and `cause` add the methods that run it.

use std::path::PathBuf;
use std::time::Duration;

use skink_stats::Better;

use crate::{Budget, Metric};

/// What to measure, what counts as a change, and how much time to spend.
pub struct Lab<'a> {
    pub metric: Metric,
    /// Overrides the direction that the benchmark itself reports.
    pub better: Option<Better>,
    pub threshold_percent: f64,
    pub warm_up_rounds: usize,
    pub budget: Budget,
    /// A run that takes longer is killed, and counts as failed.
    pub timeout: Option<Duration>,
    /// The path of the `skink` binary. Recording needs its own process, because it takes over signals and child
    /// processes.
    pub recorder: PathBuf,
    /// Receives the current activity, and the fraction of its budget that is used, from 0 to 1.
    pub on_progress: &'a dyn Fn(&str, f64),
}
