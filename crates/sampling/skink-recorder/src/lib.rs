//! Turns what profiled processes send into a [`Profile`]. It runs in the `skink` process, or on a thread of a
//! program that profiles itself.

#![cfg(target_os = "linux")]

mod assemble;
mod code;
pub mod control;
mod decisions;
mod decoder;
mod embedded;
mod instance;
mod jit;
mod kernel;
#[allow(unsafe_code)]
pub mod os;
mod proc;
mod recorder;
mod spidermonkey;
mod v8;
mod watcher;
mod window;

#[cfg(doc)]
use skink_profile::Profile;

pub use self::recorder::{Outcome, Recorder};
pub use self::window::Keep;

pub const MAX_RATE_HZ: u32 = 10_000;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub rate_hz: u32,
    pub wall: bool,
    /// Whether to try `perf_event_open` before falling back to the CPU timer.
    pub use_perf: bool,
    pub inline_caches: bool,
    /// Whether to save lines of the program's source.
    pub source: bool,
    /// A trace applies them later, with [`skink_sources::map_traced`], since it knows its functions by their generated places.
    pub source_maps: bool,
    pub keep: Keep,
    pub starts_paused: bool,
    /// Whether the recorder shares the target's process. It then reads no symbols until a profile is asked for.
    pub is_in_target: bool,
}
