//! A thread's private hash table of its records. It maps an owner's offset and a key to a record's offset.

use crate::pages::Pages;

const FIRST_SLOTS: usize = 256;

#[derive(Clone, Copy, Default)]
struct Slot {
    key: u64,
    owner: u32,
    /// The record's offset, or 0 in an empty slot.
    offset: u32,
}

pub struct Index {
    /// The length is a power of two, and at most half of the slots are used.
    slots: Pages<Slot>,
    used: usize,
}

impl Index {
    pub const EMPTY: Self = Index { slots: Pages::EMPTY, used: 0 };

    /// Finds the slot that has the key, or else the empty one where it belongs.
    #[inline]
    fn find(slots: &[Slot], owner: u32, key: u64) -> Option<(usize, u32)> {
        let mut index = ((key ^ u64::from(owner) << 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 36) as usize;
        loop {
            index &= slots.len().wrapping_sub(1);
            let slot = slots.get(index)?;
            if slot.offset == 0 || (slot.key == key && slot.owner == owner) {
                return Some((index, slot.offset));
            }
            index += 1;
        }
    }

    /// Returns 0 if there is no such record.
    #[inline]
    pub fn get(&self, owner: u32, key: u64) -> u32 {
        Self::find(&self.slots, owner, key).map_or(0, |(_, offset)| offset)
    }

    pub fn insert(&mut self, owner: u32, key: u64, offset: u32) -> Option<()> {
        if 2 * (self.used + 1) > self.slots.len() {
            let mut larger = Pages::new(FIRST_SLOTS.max(2 * self.slots.len()), &[], Slot::default())?;
            for &slot in self.slots.iter().filter(|slot| slot.offset != 0) {
                Self::put(&mut larger, slot)?;
            }
            self.slots = larger;
        }
        self.used += 1;
        Self::put(&mut self.slots, Slot { key, owner, offset })
    }

    fn put(slots: &mut [Slot], slot: Slot) -> Option<()> {
        let (index, _) = Self::find(slots, slot.owner, slot.key)?;
        *slots.get_mut(index)? = slot;
        Some(())
    }
}
