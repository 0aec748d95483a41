//! Reports the allocations that an engine has sampled, and their ends.

use core::sync::atomic::{AtomicU32, Ordering};

use skink_wire::record::{Allocation, Collection, Freed};

use crate::handler::{Session, send};
use crate::{process, thread};

/// The most ids that one record carries.
const MAX_FREED: usize = 16 << 10;

/// Returns the mean number of bytes between two samples, or 0 if allocations are not to be sampled.
pub fn interval() -> u64 {
    Session::open().map_or(0, |session| session.channel.settings().allocation_interval)
}

/// Sends an allocation with the calling thread's stack. `allocation.id` is ignored. Returns the id with which to report its end,
/// or `None` if it was not sent.
pub fn report(allocation: Allocation) -> Option<u32> {
    static LAST_ID: AtomicU32 = AtomicU32::new(0);
    let id = LAST_ID.fetch_add(1, Ordering::Relaxed) % u32::MAX + 1;
    (process::is_taking_samples() && thread::send_with_stack(&Allocation { id, ..allocation })).then_some(id)
}

/// Reports that these allocations of the thread `tid` are gone, and that a collection of its heap has ended, if one has. Ids that
/// find no room in the ring stay in `ids`, since they would otherwise look like a leak.
pub fn report_freed(tid: u32, ids: &mut Vec<u32>, collection: Collection) {
    loop {
        let start = ids.len().saturating_sub(MAX_FREED);
        let collection = if start == 0 { collection } else { Collection::None };
        let is_sent =
            send(&Freed { tid, collection: collection as u32 }, bytemuck::cast_slice(&ids[start..]));
        if is_sent || !process::is_recording() {
            ids.truncate(start);
        }
        if start == 0 || ids.len() > start {
            return;
        }
    }
}
