//! The sampler is the part of Skink that runs in the profiled process: its threads' clocks and the signal handler.
//!
//! A *session* is a process's part in one recording. It combines two independent choices:
//!
//! - The [`Transport`] is the memory that records are written to: a recorder's shared memory, or private memory. Each
//!   session may use a different one.
//! - Thread discovery is either [`registered`], where each thread reports itself, or [`listed`], where one thread finds
//!   the others in `/proc`. A process uses the same kind in all its sessions.
//!
//! The sampler knows no engine and interposes nothing. A caller that uses [`registered`] must report new threads to
//! [`thread::register`] and `dlclose` to [`modules_changed`], and route the target's signal calls through
//! [`disposition`]. The agent does so. The library cannot, and uses [`listed`].
//!
//! Everything that the signal handler reaches is in `handler` and `arch`. It is async-signal-safe and never panics.

#![cfg(target_os = "linux")]

pub mod allocations;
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
mod lifecycle;
#[allow(unsafe_code)]
pub mod listed;
mod mask;
pub mod process;
#[allow(unsafe_code)]
pub mod registered;
#[allow(unsafe_code)]
pub mod signal_stack;
#[allow(unsafe_code)]
pub mod thread;
#[allow(unsafe_code)]
mod transport;

pub use handler::guard::{expect_lock, guarded, with_saved_registers};
pub use handler::system::{find_real_clock, now_ns, thread_id};
pub use handler::{
    Described, LiveMemory, Names, adapter, engine, modules_changed, send, send_as, with_first_argument,
};
pub use transport::Transport;

pub const ELF_MACHINE: u16 = <arch::Host as skink_unwind::arch::Arch>::MACHINE;
