//! The part of Skink that lives in the profiled process: threads, clocks and the signal handler.
//!
//! It knows no engine, and interposes nothing. Whoever hosts it reports threads and `dlclose`, and
//! routes the target's own use of the sampler's signal through [`disposition`].
//!
//! Everything that the signal handler reaches is in `handler` and `arch`, and neither allocates, locks
//! nor panics.

#![cfg(target_os = "linux")]

#[allow(unsafe_code)]
mod arch;
#[allow(unsafe_code)]
pub mod disposition;
#[allow(unsafe_code)]
mod handler;
mod log;
#[allow(unsafe_code)]
pub mod process;
#[allow(unsafe_code)]
pub mod thread;

pub use handler::guard::{expect_lock, guarded};
pub use handler::system::now_ns;
pub use handler::{FrameView, InterpreterProbe, Names, engine, modules_changed, send, set_interpreter_probe};
pub use log::Log;
