//! V8's `.heapprofile` format, which its sampling heap profiler writes. It holds a call tree with each node's own bytes,
//! and a list of the samples.
//!
//! The tree's nodes are nested as deeply as the stacks are, so neither direction may recurse.

mod cursor;
mod read;
mod write;

pub(crate) use read::read;
pub use write::write;

/// The format does not say which memory it counts, so Skink's exports add this key, which other readers ignore.
const MEASURE_KEY: &str = "skinkMeasure";
