//! What the owner of a recording tells the recorder.

use std::time::Duration;

pub const MAX_RATE_HZ: u32 = 10_000;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub rate_hz: u32,
    pub wall: bool,
    /// Whether to try `perf_event_open` before falling back to the CPU timer.
    pub use_perf: bool,
    pub inline_caches: bool,
    /// Whether to follow the HTTP requests that programs answer.
    pub requests: bool,
    /// Whether to sample allocations.
    pub allocations: bool,
    /// Whether to save lines of the program's source.
    pub source: bool,
    /// Whether to apply source maps. A trace applies them later, with [`skink_sources::map_traced`], because it
    /// identifies its functions by their generated locations.
    pub source_maps: bool,
    pub keep: Keep,
    pub starts_paused: bool,
    /// Whether the recorder shares the target's process. It then reads no symbols until a profile is asked for.
    pub is_in_target: bool,
}

impl Options {
    /// Returns the mean number of bytes between two sampled allocations, or 0 if those are not sampled. A lower rate, which
    /// is chosen for a lower cost, samples fewer of these too.
    pub(crate) fn allocation_interval(&self) -> u64 {
        const AT_1000_HZ: u64 = 256 << 10;
        let interval =
            (1000 * AT_1000_HZ / u64::from(self.rate_hz.max(1))).clamp(AT_1000_HZ / 8, 4 * AT_1000_HZ);
        if self.allocations { interval } else { 0 }
    }

    /// The sampling period is slightly shorter than nominal, so that samples cannot synchronize with the kernel's tick
    /// or a program's timer.
    pub(crate) fn period_ns(&self) -> u64 {
        997_000_000 / u64::from(self.rate_hz.max(1))
    }
}

/// How much of a recording to retain. The oldest part is evicted first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Keep {
    pub time: Option<Duration>,
    pub bytes: Option<usize>,
}

impl Keep {
    pub const LEAST_TIME: Duration = Duration::from_millis(10);
    pub const LEAST_BYTES: usize = 64 << 10;
}

/// What only the owner of a recording knows.
#[derive(Clone, Default)]
pub struct Outcome {
    pub command: Vec<String>,
    pub exit_status: i32,
    /// The CPU time since the recording began. If the recorder runs in its target, this excludes pauses.
    pub cpu_us: Option<u64>,
}
