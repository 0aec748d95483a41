//! Labels, markers, counters and allocations, with which a program annotates its own work.

mod allocation;
mod counter;
mod label;
mod marker;

use skink_abi::message::Message;

pub use self::allocation::{Allocation, AllocationSampler, allocation_interval};
pub use self::counter::{Counter, send_all as send_counters};
pub use self::label::{Label, Scope, StaticLabel};
pub use self::marker::{Interval, Value, end_interval, interval, mark, start_interval};
use crate::handler::thread::ThreadState;
use crate::link;
use crate::registry::{Description, truncate};

/// The categories that Skink knows. Any other text makes one of the program's own, up to 255 of them.
pub mod category {
    /// Work that fits no other category.
    pub const OTHER: &str = "Other";
    /// Garbage collection.
    pub const GC: &str = "GC";
    /// Parsing, compiling and deoptimizing.
    pub const COMPILATION: &str = "Compilation";
    /// A label in this category leaves the category as it was.
    pub const NATIVE: &str = "Native";
    /// Guest code, interpreted or compiled.
    pub const JIT: &str = "JIT";
}

/// Names the calling thread in profiles. Unlike the kernel's name, this one may be longer than 15 bytes.
pub fn set_thread_name(name: &str) {
    let Some(thread) = ThreadState::current() else { return };
    thread.set_name(Some(Description::new(0, &Message::ThreadName { name: truncate(name) })));
    link::recording().and_then(ThreadState::introduce);
}
