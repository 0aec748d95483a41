//! Decides whether the agent can be preloaded into a program, and names the variables that preload it.
//!
//! The recorder checks the command that it starts, and the agent checks every program that a target starts. The agent
//! may be between `vfork` and `exec`, so nothing here allocates.

#![no_std]

#[allow(unsafe_code)]
mod file;
mod inspect;
mod path;

use core::ffi::CStr;

pub use inspect::{Obstacle, inspect};
pub use path::{PathBuffer, search_path};

pub const PRELOAD_VARIABLE: &CStr = c"LD_PRELOAD";

/// Its value is `NAME:PATH`. The path opens the recording's shared memory. The name identifies that memory, since the
/// same path may lead to another process's file once the recorder is gone.
pub const SESSION_VARIABLE: &CStr = c"SKINK_SESSION";

/// The prefix of the file name of every version of the agent.
pub const AGENT_FILE_PREFIX: &str = "libskink-agent-";

/// How the name of a recording's memory file begins if `skink record --pid` has had its target create it.
pub const ATTACHED_MEMORY_PREFIX: &str = "skink-attach-";

/// The prefix of the trace agent's file name. It extends the agent's, so the trace agent is preloaded wherever the
/// agent is.
pub const TRACER_FILE_PREFIX: &str = "libskink-agent-tracer-";

/// What comes before the absolute path of each of Skink's libraries in `LD_PRELOAD`, for static programs and Go's.
/// Other programs get plain paths, since some, such as `make`, would expand the dollar sign.
///
/// These start programs without the agent's help, and so pass the variable on to any program. musl's loader
/// would fail on the agent, but skips a file that it cannot find. Only glibc's loader expands `$ORIGIN`, to the
/// program's folder, from where the rest of this prefix climbs to the root.
pub const GLIBC_ONLY_PREFIX: &str = "$ORIGIN\
    /../../../../../../../../../../../../../../../../../../../../../../../..\
    /../../../../../../../../../../../../../../../../../../../../../../../..";

/// Returns the plain path of one of Skink's libraries, given its entry in `LD_PRELOAD` or the loader's name for it.
pub fn without_prefix(entry: &[u8]) -> &[u8] {
    const PARENT: &[u8] = b"/../";
    let last = entry.windows(PARENT.len()).rposition(|part| part == PARENT);
    last.map_or(entry, |start| &entry[start + PARENT.len() - 1..])
}

/// The entries of an `LD_PRELOAD` value.
pub fn preloaded(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value.split(|byte| b": ".contains(byte)).filter(|entry| !entry.is_empty())
}

/// Whether an entry of `LD_PRELOAD` is some version of the agent.
pub fn is_agent(entry: &[u8]) -> bool {
    path::file_name(entry).starts_with(AGENT_FILE_PREFIX.as_bytes())
}

/// Whether a path is that of the trace agent, or of its script for Node.js.
pub fn is_tracer(path: &[u8]) -> bool {
    path::file_name(path).starts_with(TRACER_FILE_PREFIX.as_bytes())
}
