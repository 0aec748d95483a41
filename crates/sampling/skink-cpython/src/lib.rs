//! Reads the frames of CPython's interpreter from its memory, and defines the records between CPython's adapter, in the
//! target, and its decoder in the recorder.
//!
//! The adapter uses this in the signal handler, so nothing here allocates or panics. The interpreter may have been
//! interrupted in the middle of a change, so each object's type is checked before its fields are believed.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]
#![cfg_attr(
    not(test),
    warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]

mod frames;
mod layout;
pub mod lines;
#[cfg(test)]
mod tests;

use core::ops::RangeInclusive;

pub use frames::{Frame, Frames, Memory, Text};
pub use layout::{Layout, Symbols};
use skink_wire::{CodeId, records};

/// The minor versions of Python 3 whose frames can be read.
pub const SUPPORTED: RangeInclusive<u8> = 11..=14;

records! {
    /// The process has a CPython. Trailer: its version.
    0x70 High Found {
        pub is_supported: u32,
    }

    /// The function of the frames with this id. Trailer: its qualified name and then its file, each as Python stores it.
    0x71 High Function {
        pub id: CodeId,
        pub first_line: u32,
        pub name_bytes: u16,
        /// These two are the bytes in a character: 1, 2 or 4.
        pub name_width: u8,
        pub file_width: u8,
    }
}
