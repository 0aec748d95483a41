//! Reads V8's heap to learn what a frame is running, and describes that code in [`records`] for the recorder.
//!
//! V8 runs with its ordinary flags and logs nothing. When a sample first lands in a function, the [`Describer`] reads its
//! name, script and position tables from the heap, and from then on an id stands for it. So the cost grows with the
//! samples, and not with the size of the program.
//!
//! All memory is read through [`Memory`](skink_unwind::Memory), which returns `None` for an address that is not mapped.
//! Every object's type is checked before its fields are believed, and every scan is bounded. Nothing allocates, locks or
//! panics, so all of it is async-signal-safe.
//!
//! The caller must:
//!
//! - use a describer on its isolate's own thread, and from one place at a time;
//! - tell it when a garbage collection begins and ends, because objects move in between.
//!
//! Builds with compressed pointers are not supported. The position tables are decoded in the recorder.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]
#![cfg_attr(
    not(test),
    warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]

mod code;
mod describer;
mod function;
mod heap;
mod isolate;
mod layout;
mod promises;
mod purpose;
pub mod records;
mod regexp;
mod shape;
mod slow_path;
mod strings;
#[cfg(test)]
mod tests;
mod trailer;
mod version;
pub mod wasm;

pub use self::describer::{Describer, Registers, Sink, StackFrame, Tables};
pub use self::isolate::{Addresses, Survey};
pub use self::layout::Layout;
pub use self::purpose::PurposeSource;
pub use self::slow_path::SlowPath;
pub use self::trailer::Sections;
pub use self::version::Version;
