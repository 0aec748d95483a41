//! What a sample's weight counts, and in which unit.

use serde::{Deserialize, Serialize};

/// Weights of different measures must never be added up.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Measure {
    #[default]
    CpuTime,
    /// Wall-clock time, including the time in which a thread did not run. The samples of running threads give the CPU
    /// time.
    ElapsedTime,
    /// All allocated memory, including what has been freed since.
    AllocatedBytes,
    /// The memory that was still in use when the profile ended.
    LiveBytes,
    /// The allocated memory that went on to survive two garbage collections, or one major collection.
    PromotedBytes,
    /// The promoted memory that has been freed since. A sample has the time at which that happened.
    FreedBytes,
    /// The time for which jobs waited for a thread of a pool, by the stack that queued them.
    QueuedTime,
    /// The time for which jobs held a thread of a pool, running or blocked, by the stack that queued them.
    PoolTime,
    /// The time for which requests waited for timers, outgoing calls and jobs, by the stack that began the wait.
    AwaitedTime,
    /// An imported profile's own measure, such as `contentions`.
    Other { name: String, unit: Unit },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Unit {
    Microseconds,
    Bytes,
    /// A number of things, which the measure names.
    Count,
}

impl Measure {
    pub fn unit(&self) -> Unit {
        match self {
            Measure::CpuTime
            | Measure::ElapsedTime
            | Measure::QueuedTime
            | Measure::PoolTime
            | Measure::AwaitedTime => Unit::Microseconds,
            Measure::AllocatedBytes | Measure::LiveBytes | Measure::PromotedBytes | Measure::FreedBytes => {
                Unit::Bytes
            }
            Measure::Other { unit, .. } => *unit,
        }
    }

    /// Whether the weights are time that a thread spent, so that samples lie on a timeline.
    pub fn is_thread_time(&self) -> bool {
        matches!(self, Measure::CpuTime | Measure::ElapsedTime)
    }

    /// Returns the name for use in a sentence, as in "512 MiB of live memory". An imported measure's name is
    /// untrusted text.
    pub fn name(&self) -> &str {
        match self {
            Measure::CpuTime => "CPU time",
            Measure::ElapsedTime => "elapsed time",
            Measure::AllocatedBytes => "allocated memory",
            Measure::LiveBytes => "live memory",
            Measure::PromotedBytes => "promoted memory",
            Measure::FreedBytes => "freed memory",
            Measure::QueuedTime => "queued time",
            Measure::PoolTime => "time in the thread pool",
            Measure::AwaitedTime => "awaited time",
            Measure::Other { name, .. } => name,
        }
    }
}
