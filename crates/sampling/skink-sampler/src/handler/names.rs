//! Interns the names of an engine's frames. Each is sent to the recorder when it is first seen, and for the rest of
//! that [period](NAME_PERIOD_NS) its id is enough.

use core::hash::Hasher;

use bytemuck::Zeroable;
use rustc_hash::FxHasher;
use skink_wire::record::Record;
use skink_wire::{CodeId, NAME_PERIOD_NS};

use super::{send, system};

const CACHED_NAMES: usize = 4096;
const CACHED_POSITIONS: usize = 4096;

/// A longer name is truncated.
const MAX_NAME_BYTES: usize = 4096;

/// What an adapter has found at a position in an engine's code.
#[derive(Clone, Copy, Zeroable)]
pub struct Described {
    pub id: CodeId,
    pub line: u32,
    /// The adapter's own reference to the next position, such as that of an inlined function's caller.
    pub link: u32,
}

#[derive(Zeroable)]
pub struct NameCache {
    /// Each entry is an id plus the period in which it was announced.
    announced: [u64; CACHED_NAMES],
    positions: [(u64, Described); CACHED_POSITIONS],
}

/// A view of the cache for one walk.
pub struct Names<'a> {
    cache: &'a mut NameCache,
    /// Seeds the ids, so that a new session or a forked process sends its names again.
    epoch: u32,
    period: u64,
    pub(super) announcement_lost: bool,
}

impl<'a> Names<'a> {
    pub(super) fn new(cache: &'a mut NameCache, epoch: u32) -> Self {
        Names { cache, epoch, period: system::now_ns() / NAME_PERIOD_NS, announcement_lost: false }
    }

    /// Returns the id of the name whose text is `parts`, joined. `record` makes the engine's record for an id, and the
    /// text is sent as its trailer.
    pub fn id<R: Record>(&mut self, parts: &[&[u8]], record: impl Fn(CodeId) -> R) -> CodeId {
        let mut hasher = FxHasher::with_seed(self.epoch as usize);
        hasher.write(bytemuck::bytes_of(&record(CodeId::default())));
        parts.iter().for_each(|part| hasher.write(part));
        let id = CodeId(hasher.finish());
        let entry = id.0.wrapping_add(self.period);
        if let Some(slot) =
            self.cache.announced.get_mut(id.0 as usize % CACHED_NAMES).filter(|slot| **slot != entry)
        {
            if announce(record(id), parts) {
                *slot = entry;
            } else {
                self.announcement_lost = true;
            }
        }
        id
    }

    /// Caches the line of a position in a function's code, which an engine may be slow to compute.
    pub fn line(&mut self, function: CodeId, position: [u64; 2], compute: impl FnOnce() -> u32) -> u32 {
        let describe = |_: &mut Self| Some(Described { id: function, line: compute(), link: 0 });
        self.cached([function.0, position[0], position[1]], describe).map_or(0, |described| described.line)
    }

    /// Caches what `describe` finds at a position. Equal keys must mean the same position for as long as the process lives.
    pub fn cached(
        &mut self,
        key: [u64; 3],
        describe: impl FnOnce(&mut Self) -> Option<Described>,
    ) -> Option<Described> {
        let mut hasher = FxHasher::with_seed(self.epoch as usize);
        key.into_iter().chain([self.period]).for_each(|word| hasher.write_u64(word));
        let (key, index) = (hasher.finish(), hasher.finish() as usize % CACHED_POSITIONS);
        if let Some(&(_, described)) = self.cache.positions.get(index).filter(|(known, _)| *known == key) {
            return Some(described);
        }
        let described = describe(self)?;
        if !self.announcement_lost {
            *self.cache.positions.get_mut(index)? = (key, described);
        }
        Some(described)
    }
}

#[cold]
fn announce(name: impl Record, parts: &[&[u8]]) -> bool {
    let mut text = [0; MAX_NAME_BYTES];
    let length = text.iter_mut().zip(parts.iter().copied().flatten()).map(|(to, from)| *to = *from).count();
    send(&name, text.get(..length).unwrap_or_default())
}
