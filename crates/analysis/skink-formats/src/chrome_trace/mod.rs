//! Chrome's trace events, which Perfetto and DevTools open. Times are in microseconds.

mod event;
mod read;
mod slices;
mod stack_frames;
mod v8_profiles;
mod write;

pub(crate) use read::{read_array, read_object};
pub use write::write;

/// The category of the events that represent markers rather than frames.
const MARKER: &str = "marker";
