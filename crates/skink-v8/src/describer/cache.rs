//! Remembers which code is at an address, until the next collection that can move or free code.

use bytemuck::Zeroable;
use skink_wire::CodeOffset;

use crate::heap::Object;

const ENTRIES: usize = 8192;

/// What was found at an instruction's address, or in a bytecode array or a `Code`.
#[derive(Clone, Copy, Zeroable)]
pub struct Found {
    pub id: skink_wire::CodeId,
    /// The function's `SharedFunctionInfo` if it is not running optimized, and otherwise 0.
    pub unoptimized: Object,
    pub offset: u32,
}

impl Found {
    pub fn code(self) -> CodeOffset {
        CodeOffset { id: self.id, offset: self.offset }
    }
}

#[derive(Clone, Copy, Zeroable)]
struct Entry {
    address: u64,
    generation: u32,
    found: Found,
}

/// Direct-mapped.
#[derive(Zeroable)]
pub struct AddressCache {
    generation: u32,
    entries: [Entry; ENTRIES],
}

/// Spreads nearby addresses over `length` slots.
pub fn slot_for(address: u64, length: usize) -> usize {
    (address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize % length
}

impl AddressCache {
    #[inline]
    pub fn get(&self, address: u64) -> Option<Found> {
        let entry = self.entries.get(slot_for(address, ENTRIES))?;
        (entry.address == address && entry.generation == self.generation).then_some(entry.found)
    }

    pub fn insert(&mut self, address: u64, found: Found) {
        if let Some(entry) = self.entries.get_mut(slot_for(address, ENTRIES)) {
            *entry = Entry { address, generation: self.generation, found };
        }
    }

    pub fn clear(&mut self) {
        self.generation = self.generation.wrapping_add(1);
    }
}
