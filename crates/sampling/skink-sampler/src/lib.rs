//! The part of Skink that lives in the profiled process: threads, clocks and the signal handler.
//!
//! It knows no engine, and interposes nothing. The agent reports threads and `dlclose`, and routes the target's
//! own use of the sampler's signal through [`disposition`]. The library can do neither, and samples through
//! [`standalone`].
//!
//! Everything that the signal handler reaches is in `handler` and `arch`, and neither allocates, locks
//! nor panics.

#![cfg(target_os = "linux")]

#[allow(unsafe_code)]
mod arch;
#[allow(unsafe_code)]
pub mod caller;
#[allow(unsafe_code)]
pub mod disposition;
#[allow(unsafe_code)]
mod handler;
#[allow(unsafe_code)]
pub mod host;
#[allow(unsafe_code)]
pub mod listed;
mod mask;
#[allow(unsafe_code)]
pub mod process;
#[allow(unsafe_code)]
pub mod signal_stack;
#[allow(unsafe_code)]
pub mod thread;

pub use handler::guard::{expect_lock, guarded, with_saved_registers};
pub use handler::system::{find_real_clock, now_ns, thread_id};
pub use handler::{LiveMemory, Names, adapter, engine, modules_changed, send, send_as, with_first_argument};

pub const ELF_MACHINE: u16 = <arch::Host as skink_unwind::arch::Arch>::MACHINE;
