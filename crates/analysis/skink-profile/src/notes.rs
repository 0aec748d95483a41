//! The names of the frames that stand for no code.

pub const UNKNOWN: &str = "[unknown]";
pub const INCOMPLETE: &str = "[incomplete stack]";
pub const CUT: &str = "[frames left out]";
pub const UNSAMPLED: &str = "[not sampled]";

pub const ALL: [&str; 4] = [UNKNOWN, INCOMPLETE, CUT, UNSAMPLED];
