//! Caches which code is at an address, until the next collection that can move or free code.

use bytemuck::Zeroable;
use skink_wire::{CodeId, CodeOffset};

use crate::heap::Object;

const SETS: usize = 4096;
/// The instructions in an aligned block of this size share a set, so one entry serves every address that a piece of
/// code has in the block.
const BLOCK_BYTES: u64 = 512;
/// The unit of the cache's coarse time. It is far less than the time after which an unused description is evicted.
const PERIOD_MS: u32 = 1024;

#[derive(Clone, Copy)]
pub enum Address {
    Instruction(u64),
    /// A bytecode array, a `Code` or a `SharedFunctionInfo`.
    Object(Object),
}

/// What was found at an address.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Found {
    pub id: CodeId,
    /// The function's `SharedFunctionInfo` if it is not running optimized, and otherwise 0.
    pub unoptimized: Object,
    /// The offset from the start of the code, or 0 for an object.
    pub offset: u32,
}

impl Found {
    pub fn code(self) -> CodeOffset {
        CodeOffset { id: self.id, offset: self.offset }
    }
}

#[derive(Clone, Copy, Zeroable)]
struct Entry {
    start: u64,
    id: CodeId,
    unoptimized: Object,
    bytes: u32,
    generation: u16,
    /// When the entry was last used, in the cache's coarse time.
    period: u16,
}

/// One cache line, with the newer entry first. Most of a sample's time goes to loading these.
#[derive(Clone, Copy, Zeroable)]
#[repr(align(64))]
struct Set([Entry; 2]);

/// The cache must be cleared whenever an id is evicted.
#[derive(Zeroable)]
pub struct AddressCache {
    generation: u16,
    sets: [Set; SETS],
}

/// Spreads nearby addresses over `length` slots.
pub fn slot_for(address: u64, length: usize) -> usize {
    (address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize % length
}

fn period_of(time_ms: u32) -> u16 {
    (time_ms / PERIOD_MS) as u16
}

impl Address {
    /// Returns the address itself, and the index of its set.
    #[inline]
    fn locate(self) -> (u64, usize) {
        match self {
            Address::Instruction(address) => (address, slot_for(address / BLOCK_BYTES, SETS)),
            Address::Object(Object(address)) => (address, slot_for(address, SETS)),
        }
    }
}

impl AddressCache {
    /// Returns what is cached for the address, and whether this is the entry's first use in this period.
    #[inline]
    pub fn get(&mut self, address: Address, now_ms: u32) -> Option<(Found, bool)> {
        let ((address, index), generation) = (address.locate(), self.generation);
        let entry = self.sets.get_mut(index)?.0.iter_mut().find(|entry| {
            address.wrapping_sub(entry.start) < entry.bytes.into() && entry.generation == generation
        })?;
        let was_idle = core::mem::replace(&mut entry.period, period_of(now_ms)) != period_of(now_ms);
        let offset = (address - entry.start) as u32;
        Some((Found { id: entry.id, unoptimized: entry.unoptimized, offset }, was_idle))
    }

    /// Returns the cache line that [`get`](Self::get) will read.
    #[inline]
    pub fn line_for(&self, address: Address) -> *const u64 {
        self.sets.as_ptr().wrapping_add(address.locate().1).cast()
    }

    /// Caches a result, which must hold for the first `bytes` of the code that was found.
    pub fn insert(
        &mut self,
        address: Address,
        Found { id, unoptimized, offset }: Found,
        bytes: u32,
        now_ms: u32,
    ) {
        let ((address, index), generation) = (address.locate(), self.generation);
        let start = address.wrapping_sub(offset.into());
        if let Some(Set([newer, older])) = self.sets.get_mut(index) {
            if newer.start != start {
                *older = *newer;
            }
            *newer = Entry { start, id, unoptimized, bytes, generation, period: period_of(now_ms) };
        }
    }

    pub fn clear(&mut self) {
        self.generation = self.generation.wrapping_add(1);
        if self.generation == 0 {
            self.sets.fill(Set::zeroed());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hit_names_the_code_that_is_there_now() {
        let (mut cache, mut random) = (bytemuck::zeroed_box::<AddressCache>(), fastrand::Rng::with_seed(1));
        let mut hits = 0;
        for round in 0..20 {
            // Each round has pieces of another size, of which the last quarter may not be cached.
            let bytes = 32 * random.u32(1..100);
            for _ in 0..2000 {
                let (piece, offset) = (random.u64(1..50), random.u32(..bytes));
                let address = Address::Instruction(piece * u64::from(bytes) + u64::from(offset));
                let truth = Found { id: CodeId(round << 32 | piece), unoptimized: Object(piece), offset };
                match cache.get(address, 0) {
                    Some((found, _)) => {
                        assert_eq!((found, offset < bytes / 4 * 3), (truth, true));
                        hits += 1;
                    }
                    None => cache.insert(address, truth, bytes / 4 * 3, 0),
                }
            }
            cache.clear();
        }
        assert!(hits > 20_000, "{hits}");
    }
}
