//! Detects optimized code that V8 invalidates because something that it relied on has changed.
//!
//! V8 runs no callback then, unless the code is on the stack. It only sets a bit in the `Code`. So the optimized code
//! that samples have landed in is watched, and each sample checks that bit in one piece of it.

use bytemuck::Zeroable;
use skink_unwind::Memory;
use skink_wire::CodeId;

use super::cache::slot_for;
use super::{Key, Reading, Sink};
use crate::heap::Object;
use crate::records::Invalidated;

const SLOTS: usize = 1024;
/// A `Code` may take any of this many slots in a row. Only when all are in use does it displace another.
const WAYS: usize = 8;
/// The most empty slots that one sample skips.
const SLOTS_FOR_A_SAMPLE: usize = 64;

/// A set-associative table, keyed by the address of the `Code`. That stays valid until the next mark-compact
/// collection.
#[derive(Zeroable)]
pub struct Watched {
    next: usize,
    slots: [(Object, CodeId); SLOTS],
}

impl Watched {
    pub fn clear(&mut self) {
        self.slots.iter_mut().filter(|(code, _)| code.0 != 0).for_each(|slot| *slot = Default::default());
    }
}

impl<M: Memory, S: Sink> Reading<'_, M, S> {
    pub(super) fn watch(&mut self, code: Object, id: CodeId) {
        let home = slot_for(code.0, SLOTS);
        let find = |wanted: Object| {
            let mut set = (home..home + WAYS).map(|index| index % SLOTS);
            set.find(|&index| self.tables.watched.slots.get(index).is_some_and(|&(known, _)| known == wanted))
        };
        let index = find(code).or_else(|| find(Object::default())).unwrap_or(home);
        if self.tables.watched.slots.get(index).is_some_and(|&(known, _)| known != code) {
            self.check_watched(index);
        }
        if let Some(slot) = self.tables.watched.slots.get_mut(index) {
            *slot = (code, id);
        }
    }

    pub(super) fn check_some_watched(&mut self) {
        for _ in 0..SLOTS_FOR_A_SAMPLE {
            let index = (self.tables.watched.next + 1) % SLOTS;
            self.tables.watched.next = index;
            if self.check_watched(index) {
                break;
            }
        }
    }

    pub(super) fn check_all_watched(&mut self) {
        (0..SLOTS).for_each(|index| _ = self.check_watched(index));
    }

    /// Returns whether the slot was in use.
    fn check_watched(&mut self, index: usize) -> bool {
        let Some(&(code, id)) = self.tables.watched.slots.get(index).filter(|(code, _)| code.0 != 0) else {
            return false;
        };
        if let Some(lost_an_object) = self.heap.invalidation(code) {
            // Just after a collection, other code may lie at the address.
            if self.id_of_optimized(code) == Some(id) {
                self.sink.send(&Invalidated { code: id, lost_an_object: lost_an_object.into() }, &[]);
            }
            if let Some(slot) = self.tables.watched.slots.get_mut(index) {
                *slot = Default::default();
            }
        }
        true
    }

    fn id_of_optimized(&mut self, code: Object) -> Option<CodeId> {
        let data = self.heap.code(code).and_then(|code| self.heap.deopt_data(&code))?;
        let number = self.heap.optimization_id(data)?;
        Some(self.id(Key::Optimized(number)))
    }
}
