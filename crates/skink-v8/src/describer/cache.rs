//! Remembers which code is at an address, until the next collection that can move or free code.

use bytemuck::Zeroable;
use skink_wire::{CodeId, CodeOffset};

use crate::heap::Object;

const ENTRIES: usize = 8192;
/// Far less than the time after which an unused description is evicted.
const PERIOD_MS: u32 = 1024;

/// What was found at an instruction's address, or in a bytecode array or a `Code`.
#[derive(Clone, Copy)]
pub struct Found {
    pub id: CodeId,
    /// The function's `SharedFunctionInfo` if it is not running optimized, and otherwise 0.
    pub unoptimized: Object,
    pub offset: u32,
}

impl Found {
    pub fn code(self) -> CodeOffset {
        CodeOffset { id: self.id, offset: self.offset }
    }
}

/// Two fill a cache line. Most of a sample's time goes to loading these.
#[derive(Clone, Copy, Zeroable)]
#[repr(align(32))]
struct Entry {
    address: u64,
    id: CodeId,
    unoptimized: Object,
    offset: u32,
    generation: u16,
    /// When it was last used, in the cache's coarse time.
    period: u16,
}

/// Direct-mapped. It must be cleared whenever an id is evicted.
#[derive(Zeroable)]
pub struct AddressCache {
    generation: u16,
    entries: [Entry; ENTRIES],
}

/// Spreads nearby addresses over `length` slots.
pub fn slot_for(address: u64, length: usize) -> usize {
    (address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize % length
}

fn period_of(time_ms: u32) -> u16 {
    (time_ms / PERIOD_MS) as u16
}

impl AddressCache {
    /// Also returns whether this is the entry's first use for a while.
    #[inline]
    pub fn get(&mut self, address: u64, now_ms: u32) -> Option<(Found, bool)> {
        let entry = self.entries.get_mut(slot_for(address, ENTRIES))?;
        if (entry.address, entry.generation) != (address, self.generation) {
            return None;
        }
        let was_idle = core::mem::replace(&mut entry.period, period_of(now_ms)) != period_of(now_ms);
        Some((Found { id: entry.id, unoptimized: entry.unoptimized, offset: entry.offset }, was_idle))
    }

    pub fn insert(&mut self, address: u64, Found { id, unoptimized, offset }: Found, now_ms: u32) {
        if let Some(entry) = self.entries.get_mut(slot_for(address, ENTRIES)) {
            *entry = Entry {
                address,
                id,
                unoptimized,
                offset,
                generation: self.generation,
                period: period_of(now_ms),
            };
        }
    }

    pub fn clear(&mut self) {
        self.generation = self.generation.wrapping_add(1);
        if self.generation == 0 {
            self.entries.fill(Entry::zeroed());
        }
    }
}
