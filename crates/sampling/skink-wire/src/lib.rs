//! What a profiled process tells the recorder, and the shared memory that carries it.
//!
//! Writers run inside signal handlers, so nothing here allocates, locks or panics. The reader trusts
//! nothing that a writer left: the memory is shared with programs that may die at any instruction or
//! write through a wild pointer.
//!
//! Both ends are always the same build, so this is not a stable format.

#![no_std]
#![forbid(unsafe_code)]
#![warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod channel;
mod frame;
pub mod record;
pub mod ring;
mod rules;
mod wait;

/// `skink-loom-tests` puts its own in this place.
use core::sync::atomic::AtomicU64;

pub use channel::{Channel, PerfUse, Settings};
pub use frame::{CodeId, CodeOffset, Frame, FrameKind, MachineFrame, NAME_PERIOD_NS, NamedFrame, Purpose};
pub use rules::UnwindRules;
pub use wait::{SPARE_SIGNAL, SeenWait, USUAL_SIGNAL, WaitRequest};
