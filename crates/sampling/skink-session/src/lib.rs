//! Records a command with the agent preloaded into it, or a running process into which it loads the agent.
//!
//! One loop drains the ring, forwards signals and serves control requests. Native symbols are looked up on a second
//! thread while the target runs, so little is left to do when it exits.
//!
//! [`record`] takes over the process's signals, stops the process whenever the command stops, and reaps all its
//! children. Call it before any other thread is started.

#![cfg(target_os = "linux")]

mod agent;
mod attach;
mod cache;
mod control;
mod host;
#[allow(unsafe_code)]
mod os;
mod process;
mod run;
mod running;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

pub use agent::Agent;
pub use cache::{cache, install};
pub use host::host;
pub use os::end_by_signal;
use skink_files::{Journal, OutputFile};
pub use skink_preload::Obstacle;
use skink_profile::Profile;
use skink_recorder::Options;

/// What is recorded.
pub enum Subject {
    /// A program to start, followed by its arguments.
    Command(Vec<OsString>),
    Process(Attach),
}

/// A running process to record, with its descendants.
#[derive(Clone, Copy)]
pub struct Attach {
    pub pid: u32,
    pub duration: Option<Duration>,
    /// Whether to load the agent through the inspector of Node.js, and not with ptrace.
    pub uses_inspector: bool,
    /// Whether to go on although a seccomp filter may kill the process.
    pub ignores_seccomp: bool,
}

pub struct Launch {
    pub subject: Subject,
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

pub struct Finished {
    /// All that is still retained.
    pub profile: Profile,
    /// The signal that ended the command. Pass it to [`end_by_signal`] once the profile is saved.
    pub signal: Option<i32>,
}

/// Records until the subject ends, or until Skink detaches from it. All signals stay blocked when this returns.
pub fn record(launch: &Launch, agent: &Agent, observer: &dyn Observer) -> Result<Finished, Error> {
    match launch.subject {
        Subject::Command(ref words) => run::record(launch, words, agent, observer),
        Subject::Process(attach) => attach::record(launch, attach, agent, observer),
    }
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
    #[error("cannot attach to process {pid}: {cause}")]
    Attach { pid: u32, cause: io::Error },
    #[error("nothing was recorded from {program}, which exited with status {exit_status}: {reason}")]
    NothingRecorded { program: String, exit_status: i32, reason: String },
    #[error("no folder can hold Skink's agent library ({0}). Set XDG_CACHE_HOME to one that can")]
    NoCache(String),
    #[error("cannot {action}: {cause}")]
    System { action: &'static str, cause: io::Error },
}
