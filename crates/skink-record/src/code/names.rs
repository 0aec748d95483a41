//! Names that every engine's decoder gives in the same way.

pub use skink_calls::file_name;

pub const TOP_LEVEL: &str = "(top level)";
pub const ANONYMOUS: &str = "(anonymous)";
