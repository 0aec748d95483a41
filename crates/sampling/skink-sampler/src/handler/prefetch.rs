//! Prefetches the table entries that a walk is about to need.
//!
//! A walk looks each frame up in a table, and the program has usually pushed those entries out of the processor's
//! caches since the last sample. A quick frame-pointer walk lets the loads overlap. It only gives hints, so a broken
//! chain cannot make a sample wrong. But such a chain may lead to a page that the program has protected within its own
//! stack, so the pass must run [guarded](super::guard::guarded).

use skink_unwind::arch::Arch;
use skink_unwind::{CachedRule, CodeAddress, Registers};
use skink_wire::FrameKind;

use super::adapter::{Adapter, FrameView};
use super::memory::LiveMemory;
use crate::arch::{self, Host};

/// Prefetching more would evict the first entries from the cache again.
const MAX_FRAMES: usize = 256;
/// A frame record lies within this many bytes of its frame pointer.
const RECORD_REACH: u64 = 16;

pub fn prefetch_entries(
    registers: &Registers,
    rules: &[CachedRule],
    adapter: &dyn Adapter,
    memory: &mut LiveMemory,
) -> Option<()> {
    let is_on_stack = |pointer: &u64, memory: &LiveMemory| {
        memory.trusts(pointer.saturating_sub(RECORD_REACH)..pointer.saturating_add(RECORD_REACH))
    };
    let mut pointer =
        registers.get(Host::FRAME_POINTER, memory).filter(|pointer| is_on_stack(pointer, memory))?;
    for _ in 0..MAX_FRAMES {
        let caller = Host::FRAME_RECORD.read(pointer, memory)?;
        pointer = Some(caller.frame_pointer).filter(|next| *next > pointer && is_on_stack(next, memory))?;
        let address = CodeAddress::ReturnAddress(caller.return_address);
        let mut view = FrameView {
            kind: FrameKind::NoCfi,
            address,
            frame_pointer: Some(pointer),
            stack_pointer: caller.stack_pointer,
            registers: None,
            memory,
        };
        let entry = adapter.table_entry(&mut view);
        arch::prefetch_to_write(entry.unwrap_or_else(|| CachedRule::entry_for(rules, address).cast()));
    }
    Some(())
}
