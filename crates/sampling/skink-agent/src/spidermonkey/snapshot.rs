//! A copy of the generated frames from the start of a collection. The engine hides them for much of a collection. But
//! they cannot change until it ends, and they show whose allocation triggered it.

use core::cell::{Cell, UnsafeCell};
use core::sync::atomic::{AtomicU8, Ordering, compiler_fence};

use super::context::Context;
use super::jit_frames::{Entry, JitFrames};

/// How many frames the list has room for at first.
const FIRST_ROOM: usize = 128;

const NO: u8 = 0;
const UNAVAILABLE: u8 = 1;
const FRAMES: u8 = 2;

pub enum Captured<'a> {
    /// No collection is under way.
    No,
    Unavailable,
    Frames(&'a [Entry]),
}

/// Only the context's thread uses the snapshot, both in and outside the signal handler.
#[derive(Default)]
pub struct Snapshot {
    /// Collections can nest: a slice of a major collection may begin with a minor one.
    collections: Cell<u32>,
    state: AtomicU8,
    frames: UnsafeCell<Vec<Entry>>,
}

impl Snapshot {
    /// Lists the frames as a collection begins. It is never inlined, so that profiles show its time as Skink's.
    #[inline(never)]
    pub fn capture(&self, context: &Context) {
        // SAFETY: the context is this thread's, and the engine is not called once it is being destroyed.
        let is_profiling = || !context.is_closing.get() && unsafe { (context.api.is_profiling)(context.cx) };
        if self.collections.replace(self.collections.get() + 1) > 0 || !is_profiling() {
            return;
        }
        self.state.store(UNAVAILABLE, Ordering::Relaxed);
        compiler_fence(Ordering::SeqCst);
        // SAFETY: in this state the handler leaves the list alone.
        let kept = unsafe { &mut *self.frames.get() };
        let mut room = FIRST_ROOM;
        // Guarded work must not allocate, so a stack that does not fit is listed again with more room.
        let is_whole = loop {
            kept.clear();
            if kept.try_reserve(room).is_err() {
                break false;
            }
            room = kept.capacity();
            let list = || {
                // SAFETY: profiling is on, and no JavaScript runs.
                unsafe {
                    let mut frames = JitFrames::new(context);
                    frames.start(None);
                    frames.by_ref().take(room).for_each(|entry| kept.push(entry));
                }
            };
            // SAFETY: the list never grows beyond its capacity, and is valid after each entry.
            let has_finished = unsafe { skink_sampler::guarded(list) };
            if !has_finished || kept.len() < room {
                break has_finished;
            }
            room *= 4;
        };
        self.state.store(if is_whole { FRAMES } else { UNAVAILABLE }, Ordering::Release);
    }

    pub fn release(&self) {
        self.collections.set(self.collections.get().saturating_sub(1));
        if self.collections.get() == 0 {
            self.state.store(NO, Ordering::Release);
        }
    }

    /// Returns the snapshot to the signal handler.
    pub fn captured(&self) -> Captured<'_> {
        match self.state.load(Ordering::Acquire) {
            NO => Captured::No,
            // SAFETY: in this state nothing changes the list.
            FRAMES => Captured::Frames(unsafe { &*self.frames.get() }),
            _ => Captured::Unavailable,
        }
    }
}
