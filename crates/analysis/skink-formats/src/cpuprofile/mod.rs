//! V8's `.cpuprofile`: a call tree, and for each sample its node and the time since the sample before.
//!
//! As in Chrome's DevTools, a sample lasts until the next one.

mod read;
mod write;

pub(crate) use read::{add, read};
use serde::{Deserialize, Serialize};
pub use write::write;

const ROOT: &str = "(root)";

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct CpuProfile {
    pub nodes: Vec<Node>,
    /// In microseconds.
    pub start_time: f64,
    pub end_time: f64,
    pub samples: Vec<u64>,
    pub time_deltas: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Node {
    id: u64,
    call_frame: CallFrame,
    #[serde(default)]
    hit_count: u64,
    #[serde(default)]
    children: Vec<u64>,
    /// A trace has this in place of the children.
    #[serde(skip_serializing)]
    parent: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct CallFrame {
    #[serde(default)]
    function_name: String,
    #[serde(skip_deserializing)]
    script_id: String,
    #[serde(default)]
    url: String,
    /// Both count from 0, and are -1 if they are not known.
    line_number: Option<i64>,
    column_number: Option<i64>,
}
