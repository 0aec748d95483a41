//! Collapsed stacks, as flame graph tools read them: `root;...;leaf WEIGHT`, in microseconds.

mod read;
mod write;

pub(crate) use read::{begins, read};
pub use write::write;

/// Stands for a semicolon in a name.
const SEMICOLON: &str = r"\x3b";
