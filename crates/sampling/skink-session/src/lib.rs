//! Runs a command with the agent preloaded into it, and records it.
//!
//! One loop drains the ring, forwards signals and serves control requests. Native symbols are looked up on a second
//! thread while the target runs, so little is left to do when it exits.
//!
//! [`record`] takes over the process's signals, stops the process whenever the command stops, and reaps all its
//! children. Call it before any other thread is started.

#![cfg(target_os = "linux")]

mod agent;
mod cache;
mod control;
mod host;
#[allow(unsafe_code)]
mod os;
mod run;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

pub use agent::Agent;
pub use cache::{cache, install};
pub use host::host;
pub use os::end_by_signal;
pub use run::{Finished, record};
use skink_files::{Journal, OutputFile};
pub use skink_preload::Obstacle;
use skink_profile::Profile;
use skink_recorder::Options;

pub struct Launch {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub options: Options,
    /// The file to which `skink ctl` saves the profile.
    pub output: OutputFile,
    /// Where checkpoints go while the command runs. The caller removes it once the profile is saved.
    pub journal: Option<Journal>,
    /// The length of each period, if the recording is cut into periods.
    pub period: Option<Duration>,
    /// The trace agent, which `skink trace` preloads after the agent.
    pub tracer: Option<PathBuf>,
}

/// Receives the events of a recording while it runs.
pub trait Observer: Sync {
    /// Reports a problem that may make the recording useless.
    fn on_warning(&self, warning: &str);

    /// `origin_ns` is the moment, on the monotonic clock, from which the profile's times count.
    fn on_started(&self, pid: u32, origin_ns: u64);

    /// Receives the profile of each period but the last. It is called on a separate thread, and may be slow.
    fn on_period(&self, profile: Profile);

    /// Adds the calls so far to a checkpoint of a trace. It is called on the same thread as `on_period`.
    fn add_calls(&self, _checkpoint: &mut Profile) {}
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run {program}: {cause}")]
    Start { program: String, cause: io::Error },
    #[error("cannot profile {program}: {obstacle}. It was not run")]
    Refused { program: String, obstacle: Obstacle },
    #[error("nothing was recorded from {program}, which exited with status {exit_status}: {reason}")]
    NothingRecorded { program: String, exit_status: i32, reason: String },
    #[error("no folder can hold Skink's agent library ({0}). Set XDG_CACHE_HOME to one that can")]
    NoCache(String),
    #[error("cannot {action}: {cause}")]
    System { action: &'static str, cause: io::Error },
}
