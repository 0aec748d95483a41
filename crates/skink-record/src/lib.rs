//! Runs a command with the agent in it, and turns what the agent sends into a [`Profile`].
//!
//! One loop drains the ring, forwards signals and watches waiting threads. Native symbols are looked
//! up on a second thread while the target runs, so little is left to do when it exits.

#![cfg(target_os = "linux")]

mod agent;
mod assemble;
mod code;
mod decisions;
mod jit;
#[allow(unsafe_code)]
mod os;
mod proc;
mod recorder;
mod sources;
mod spidermonkey;
mod symbols;
mod v8;
mod watcher;

use std::ffi::OsString;
use std::io;

pub use agent::Agent;
pub use recorder::record;
pub use skink_exec::Obstacle;
#[cfg(doc)]
use skink_profile::Profile;

pub struct Options {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub rate_hz: u32,
    pub wall: bool,
    /// Whether to try `perf_event_open` before falling back to the CPU timer.
    pub use_perf: bool,
    pub inline_caches: bool,
    /// Whether to save lines of the program's source.
    pub source: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run {program}: {cause}")]
    Start { program: String, cause: io::Error },
    #[error("cannot profile {program}: {obstacle}. It was not run")]
    Refused { program: String, obstacle: Obstacle },
    #[error("nothing was recorded from {program}, which exited with status {exit_status}: {reason}")]
    NotEntered { program: String, exit_status: i32, reason: String },
    #[error("no folder can hold Skink's agent library ({0}). Set XDG_CACHE_HOME to one that can")]
    NoCache(String),
    #[error("cannot {action}: {cause}")]
    System { action: &'static str, cause: io::Error },
}
