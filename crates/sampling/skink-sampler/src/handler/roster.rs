//! The table of listed threads, which are sampled without their help. The sampler adds them, and each thread's handler
//! finds its own slot by the thread's id.

use core::ptr::NonNull;
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use skink_wire::record::Clock;

use super::{Pacer, Session, ThreadState, system};

const MAX_THREADS: usize = 16_384;

/// A slot's status is one of these two, or the [`Clock`] that has just been started for its thread.
const OFF: u32 = Clock::None as u32;
const ON: u32 = u32::MAX;

/// All zeros are an empty table.
#[repr(C)]
struct Slots {
    /// How many slots have ever been used.
    used: AtomicUsize,
    /// 0 marks a free slot.
    tids: [AtomicU32; MAX_THREADS],
    statuses: [AtomicU32; MAX_THREADS],
}

pub struct Roster {
    slots: &'static Slots,
    states: NonNull<ThreadState>,
}

// SAFETY: a state is written only while its slot is free, and is otherwise accessed only by its own thread.
unsafe impl Sync for Roster {}
// SAFETY: the memory belongs to no thread.
unsafe impl Send for Roster {}

impl Roster {
    pub fn new() -> Option<Self> {
        let slots = system::map_private(size_of::<Slots>())?.cast::<Slots>();
        let states = system::map_private(MAX_THREADS * size_of::<ThreadState>())?.cast();
        // SAFETY: the mapping is never unmapped, and zeros are valid atomics.
        Some(Roster { slots: unsafe { slots.as_ref() }, states })
    }

    /// # Safety
    /// Only one thread at a time may add and remove, and `tid` must not be listed yet.
    pub unsafe fn add(&self, tid: u32) -> Option<usize> {
        let slot = self.find(0).unwrap_or(self.slots.used.load(Ordering::Relaxed));
        let slot_tid = self.slots.tids.get(slot)?;
        // SAFETY: the slot is in range, and free. The thread's stack is not known, so each of its pages will be
        // checked.
        unsafe { self.states.add(slot).write(ThreadState::new(0..0)) };
        slot_tid.store(tid, Ordering::Release);
        self.slots.used.fetch_max(slot + 1, Ordering::Release);
        Some(slot)
    }

    /// # Safety
    /// As for [`add`](Self::add), and the thread must have ended.
    pub unsafe fn remove(&self, slot: usize) {
        self.set_clock(slot, Clock::None);
        if let Some(tid) = self.slots.tids.get(slot) {
            tid.store(0, Ordering::Release);
        }
    }

    /// # Safety
    /// No other thread may exist, as after `fork`.
    pub unsafe fn clear(&self) {
        // SAFETY: the caller has vouched for it.
        (0..self.slots.used.load(Ordering::Relaxed)).for_each(|slot| unsafe { self.remove(slot) });
    }

    /// Tells the thread's handler which clock is armed. With [`Clock::None`], signals that are still pending are
    /// ignored.
    pub fn set_clock(&self, slot: usize, clock: Clock) {
        if let Some(status) = self.slots.statuses.get(slot) {
            status.store(clock as u32, Ordering::Release);
        }
    }

    /// Returns the id and the slot of each thread in the roster.
    pub fn entries(&self) -> impl Iterator<Item = (u32, usize)> {
        let tids = self.slots.tids.iter().take(self.slots.used.load(Ordering::Acquire));
        tids.map(|tid| tid.load(Ordering::Acquire)).zip(0..).filter(|&(tid, _)| tid != 0)
    }

    pub fn current_thread(&self) -> Option<&ThreadState> {
        self.find(system::thread_id()).map(|slot| self.own_state(slot))
    }

    /// Returns the calling thread's state, or `None` if its clocks are not armed.
    pub fn thread_to_sample(&self) -> Option<&ThreadState> {
        let slot = self.find(system::thread_id())?;
        let (thread, status) = (self.own_state(slot), self.slots.statuses.get(slot)?);
        let turn_on = |status| (status != OFF).then_some(ON);
        let before = status.try_update(Ordering::AcqRel, Ordering::Acquire, turn_on).ok()?;
        if before != ON {
            // The clock belongs to the latest session, which may have begun since this handler did.
            let session = Session::latest()?;
            let has_perf = before == Clock::Perf as u32;
            thread.reset(Pacer::new(session.channel.settings().period_ns, has_perf, system::ticked_times()));
        }
        Some(thread)
    }

    fn find(&self, tid: u32) -> Option<usize> {
        let mut tids = self.slots.tids.iter().take(self.slots.used.load(Ordering::Acquire));
        tids.position(|listed| listed.load(Ordering::Acquire) == tid)
    }

    fn own_state(&self, slot: usize) -> &ThreadState {
        // SAFETY: the slot has this thread's id, so its state has been written, and stays until the thread ends.
        unsafe { self.states.add(slot).as_ref() }
    }
}
