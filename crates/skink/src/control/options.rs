//! The options of a recording.

use std::time::Duration;

use skink_recorder::{Keep, MAX_RATE_HZ};

use crate::Error;
use crate::error::ensure;

/// How to record. Under `skink record`, that command's options apply instead.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options(skink_recorder::Options);

impl Options {
    /// Returns the defaults: 1,000 samples for each second of CPU time, of which the last 64 MiB are retained.
    pub fn new() -> Self {
        Options(skink_recorder::Options {
            rate_hz: 1000,
            wall: false,
            use_perf: true,
            inline_caches: false,
            requests: false,
            source: true,
            allocations: false,
            source_maps: true,
            keep: Keep { time: None, bytes: Some(64 << 20) },
            starts_paused: false,
            is_in_target: true,
        })
    }

    /// Sets the number of samples for each second of CPU time, from 1 to 10,000.
    pub fn rate_hz(mut self, rate: u32) -> Self {
        self.0.rate_hz = rate;
        self
    }

    /// Retains only this much of the past, which must be 10 ms or more. The limit in bytes applies as well.
    pub fn keep(mut self, time: Duration) -> Self {
        self.0.keep.time = Some(time);
        self
    }

    /// Retains only about this many bytes of the past, which must be 64 KiB or more.
    pub fn keep_bytes(mut self, bytes: usize) -> Self {
        self.0.keep.bytes = Some(bytes);
        self
    }

    /// Whether to sample threads while they wait, too.
    pub fn wall(mut self, wall: bool) -> Self {
        self.0.wall = wall;
        self
    }

    /// Whether to record the allocations that the program [reports](crate::AllocationSampler). One is sampled in 256 KiB at
    /// the default rate. A higher rate shortens that in proportion, down to 32 KiB, and a lower one lengthens it up to 1 MiB.
    pub fn allocations(mut self, allocations: bool) -> Self {
        self.0.allocations = allocations;
        self
    }

    /// Whether to save lines of the hot guest functions' source, as is the default.
    pub fn source(mut self, source: bool) -> Self {
        self.0.source = source;
        self
    }

    pub(super) fn checked(&self) -> Result<skink_recorder::Options, Error> {
        let skink_recorder::Options { rate_hz, keep, .. } = self.0;
        ensure((1..=MAX_RATE_HZ).contains(&rate_hz), || {
            format!("the rate must be from 1 to {MAX_RATE_HZ} Hz, not {rate_hz}")
        })?;
        let is_enough = keep.time.is_none_or(|time| time >= Keep::LEAST_TIME)
            && keep.bytes.is_none_or(|bytes| bytes >= Keep::LEAST_BYTES);
        ensure(is_enough, || "at least 10 ms and 64 KiB must be kept".to_owned())?;
        Ok(self.0)
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}
