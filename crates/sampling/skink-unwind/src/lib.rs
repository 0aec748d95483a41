//! Walks a stack from inside a signal handler.
//!
//! Each step turns one frame's registers into its caller's, by the first of these that applies:
//!
//! 1. the `.eh_frame` rule for the address, through a cache;
//! 2. the rule that a JIT has given for it, or for the next call ahead;
//! 3. near the top of the stack, and where generated code calls native code, a look at the instructions
//!    ahead, which shows whether the function has a frame;
//! 4. the frame record that the frame pointer points to;
//! 5. where that does not give all that the caller needs, the instructions up to the function's return.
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

/// The target's memory. An address that cannot be read gives nothing; it must not fault.
pub trait Memory {
    fn word(&mut self, address: u64) -> Option<u64>;

    /// The bytes from `address` on, as many as are cheap to vouch for; none if it cannot be read.
    fn code(&mut self, address: u64) -> &[u8];

    /// Removes the signature from a saved return address. How many bits that has depends on the kernel.
    fn strip(&self, return_address: u64) -> u64 {
        return_address
    }

    /// The length of a scalable vector register, for a frame that holds one.
    fn vector_bytes(&self) -> Option<u64> {
        None
    }
}

/// The target's loaded files.
pub trait Modules {
    fn find(&mut self, address: u64) -> Option<&Module<'_>>;

    /// The stack pointer that the process began with. The loader's entry point keeps it, and often has no CFI.
    fn first_stack_pointer(&self) -> Option<u64> {
        None
    }

    /// For an address that no CFI covers.
    fn jit_unwind(&mut self, _address: CodeAddress) -> Option<JitUnwind> {
        None
    }
}

/// What a JIT has said of its frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JitUnwind {
    Rule(JitRule),
    /// The code keeps no frame pointer, and has rules at its return addresses alone.
    OnlyAtCalls,
}
