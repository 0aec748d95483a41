//! Names that Skink gives itself: those of frames that stand for no code, and of functions that have none in the source.

pub const UNKNOWN: &str = "[unknown]";
pub const INCOMPLETE: &str = "[incomplete stack]";
pub const CUT: &str = "[frames left out]";
pub const UNSAMPLED: &str = "[not sampled]";

pub const ALL: [&str; 4] = [UNKNOWN, INCOMPLETE, CUT, UNSAMPLED];

/// The function that stands for a script's code outside any function.
pub const TOP_LEVEL: &str = "(top level)";
pub const ANONYMOUS: &str = "(anonymous)";
/// In the name of a frame whose time may be that of a function, or of those that were inlined into it.
pub const OR_INLINED: &str = ", or inlined ";

/// The names of the markers for an engine's compiler.
pub const OPTIMIZED: &str = "Optimized";
pub const DEOPT: &str = "Deopt";
