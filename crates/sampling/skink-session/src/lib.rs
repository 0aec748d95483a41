//! Runs a command with the agent in it, and records it.
//!
//! One loop drains the ring, forwards signals and takes requests. Native symbols are looked up on a second
//! thread while the target runs, so little is left to do when it exits.

#![cfg(target_os = "linux")]

mod agent;
mod cache;
mod control;
#[allow(unsafe_code)]
mod os;
mod run;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

pub use agent::Agent;
pub use cache::{cache, install};
pub use run::record;
use skink_files::OutputFile;
pub use skink_preload::Obstacle;
use skink_profile::Profile;
use skink_recorder::Options;

pub struct Launch {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub options: Options,
    /// Where `skink ctl` has the profile saved.
    pub output: OutputFile,
    /// How long each period is, if the recording is cut into such.
    pub period: Option<Duration>,
    /// The library to preload after the agent, for `skink trace`.
    pub tracer: Option<PathBuf>,
}

/// Hears of a recording as it goes on.
pub trait Observer: Sync {
    /// Of whatever may make the run a waste of time.
    fn on_warning(&self, warning: &str);

    /// `origin_ns` is the moment, on the monotonic clock, from which the profile's times count.
    fn on_started(&self, pid: u32, origin_ns: u64);

    /// For each period but the last, on a thread that may take its time.
    fn on_period(&self, profile: Profile);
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
