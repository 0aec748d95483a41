//! The names that Skink makes up: for frames that stand for no code, and for functions that have no name in the
//! source.

pub const UNKNOWN: &str = "[unknown]";
pub const INCOMPLETE: &str = "[incomplete stack]";
pub const CUT: &str = "[frames left out]";
pub const UNSAMPLED: &str = "[not sampled]";

pub const ALL: [&str; 6] = [UNKNOWN, INCOMPLETE, CUT, UNSAMPLED, ASYNC, THREAD_POOL];

/// Stands for the work of loading the module that is its file: reading it, compiling it, and running its top level.
pub const LOADING: &str = "[loading]";
/// What is left of the loader's own frames once those have been folded. It mostly looks for files.
pub const MODULE_LOADER: &str = "[module loader]";

/// The function that stands for a script's code outside any function.
pub const TOP_LEVEL: &str = "(top level)";
pub const ANONYMOUS: &str = "(anonymous)";
/// Part of the name of a frame whose time may belong to a function or to those that were inlined into it.
pub const OR_INLINED: &str = ", or inlined ";

/// The names of the markers for an engine's compiler.
pub const OPTIMIZED: &str = "Optimized";
pub const DEOPT: &str = "Deopt";

/// Stands between a function that is not on the stack and the code whose result it awaits.
pub const ASYNC: &str = "[async]";
/// Stands between the code that queued a job, which ran on another thread, and the work on that job.
pub const THREAD_POOL: &str = "[thread pool]";

/// The leaves of queued time: for a job that found every thread of the pool busy, and for any other.
pub const POOL_IS_FULL: &str = "[all threads busy]";
pub const POOL_HAS_ROOM: &str = "[a thread was free]";
/// The leaves of awaited time, besides [`THREAD_POOL`].
pub const TIMER: &str = "[timer]";
pub const OUTGOING_CALL: &str = "[outgoing call]";

/// The leaf of a sample whose thread was ready to run.
pub const NO_CPU: &str = "[waiting for a CPU]";
/// Time that the kernel counted as a thread's CPU time, while the hypervisor was not running the machine.
pub const STALLED: &str = "[virtual machine stalled]";
