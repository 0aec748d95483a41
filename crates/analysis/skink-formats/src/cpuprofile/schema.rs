//! The JSON objects of a `.cpuprofile`, named as in the Chrome DevTools Protocol.

use serde::{Deserialize, Serialize};

use crate::call_frame::CallFrame;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct CpuProfile {
    pub nodes: Vec<Node>,
    /// All times are in microseconds.
    pub start_time: f64,
    pub end_time: f64,
    /// A damaged sample may have `null` in either list.
    pub samples: Vec<Option<i64>>,
    pub time_deltas: Vec<Option<f64>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    pub id: i64,
    pub call_frame: CallFrame,
    #[serde(default)]
    pub hit_count: u64,
    #[serde(default)]
    pub children: Vec<i64>,
    /// In a Chrome trace, a node names its parent instead of its children.
    #[serde(skip_serializing)]
    pub parent: Option<i64>,
    #[serde(skip_serializing)]
    pub position_ticks: Option<Vec<PositionTicks>>,
}

/// How many of a node's own samples were at one line.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PositionTicks {
    /// Unlike a call frame's line, this counts from 1.
    pub line: i64,
    pub ticks: i64,
}
