//! A sampling profiler to link into a JIT, a virtual machine or any other program.
//!
//! ```no_run
//! # fn main() -> Result<(), skink::Error> {
//! skink::start(&skink::Options::new())?;
//! {
//!     let _label = skink::label!("load level");
//!     skink::mark("level loaded", "Game", &[("monsters", 12.into())]);
//! }
//! skink::stop()?;
//! skink::save("profile.json.gz")?;
//! # Ok(()) }
//! ```
//!
//! `skink report` and profiler.firefox.com read the file. Under `skink record`, the program joins that recording.
//!
//! A JIT describes each piece of code once, with [`CodeInfo`], whether or not anything is recorded. Running code
//! pays nothing for that, and sampling can start at any moment.
//!
//! Sampling needs Linux and glibc, and uses `SIGURG`. No function here may be called from a signal handler.

#![cfg(target_os = "linux")]
#![warn(missing_docs)]

mod annotate;
mod control;
mod error;
#[allow(unsafe_code)]
mod fork;
#[allow(unsafe_code)]
mod handler;
mod jit;
#[allow(unsafe_code)]
mod link;
mod registry;

pub use self::annotate::{
    Allocation, AllocationSampler, Counter, Interval, Label, Scope, Value, allocation_interval, category,
    interval, mark, set_thread_name,
};
pub use self::control::{
    Options, State, is_sampling, pause, register_thread, resume, save, start, state, stop,
};
pub use self::error::Error;
pub use self::jit::{
    Attempt, Code, CodeInfo, Function, InlinedCall, Optimization, Site, Step, Tier, Types, write_jitdump,
};

/// Function entry and exit: one site, many listeners. It is the crate `skink-probe`, which builds on any OS.
pub mod probe {
    pub use skink_probe::{
        Call, Event, ListenerId, Probe, add_listener, is_enabled, listeners, remove_listener,
    };
}

/// ```
/// #[skink::trace]
/// fn work() {}
/// ```
pub use skink_probe::trace_for_skink as trace;

/// Items for the `label!` macro and the C library. They may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use skink_probe::{CEvent, GATE as PROBE_GATE};

    pub use crate::annotate::{StaticLabel, end_interval, start_interval};
    pub use crate::handler::frames::{Depth, current_depth};
    pub use crate::link::ACTIVE;
}
