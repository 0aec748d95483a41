//! Turns what profiled processes send into a [`Profile`]. It runs in the `skink` process, or on a thread of a
//! program that profiles itself.
//!
//! A [`Recorder`] drains the ring through its [`Intake`]. A decoder for each engine turns that engine's records into
//! descriptions of code, and the assembler ties each frame of a sample to such a description or to a native address. Names
//! and lines are joined in when a profile is built, which can be done at any time and any number of times.
//!
//! The owner must call [`Recorder::poll`] as often as that asks. Nothing in the ring is trusted, since any profiled process
//! can write to it.

#![cfg(target_os = "linux")]

mod assemble;
mod cgroup;
mod code;
pub mod control;
mod cpython;
mod decisions;
mod decoder;
mod embedded;
mod hotspot;
mod instance;
mod intake;
mod jit;
mod kernel;
mod launches;
mod memory;
mod options;
#[allow(unsafe_code)]
pub mod os;
pub mod proc;
mod processes;
mod recorder;
mod scheduling;
mod spidermonkey;
mod v8;
mod watcher;
mod window;

#[cfg(doc)]
use skink_profile::Profile;

pub use self::assemble::AGENT_WORK_PREFIXES;
pub use self::instance::ATTACHED_AGENT_MARK;
pub use self::intake::Intake;
pub use self::options::{Keep, MAX_RATE_HZ, Options, Outcome};
pub use self::recorder::{Recorder, Snapshot};
pub use assemble::Checkpoint;
