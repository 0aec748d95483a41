//! Counters and event loops: the time-based data of a profile apart from its samples and markers.

use serde::{Deserialize, Serialize};

/// A quantity of one process, such as the size of its heap.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counter {
    pub name: String,
    pub pid: u32,
    /// Whether it is one of the [curves of memory](crate::memory) that Skink records itself, which count bytes.
    pub is_memory: bool,
    /// Each point is a time in microseconds and the value from then on. They are in time order.
    pub points: Vec<(u64, i64)>,
}

/// One thread's event loop. It is serialized directly into the saved file, so a field may be added, with a default,
/// but never renamed or removed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EventLoop {
    pub pid: u32,
    pub tid: u32,
    pub start_us: u64,
    pub end_us: u64,
    /// The time in which the loop was not waiting for events.
    pub busy_us: u64,
    pub turns: u64,
    /// Whether the loop's latency matters to anyone: the thread listens on a socket, or runs GLib's main loop.
    pub is_service: bool,
    /// The start and end of the longest turns, longest first.
    pub long_turns: Vec<[u64; 2]>,
}

impl Counter {
    /// Returns the minimum, maximum and last values.
    pub fn extremes_and_last(&self) -> Option<[i64; 3]> {
        let values = || self.points.iter().map(|&(_, value)| value);
        Some([values().min()?, values().max()?, values().next_back()?])
    }
}
