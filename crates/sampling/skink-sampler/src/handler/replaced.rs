//! Detects that one loaded file has replaced another, in a process where nothing reports `dlclose`. The loader can give
//! the two the same addresses, and even the same entry in its list, so files are told apart by a fingerprint.

use core::hash::Hasher;
use core::ops::Range;
use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use rustc_hash::FxHasher;
use skink_unwind::Memory;

use super::loader::Object;
use super::memory::LiveMemory;

/// A file's first bytes contain its program headers and, in the usual linkers' layouts, its build id.
const HEAD_BYTES: usize = 1024;
const SLOTS: usize = 128;

/// The fingerprint, start and end of each file that the recorder believes to be loaded.
static ANNOUNCED: [[AtomicU64; 3]; SLOTS] = [const { [const { AtomicU64::new(0) }; 3] }; SLOTS];
static ANNOUNCEMENTS: AtomicUsize = AtomicUsize::new(0);

pub fn fingerprint(object: &Object, memory: &mut LiveMemory) -> u64 {
    let mut hasher = FxHasher::with_seed(object.start as usize);
    let (bias, name) = (object.bias(memory).unwrap_or(0), object.name(memory).unwrap_or(0));
    let head = memory.code(bias);
    hasher.write(head.get(..HEAD_BYTES).unwrap_or(head));
    hasher.write(memory.code(name).split(|&byte| byte == 0).next().unwrap_or_default());
    hasher.finish() | 1
}

pub fn is_announced(fingerprint: u64) -> bool {
    ANNOUNCED.iter().any(|[known, ..]| known.load(Relaxed) == fingerprint)
}

pub fn on_announced(fingerprint: u64, range: Range<u64>) {
    let overlaps = |[_, start, end]: &&[AtomicU64; 3]| {
        start.load(Relaxed) < range.end && range.start < end.load(Relaxed)
    };
    ANNOUNCED.iter().filter(overlaps).flatten().for_each(|word| word.store(0, Relaxed));
    let slot = ANNOUNCED.get(ANNOUNCEMENTS.fetch_add(1, Relaxed) % SLOTS).into_iter().flatten();
    slot.zip([fingerprint, range.start, range.end]).for_each(|(word, value)| word.store(value, Relaxed));
}
