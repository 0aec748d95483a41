//! Reads what the running code works for: its request and its tags.
//!
//! The agent's script keeps those in objects that follow the program across callbacks and awaits. From Node.js 24 they are
//! stores of `AsyncLocalStorage`, which Node.js keeps in a `Map` in a slot of the isolate, and V8 restores that slot for each
//! task. In earlier versions the script copies their numbers to a buffer before each callback.

use skink_unwind::Memory;
use skink_wire::Purpose;

use crate::Layout;
use crate::heap::{Heap, Object, read_u32, smi};

/// The first property of the script's objects has one of these values. `context.js` in the agent has them too.
const REQUEST_MARK: i32 = 0x536b_6e52;
const TAGS_MARK: i32 = 0x536b_6e54;

const FIRST_PROPERTY: u64 = 24;
const MAP_TABLE: u64 = 24;
/// A table begins with its numbers of entries, of deleted entries and of buckets. The buckets and the entries follow.
const TABLE_HEAD: u64 = 3;
/// A key, a value and the next entry of its bucket.
const ENTRY_WORDS: u64 = 3;
/// A program has one entry for each `AsyncLocalStorage` that it has used.
const MAX_ENTRIES: u64 = 64;
/// The slot lies within this many words of the isolate's start.
const HEAD_WORDS: u64 = 512;

#[derive(Clone, Copy, Debug)]
pub enum PurposeSource {
    /// The address of the isolate's slot for continuation-preserved embedder data.
    Slot(u64),
    /// The address of a [`Purpose`].
    Buffer(u64),
}

impl PurposeSource {
    /// Finds the slot, whose offset differs between builds. The running code must have these tags.
    pub fn find_slot(isolate: u64, tags: u32, layout: &Layout, memory: &mut impl Memory) -> Option<Self> {
        let mut slots = (0..HEAD_WORDS).map(|index| PurposeSource::Slot(isolate + 8 * index));
        slots.find(|slot| slot.read(layout, memory).is_some_and(|found| found.tags == tags))
    }

    /// Call this on the isolate's thread, outside any collection.
    pub fn read(self, layout: &Layout, memory: &mut impl Memory) -> Option<Purpose> {
        match self {
            PurposeSource::Slot(slot) => Heap { memory, layout }.purpose_in_map(slot),
            PurposeSource::Buffer(address) => {
                let [request, route, tags] = [0, 4, 8].map(|offset| read_u32(memory, address + offset));
                Some(Purpose { request: request?, route: route?, tags: tags? })
            }
        }
    }
}

impl<M: Memory> Heap<'_, M> {
    fn purpose_in_map(&mut self, slot: u64) -> Option<Purpose> {
        let map = self.typed_field(Object(slot), 0, self.layout.types.js_map)?;
        let table = self.field(map, MAP_TABLE)?;
        let [live, deleted, buckets] =
            [0, 1, 2].map(|index| u64::try_from(smi(self.element(table, index)?)?).ok());
        let mut purpose = Purpose::default();
        for entry in 0..(live? + deleted?).min(MAX_ENTRIES) {
            let value = self.element(table, TABLE_HEAD + buckets? + ENTRY_WORDS * entry + 1)?;
            let Some(store) = Object::from_tagged(value) else { continue };
            let mut property = |index: u64| self.smi(store, FIRST_PROPERTY + 8 * index);
            match property(0) {
                Some(REQUEST_MARK) => {
                    (purpose.request, purpose.route) = (property(1)? as u32, property(2)? as u32)
                }
                Some(TAGS_MARK) => purpose.tags = property(1)? as u32,
                _ => {}
            }
        }
        Some(purpose)
    }
}
