//! Unwinds and names the frames of the HotSpot JVM from its memory, and defines the records between HotSpot's adapter, in
//! the target, and its decoder in the recorder.
//!
//! HotSpot exports the offsets of its C++ fields for debuggers. A [`Layout`] holds those that are needed. With it, a
//! [`Walker`] goes through the frames of generated code, and gives each one's [`Method`] or [`CompiledMethod`]. Code and
//! classes cannot be freed while they have a frame, so what is read at the time of a sample is what ran.
//!
//! The adapter uses this in the signal handler, so nothing here allocates or panics. A caller that cannot be confirmed
//! ends the walk.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]
#![cfg_attr(
    not(test),
    warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]

mod code_cache;
mod compiled;
mod heap;
mod layout;
mod method;
mod stream;
mod tables;
#[cfg(test)]
mod tests;
mod walk;
mod x86_64;

use core::ops::RangeInclusive;

pub use compiled::{CompiledMethod, Scope};
pub use heap::Heap;
pub use layout::Layout;
pub use method::{Method, MethodNames};
use skink_wire::{CodeId, records};
pub use tables::Tables;
pub use walk::{Frame, Walker};

/// The releases of Java whose frames can be read.
pub const SUPPORTED: RangeInclusive<u32> = 17..=27;

/// Whether the walk knows the frames of this processor.
pub const HAS_PORT: bool = cfg!(target_arch = "x86_64");

/// Whether a JVM's frames are read, or why not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Support {
    Full,
    UnknownVersion,
    UnknownProcessor,
    /// Another engine's adapter already serves every thread of the process.
    SharedProcess,
}

impl Support {
    pub fn from_code(code: u32) -> Self {
        [Support::Full, Support::UnknownProcessor, Support::SharedProcess]
            .into_iter()
            .find(|&support| support as u32 == code)
            .unwrap_or(Support::UnknownVersion)
    }
}

records! {
    /// The process has a HotSpot. Trailer: its version.
    0x78 High Found {
        /// A [`Support`].
        pub support: u32,
    }

    /// The method and tier of the frames with this id. Trailer: the names of its class, of itself and of its source file,
    /// and then its descriptor, each in the JVM's modified UTF-8.
    0x79 High Function {
        pub id: CodeId,
        pub class_bytes: u16,
        pub name_bytes: u16,
        pub file_bytes: u16,
        /// 0 if the method has no line table.
        pub first_line: u16,
        /// HotSpot's compilation level: 0 for the interpreter, 1 to 3 for C1, and 4 for C2.
        pub level: u32,
        pub is_native: u32,
    }

    /// The frames with this id are in generated code that belongs to no method. Trailer: HotSpot's name for it.
    0x7a High Stub {
        pub id: CodeId,
    }
}
