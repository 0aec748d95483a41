//! The names of the counters that hold a process's memory, and of the marker that shows when all of its heap was collected.
//!
//! The heap of a thread other than the first has the same names, each followed by [`OF_THREAD`] and the thread's id.

use crate::{Counter, Marker, Profile, Thread};

pub const RESIDENT: &str = "Resident memory";
pub const HEAP_USED: &str = "Heap used";
pub const HEAP_TOTAL: &str = "Heap total";
/// What the heap's objects own outside it, such as the contents of buffers.
pub const EXTERNAL: &str = "External memory";
pub const OF_THREAD: &str = " of thread ";

pub const MAJOR_COLLECTION: &str = "Major GC";

pub fn counter_name(name: &str, pid: u32, tid: u32) -> String {
    if pid == tid { name.to_owned() } else { format!("{name}{OF_THREAD}{tid}") }
}

impl Profile {
    /// Returns one of the curves of a thread's heap.
    pub fn memory_curve(&self, name: &str, thread: &Thread) -> Option<&Counter> {
        let name = counter_name(name, thread.pid, thread.tid);
        self.counters
            .iter()
            .rfind(|counter| counter.is_memory && counter.pid == thread.pid && counter.name == name)
    }
}

impl Thread {
    pub fn major_collections(&self) -> impl Iterator<Item = &Marker> {
        self.markers.iter().filter(|marker| {
            marker.name == MAJOR_COLLECTION && marker.category == crate::Category::GarbageCollection
        })
    }
}
