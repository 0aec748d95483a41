//! The ids that the recorder has descriptions of.
//!
//! The set is bounded. An id that is displaced, or that has not been used for a while, is reported as evicted, so the
//! recorder's memory is bounded too. Its code is described again if a later sample needs it.

use bytemuck::Zeroable;
use skink_wire::CodeId;

const SETS: usize = 2048;
const WAYS: usize = 8;

const VACANT: CodeId = CodeId(0);

#[derive(Clone, Copy, Zeroable)]
struct Set {
    ids: [CodeId; WAYS],
    last_used_ms: [u32; WAYS],
}

/// A set-associative table. Ids are hashes, so their low bits choose the set.
#[derive(Zeroable)]
pub struct KnownIds {
    pub now_ms: u32,
    sets: [Set; SETS],
}

impl KnownIds {
    fn slots(&mut self, id: CodeId) -> impl Iterator<Item = (&mut CodeId, &mut u32)> {
        let set = self.sets.get_mut(id.0 as usize % SETS);
        set.into_iter().flat_map(|set| set.ids.iter_mut().zip(&mut set.last_used_ms))
    }

    /// Returns whether the id is known, and notes that it is in use.
    #[inline]
    pub fn touch(&mut self, id: CodeId) -> bool {
        let now_ms = self.now_ms;
        self.slots(id).find(|(known, _)| **known == id).map(|(_, used_ms)| *used_ms = now_ms).is_some()
    }

    /// Adds an id. Returns the one that was evicted to make room, which is the least recently used of its set.
    pub fn insert(&mut self, id: CodeId) -> Option<CodeId> {
        let now_ms = self.now_ms;
        let (slot, used_ms) = self
            .slots(id)
            .max_by_key(|(known, used_ms)| (**known == VACANT, now_ms.wrapping_sub(**used_ms)))?;
        *used_ms = now_ms;
        Some(core::mem::replace(slot, id)).filter(|&evicted| evicted != VACANT)
    }

    pub fn remove(&mut self, id: CodeId) {
        self.slots(id).filter(|(known, _)| **known == id).for_each(|(known, _)| *known = VACANT);
    }

    /// Removes each id that has been unused for at least `idle_ms`, as it is returned.
    pub fn drain_idle(&mut self, idle_ms: u32) -> impl Iterator<Item = CodeId> {
        let now_ms = self.now_ms;
        let slots = self.sets.iter_mut().flat_map(|set| set.ids.iter_mut().zip(&set.last_used_ms));
        let idle =
            slots.filter(move |(id, used_ms)| **id != VACANT && now_ms.wrapping_sub(**used_ms) >= idle_ms);
        idle.map(|(id, _)| core::mem::replace(id, VACANT))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn an_id_is_known_from_its_insertion_until_it_is_reported_as_evicted() {
        let (mut known, mut model) = (bytemuck::zeroed_box::<KnownIds>(), BTreeSet::new());
        let mut random = fastrand::Rng::with_seed(1);
        // The clock wraps around on the way.
        known.now_ms = u32::MAX - 1000;
        for step in 0..5000 {
            known.now_ms = known.now_ms.wrapping_add(1);
            let id = CodeId(1 + random.u64(..2) + SETS as u64 * random.u64(..20));
            assert_eq!(known.touch(id), model.contains(&id.0));
            let pushed_out = if model.insert(id.0) { known.insert(id) } else { None };
            let idle = if step % 100 == 0 { Vec::from_iter(known.drain_idle(5)) } else { Vec::new() };
            for evicted in idle.into_iter().chain(pushed_out) {
                assert!(evicted != id && model.remove(&evicted.0));
            }
        }
    }
}
