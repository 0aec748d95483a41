//! The pprof format: a gzipped protocol buffer whose samples have one value for each sample type, and no timestamps.
//!
//! Each sample type maps to a measure (`measures`). Labels carry a sample's thread, category, state and context (`labels`).

pub(crate) mod labels;
mod measures;
pub(crate) mod proto;
mod read;
mod write;

pub use measures::sample_type;
pub(crate) use measures::sampling_period;
pub(crate) use read::{is_start_of_file, read};
pub(crate) use write::build;
pub use write::{encode_excerpt, write};
