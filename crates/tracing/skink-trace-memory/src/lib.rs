//! The memory in which traced threads add up their calls, and which functions are traced.
//!
//! Each thread keeps its sums in memory that the recorder shares, so nothing is sent or flushed: no call is lost to a
//! slow recorder or to the thread's death, and a hundred million calls take no more room than one. The recorder reads
//! it once, at the end, and trusts none of it.
//!
//! Both ends are always the same build, so this is not a stable format.

#![cfg(target_os = "linux")]

#[allow(unsafe_code)]
mod arena;
#[allow(unsafe_code)]
pub mod clock;
mod index;
#[allow(unsafe_code)]
mod pages;
#[allow(unsafe_code)]
pub mod records;
mod selection;
mod word;
mod writer;

pub use arena::Arena;
pub use selection::{Selection, Verdict};
pub use word::{Ref, Word};
pub use writer::{Callee, Writer};

/// The name of the recorder's file that holds the memory.
pub const MEMORY_NAME: &str = "skink-calls";

/// The script name that samples show for the probes' JavaScript.
pub const PROBES_SCRIPT: &str = "skink:probes";

/// How many call paths a trace keeps, in all its threads. Calls beyond them are still added up, by caller.
pub const MAX_PATHS: u64 = 400_000;
/// Calls deeper than this are also added up only by caller.
pub const MAX_PATH_DEPTH: usize = 2000;

/// The longest text that a script's record holds.
pub const MAX_SCRIPT_BYTES: usize = 64 << 20;

/// The script name that samples show for the JavaScript that loads files and calls into the program.
pub const LOADER_SCRIPT: &str = "skink:loader";

/// The name of the threads that rewrite files.
pub const REWRITER_THREAD: &str = "skink-rewriter";
