//! The memory that a walk needs. Threads share a pool of workspaces, so the cost does not grow with the number of
//! threads. Each workspace has its own stack, so the handler needs almost none of the target's.

use core::ptr::NonNull;
use core::sync::atomic::{AtomicU64, Ordering};

use bytemuck::Zeroable;
use skink_unwind::CachedRule;

use super::frames::FrameBuffer;
use super::modules::ModuleCache;
use super::names::NameCache;
use super::{guard, system};
use crate::arch;

/// Each workspace has one bit of a word. The first free one is always taken, so most are never touched.
const COUNT: usize = u64::BITS as usize;

const CACHED_RULES: usize = 8192;
/// A program that links the library may be built without optimization. The x86 decoder's frames then take 230 KiB.
const STACK_BYTES: usize = 512 << 10;

#[derive(Zeroable)]
#[repr(C)]
pub struct Workspace {
    pub modules: ModuleCache,
    pub names: NameCache,
    pub frames: FrameBuffer,
    pub rules: [CachedRule; CACHED_RULES],
}

/// A slot is a guard, a stack and a workspace, in that order. The guard is as large as the largest page.
const GUARD_BYTES: usize = 64 << 10;
const SLOT_BYTES: usize = (GUARD_BYTES + STACK_BYTES + size_of::<Workspace>()).next_multiple_of(GUARD_BYTES);

pub struct Workspaces {
    slots: NonNull<u8>,
    busy: AtomicU64,
    /// The slots whose guard has been protected. That is done on first use, since each adds two mappings.
    has_guard: AtomicU64,
}

// SAFETY: a slot is only reached by the one thread that holds its bit in `busy`.
unsafe impl Sync for Workspaces {}
// SAFETY: the memory belongs to no thread.
unsafe impl Send for Workspaces {}

impl Workspaces {
    pub fn new() -> Option<Self> {
        let bytes = COUNT * SLOT_BYTES;
        let slots = system::map_private(bytes)?;
        // SAFETY: the range is the new mapping, and no content changes. Huge pages would fill it all.
        unsafe { libc::madvise(slots.as_ptr(), bytes, libc::MADV_NOHUGEPAGE) };
        Some(Workspaces { slots: slots.cast(), busy: AtomicU64::new(0), has_guard: AtomicU64::new(0) })
    }

    /// Frees every workspace in the child of a `fork`, where the threads that held them are gone. What they left half
    /// written is keyed by modules, so the caller must invalidate those.
    pub fn release_all(&self) {
        self.busy.store(0, Ordering::Release);
    }

    pub fn are_idle(&self) -> bool {
        self.busy.load(Ordering::Acquire) == 0
    }

    /// Runs `work` on a workspace's stack. Returns false, without waiting, if none is free.
    pub fn run(&self, work: impl FnOnce(&mut Workspace)) -> bool {
        let take_lowest_free = |busy: u64| busy.checked_add(1).map(|next| busy | next);
        let Ok(busy) = self.busy.try_update(Ordering::Acquire, Ordering::Relaxed, take_lowest_free) else {
            return false;
        };
        let index = busy.trailing_ones();
        // SAFETY: the index is below COUNT, its bit gives this thread the slot, and zeroed memory is a
        // valid workspace. The stack ends, aligned, where the workspace begins.
        unsafe {
            let slot = self.slots.add(index as usize * SLOT_BYTES).as_ptr();
            if self.has_guard.load(Ordering::Relaxed) & 1 << index == 0 {
                libc::syscall(libc::SYS_mprotect, slot, GUARD_BYTES, libc::PROT_NONE);
                self.has_guard.fetch_or(1 << index, Ordering::Relaxed);
            }
            let top = slot.add(GUARD_BYTES + STACK_BYTES);
            let workspace = &mut *top.cast::<Workspace>();
            on_stack(top, || work(workspace));
        }
        self.busy.fetch_and(!(1 << index), Ordering::Release);
        true
    }
}

/// Runs `work` on the stack that ends at `top`.
///
/// # Safety
/// As for [`arch::call_on_stack`].
pub unsafe fn on_stack(top: *mut u8, work: impl FnOnce()) {
    let mut work = Some(work);
    // SAFETY: the caller vouches for the stack.
    unsafe { arch::call_on_stack((&raw mut work).cast(), guard::entry_for(&work), top) };
}

#[cfg(test)]
#[allow(clippy::unwrap_used)]
mod tests {
    use super::*;

    #[test]
    fn each_stack_in_use_lies_above_a_guard() {
        let workspaces = Workspaces::new().unwrap();
        let check = |workspace: &mut Workspace| {
            let bottom = (core::ptr::from_mut(workspace).addr() - STACK_BYTES) as u64;
            [system::is_readable(bottom), system::is_readable(bottom - 8)]
        };
        let mut found = Vec::new();
        workspaces.run(|outer| {
            found.push(check(outer));
            workspaces.run(|inner| found.push(check(inner)));
        });
        assert_eq!(found, [[true, false]; 2]);
    }
}
