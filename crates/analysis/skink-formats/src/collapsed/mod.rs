//! Collapsed stacks, as flame graph tools read them: `root;...;leaf WEIGHT`. The format has no unit, so an export has
//! the weights in the profile's unit, and an import takes them for time.

mod read;
mod write;

pub(crate) use read::{is_start_of_file, read};
pub use write::write;

/// The escape for a semicolon in a name.
const SEMICOLON: &str = r"\x3b";
