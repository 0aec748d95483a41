//! Runs benchmarks until it is clear whether, where and why they got slower.
//!
//! Whatever is compared runs in the same rounds, in an order drawn anew for each, so that the machine's load
//! falls on all alike. A run that fails is an error, and never a value.

#![forbid(unsafe_code)]

pub mod bisect;
mod budget;
mod cause;
mod metric;
mod program;
mod rounds;
mod worktree;

use std::path::PathBuf;

use skink_stats::Better;

pub use self::budget::Budget;
pub use self::cause::{Cause, ModesCause};
pub use self::metric::Metric;
pub use self::program::{Program, QUOTE};
pub use self::rounds::{Measured, Outcome};

pub struct Lab<'a> {
    pub metric: Metric,
    /// Where the benchmark's own word for it is not to be taken.
    pub better: Option<Better>,
    pub threshold_percent: f64,
    pub warm_up_rounds: usize,
    pub budget: Budget,
    /// The `skink` binary. It records in a process of its own, as it takes over signals and children.
    pub recorder: PathBuf,
    /// Hears what is going on, and how much of its budget that has used, from 0 to 1.
    pub on_progress: &'a dyn Fn(&str, f64),
}
