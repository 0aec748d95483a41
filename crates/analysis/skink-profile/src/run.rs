//! How a profile was recorded, and what it lacks.
//!
//! These types are serialized directly into the saved file, so a field may be added, with a default, but never
//! renamed or removed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Nothing is said about a shorter wait.
const NOTABLE_DURATION_US: u64 = 300_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub command: Vec<String>,
    /// As a shell would give it: 128 + N for signal N.
    pub exit_status: i32,
    pub started_unix_ms: u64,
    pub duration_us: u64,
    /// The kernel's count for the command and the children that it waited for. For a part of a run, it comes from the
    /// threads' own clocks.
    pub cpu_us: u64,
    pub architecture: String,
    /// Each engine and version that was seen, such as `V8 13.6.233.17`.
    pub engines: Vec<String>,
    pub rate_hz: u32,
    /// Whether waiting threads were sampled too.
    pub wall: bool,
    /// Whether the profile has the figures of its routes. A filter that would divide them removes them.
    #[serde(default)]
    pub requests: bool,
    /// The mean number of bytes between two sampled allocations, or 0 if those were not sampled.
    #[serde(default)]
    pub allocation_interval: u64,
    /// The name in the `package.json` of each folder that has sampled code and is not below `node_modules`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub packages: BTreeMap<String, String>,
    pub clock: Clock,
    pub counts: Counts,
    /// Each warning is one or more whole sentences.
    pub warnings: Vec<String>,
    /// How long the recording had run before the part that this profile holds.
    #[serde(default)]
    pub earlier_us: u64,
    /// The start and end of each interval in which sampling was paused, in microseconds.
    #[serde(default)]
    pub pauses: Vec<[u64; 2]>,
    /// How long threads were ready to run but had no CPU, summed over them. It is scaled up from the threads that lived
    /// long enough to be measured.
    #[serde(default)]
    pub runnable_us: u64,
    /// How much of that the cgroup's limit on CPU time can account for.
    #[serde(default)]
    pub throttled_us: u64,
    /// The format of the file, if another tool wrote it. The clock and the command are then unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported_from: Option<String>,
}

/// The clock that triggered the samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Clock {
    /// A perf event for user time, and the CPU timer for system time.
    #[default]
    Perf,
    /// The CPU timer alone, which fires no faster than the kernel's tick.
    Timer,
    /// Some threads had a perf event, and others only the timer.
    Mixed,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    /// Stacks taken from running threads.
    pub cpu_samples: u64,
    /// The CPU time that those samples stand for.
    pub sampled_cpu_us: u64,
    /// Stacks taken from waiting threads.
    pub wait_samples: u64,
    /// Stacks whose walk did not reach the thread's first frame.
    pub incomplete_stacks: u64,
    /// Stacks that were too deep to keep whole.
    pub cut_stacks: u64,
    /// Stacks with a frame in unknown code.
    pub stacks_with_unknown_frames: u64,
    /// Samples that did not fit in the ring.
    pub dropped_samples: u64,
    /// Other records that did not fit in the ring, or were left unfinished.
    pub dropped_events: u64,
    /// The signal handler's median time, and the median number of machine frames that it walked.
    pub median_handler_ns: u64,
    pub median_depth: u64,
}

impl Run {
    /// Whether the program was blocked for most of the time, as opposed to running or being ready to.
    pub fn mostly_waited(&self) -> bool {
        let ready_us = self.cpu_us.saturating_add(self.runnable_us);
        self.imported_from.is_none()
            && self.unpaused_us() > NOTABLE_DURATION_US
            && ready_us < self.unpaused_us() / 2
    }

    /// Says why the program was slower than its CPU time suggests, if it went without a CPU for long.
    pub fn lack_of_cpu(&self) -> Option<String> {
        // A program with more threads than the machine has CPUs always has some that are waiting for one.
        let is_notable = |us: u64| {
            us > NOTABLE_DURATION_US && us > self.cpu_us / 2 && self.cpu_us < self.unpaused_us() / 4 * 3
        };
        let seconds = |us: u64| format!("{:.1} s", us as f64 / 1e6);
        if self.throttled_us > NOTABLE_DURATION_US && self.throttled_us > self.cpu_us / 10 {
            let throttled = seconds(self.throttled_us);
            Some(format!(
                "The CPU limit of the program's cgroup throttled it for {throttled}. A higher limit would make it faster."
            ))
        } else if is_notable(self.runnable_us) {
            let runnable = seconds(self.runnable_us);
            Some(format!(
                "The program's threads were ready to run but had no CPU for about {runnable}, because other work was using the CPUs."
            ))
        } else {
            None
        }
    }

    fn unpaused_us(&self) -> u64 {
        self.duration_us.saturating_sub(self.paused_us())
    }

    pub fn paused_us(&self) -> u64 {
        self.pauses.iter().fold(0, |sum, &[start, end]| sum.saturating_add(end.saturating_sub(start)))
    }

    /// Returns the number of samples per second of the CPU time that they stand for.
    pub fn achieved_rate_hz(&self) -> f64 {
        self.counts.cpu_samples as f64 * 1e6 / self.counts.sampled_cpu_us.max(1) as f64
    }
}
