//! What a profile holds in time beside its samples and markers: counters, and how its event loops ran.

use serde::{Deserialize, Serialize};

/// A quantity of one process, such as the size of its heap.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counter {
    pub name: String,
    pub pid: u32,
    /// Each time, in microseconds and in order, with the value from then on.
    pub points: Vec<(u64, i64)>,
}

/// This is saved as it stands, so a field may be added, with a default, but never renamed or removed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EventLoop {
    pub pid: u32,
    pub tid: u32,
    pub start_us: u64,
    pub end_us: u64,
    /// The time in which it was not waiting for events.
    pub busy_us: u64,
    pub turns: u64,
    /// Whether anyone is waiting for it: it listens on a socket, or is GLib's.
    pub is_service: bool,
    /// The start and end of its longest turns, the longest first.
    pub long_turns: Vec<[u64; 2]>,
}

impl Counter {
    /// Its least, greatest and last values.
    pub fn extremes_and_last(&self) -> Option<[i64; 3]> {
        let values = || self.points.iter().map(|&(_, value)| value);
        Some([values().min()?, values().max()?, values().next_back()?])
    }
}
