//! V8's `.cpuprofile` format. It holds a call tree, and for each sample its node and the time since the previous
//! sample.
//!
//! As in Chrome's DevTools, a sample lasts until the next one.

mod lines;
mod read;
mod schema;
mod write;

pub(crate) use read::{read, samples};
pub(crate) use schema::CpuProfile;
pub use write::write;
