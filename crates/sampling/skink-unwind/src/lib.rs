//! Walks a stack from inside a signal handler.
//!
//! [`walk`] unwinds one frame at a time, turning its registers into its caller's by the first method that applies:
//!
//! 1. the unwind rule in `.eh_frame`, through a cache;
//! 2. the unwind rule that a JIT has given for the address, or for the next call ahead;
//! 3. near the top of the stack, and where generated code calls native code, a look at the instructions
//!    ahead, which shows whether the function has a frame;
//! 4. the frame-pointer walk, which reads the frame record that the frame pointer points to;
//! 5. where that does not give all that the caller needs, the instructions up to the function's return.
//!
//! The caller supplies the memory, the loaded files ([`Modules`]) and the cache, which must start out zeroed.
//!
//! Nothing allocates or panics, whatever the tables, registers and stack hold, and all of the target's
//! memory is read through [`Memory`]. So every architecture's walker runs, and is tested, on an x86_64 host.
//!
//! Not goals: `.debug_frame`, 32-bit and big-endian targets, and searching a stack for words that look
//! like return addresses.

#![no_std]
#![forbid(unsafe_code)]
#![warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

pub mod arch;
mod cfi;
mod frame_pointer;
mod registers;
mod walk;

pub use cfi::{CachedRule, JitRule, Module, Section};
pub use registers::{CodeAddress, Registers};
pub use walk::{End, Frame, Method, walk};

/// The target's memory. An implementation must never fault, and returns `None` or no bytes for an unreadable address.
pub trait Memory {
    fn word(&mut self, address: u64) -> Option<u64>;

    /// Returns the bytes from `address` on, as many as are cheap to check. The slice is empty if the address is
    /// unreadable.
    fn code(&mut self, address: u64) -> &[u8];

    /// Removes the pointer authentication code from a saved return address. Its width depends on the kernel.
    fn strip(&self, return_address: u64) -> u64 {
        return_address
    }

    /// Returns the length of a scalable vector register, for a frame that holds one.
    fn vector_bytes(&self) -> Option<u64> {
        None
    }
}

/// The target's loaded files.
pub trait Modules {
    fn find(&mut self, address: u64) -> Option<&Module<'_>>;

    /// Returns the stack pointer that the process began with. It identifies the loader's entry point, which keeps that
    /// value and often has no CFI.
    fn first_stack_pointer(&self) -> Option<u64> {
        None
    }

    /// Returns a JIT's unwind information for an address that has no CFI.
    fn jit_unwind(&mut self, _address: CodeAddress) -> Option<JitUnwind> {
        None
    }
}

/// A JIT's unwind information for an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JitUnwind {
    Rule(JitRule),
    /// The code keeps no frame pointer, and has unwind rules only at its return addresses.
    OnlyAtCalls,
}
