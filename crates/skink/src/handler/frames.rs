//! A thread's labels and interpreter frames. The thread writes them and its own signal handler reads them, so compiler
//! fences are enough to order the accesses.

use std::arch::asm;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, compiler_fence};

use skink_abi::PushedFrame;

use super::thread::ThreadState;

/// Deeper frames are only counted.
const MAX_FRAMES: usize = 1 << 16;

#[repr(C)]
pub struct FrameStack {
    depth: AtomicUsize,
    frames: [Slot; MAX_FRAMES],
}

#[repr(C)]
struct Slot {
    stack_address: AtomicU64,
    id: AtomicU64,
    line: AtomicU32,
}

/// How many frames the thread had before one was pushed.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Depth(usize);

impl FrameStack {
    /// Returns the frame at `index`, where 0 is the innermost. One frame with the id 0 stands for all that did not fit.
    pub fn get(&self, index: u64) -> Option<PushedFrame> {
        let depth = self.depth.load(Relaxed).min(MAX_FRAMES + 1);
        compiler_fence(Acquire);
        let frame = self.frames.get(depth.checked_sub(index as usize + 1)?).map(|slot| PushedFrame {
            stack_address: slot.stack_address.load(Relaxed),
            id: slot.id.load(Relaxed),
            line: slot.line.load(Relaxed),
        });
        Some(frame.unwrap_or_default())
    }
}

/// Returns the depth at which the next frame would be pushed.
pub fn current_depth() -> Depth {
    Depth(ThreadState::existing().map_or(0, |thread| thread.frames.depth.load(Relaxed)))
}

impl Depth {
    /// Nothing was pushed.
    pub const NONE: Depth = Depth(usize::MAX);

    #[inline(always)]
    pub(crate) fn push(id: u64, stack_address: usize) -> Self {
        let Some(ThreadState { frames: stack, .. }) = ThreadState::current() else { return Self::NONE };
        let depth = stack.depth.load(Relaxed);
        if let Some(slot) = stack.frames.get(depth) {
            slot.stack_address.store(stack_address as u64, Relaxed);
            slot.id.store(id, Relaxed);
            slot.line.store(0, Relaxed);
        }
        compiler_fence(Release);
        stack.depth.store(depth + 1, Relaxed);
        Depth(depth)
    }

    /// Pops that frame, and any that are still above it.
    #[inline(always)]
    pub fn pop(self) {
        if self.0 != Self::NONE.0
            && let Some(ThreadState { frames: stack, .. }) = ThreadState::existing()
            && stack.depth.load(Relaxed) > self.0
        {
            stack.depth.store(self.0, Relaxed);
            compiler_fence(Release);
        }
    }

    /// Sets the line of the frame that was pushed at this depth.
    #[inline(always)]
    pub fn set_line(self, line: u32) {
        if let Some(slot) = ThreadState::existing().and_then(|thread| thread.frames.frames.get(self.0)) {
            slot.line.store(line, Relaxed);
        }
    }
}

/// Returns the stack pointer of the function that this is inlined into.
#[inline(always)]
pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: the instruction only reads a register.
    unsafe {
        cfg_select! {
            target_arch = "x86_64" => { asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) }
            target_arch = "aarch64" => { asm!("mov {}, sp", out(reg) pointer, options(nomem, nostack, preserves_flags)) }
            target_arch = "riscv64" => { asm!("mv {}, sp", out(reg) pointer, options(nomem, nostack, preserves_flags)) }
            target_arch = "loongarch64" => { asm!("move {}, $sp", out(reg) pointer, options(nomem, nostack, preserves_flags)) }
        }
    }
    pointer
}
