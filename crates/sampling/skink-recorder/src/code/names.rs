//! Names that every engine's decoder gives in the same way.

pub use skink_trace_memory::file_name;

pub const TOP_LEVEL: &str = "(top level)";
pub const ANONYMOUS: &str = "(anonymous)";
