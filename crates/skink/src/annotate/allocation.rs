//! Sampled allocations, which give a profile its measures of allocated and live memory.

use std::cell::RefCell;

use skink_abi::Allocations;

use crate::handler::thread::ThreadState;
use crate::link::{self, ALLOCATIONS, Recording};

/// While no allocations are wanted, a sampler asks again after this many bytes.
const IDLE_BYTES: u64 = 64 << 10;

thread_local! {
    /// The thread and the id of each freed allocation that found no room in the ring. It would look like a leak.
    static UNREPORTED: RefCell<Vec<(u32, u32)>> = const { RefCell::new(Vec::new()) };
}

fn sampler() -> Option<(Recording, &'static Allocations)> {
    Some((link::recording()?, *ALLOCATIONS.get()?))
}

/// Returns the mean number of bytes that the recording wants between two sampled allocations, or 0 if it wants none.
///
/// They are wanted after [`Options::allocations`](crate::Options::allocations), and under `skink record --alloc`.
pub fn allocation_interval() -> u64 {
    sampler().map_or(0, |(_, sampler)| (sampler.interval)())
}

/// A sampled allocation. It counts as live memory until it is dropped, which any thread may do.
#[derive(Debug)]
#[must_use = "dropping it reports that the memory was freed"]
pub struct Allocation {
    epoch: u64,
    tid: u32,
    id: u32,
}

impl Allocation {
    /// Reports an allocation with the calling thread's stack, for an allocator that chooses its own samples. Others use an
    /// [`AllocationSampler`].
    ///
    /// `interval` is the mean distance in bytes of the Poisson process that chose it, from which Skink estimates how much
    /// memory it stands for. With 0 it stands for just its own bytes. Returns `None` if it was not recorded.
    pub fn report(bytes: u64, interval: u64) -> Option<Self> {
        let (recording, sampler) = sampler().filter(|(_, sampler)| bytes > 0 && (sampler.interval)() > 0)?;
        report_freed(sampler, None);
        let (tid, id) = (ThreadState::introduce(recording)?, (sampler.report)(bytes, interval));
        (id != 0).then(|| Allocation { epoch: recording.epoch, tid, id })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some((_, sampler)) = sampler().filter(|(recording, _)| recording.epoch == self.epoch) {
            report_freed(sampler, Some((self.tid, self.id)));
        }
    }
}

/// Also reports those that this thread could not report before.
fn report_freed(sampler: &Allocations, freed: Option<(u32, u32)>) {
    let send = |(tid, id)| (sampler.report_freed)(tid, id);
    let unsent = freed.filter(|&it| !send(it));
    _ = UNREPORTED.try_with(|unreported| {
        let mut unreported = unreported.borrow_mut();
        while unreported.pop_if(|it| send(*it)).is_some() {}
        unreported.extend(unsent);
    });
}

/// Chooses which of an allocator's allocations to report, so that the estimates are unbiased for every size.
///
/// ```
/// let mut sampler = skink::AllocationSampler::new();
/// let object = Box::new([0u8; 48]);
/// let sample = sampler.count(48);
/// // Keep the sample, if there is one, for as long as the object.
/// drop((object, sample));
/// ```
// `skink.h` has the same layout, and its own copy of the fast path.
#[derive(Debug, Default)]
#[repr(C)]
pub struct AllocationSampler {
    /// The allocation that uses up these bytes takes the slow path.
    bytes_left: u64,
    /// The mean with which that distance was drawn, or 0 if it does not end in a sample.
    interval: u64,
    /// The state of the random numbers, or 0 before the first.
    seed: u64,
}

impl AllocationSampler {
    /// Creates a sampler. Each thread or heap needs its own.
    pub const fn new() -> Self {
        AllocationSampler { bytes_left: 0, interval: 0, seed: 0 }
    }

    /// Counts an allocation that the calling thread is making, and returns it if it was sampled. All but a few calls only
    /// compare and subtract.
    #[inline]
    #[must_use = "dropping the result reports that the memory was freed"]
    pub fn count(&mut self, bytes: u64) -> Option<Allocation> {
        if bytes < self.bytes_left {
            self.bytes_left -= bytes;
            return None;
        }
        self.count_slowly(bytes)
    }

    #[cold]
    fn count_slowly(&mut self, bytes: u64) -> Option<Allocation> {
        let drawn_with = std::mem::replace(&mut self.interval, allocation_interval());
        self.bytes_left = self.next_distance();
        match (drawn_with, self.interval) {
            (_, 0) => None,
            // Sampling has just begun, so this allocation is the first that the new distance covers.
            (0, _) => self.count(bytes),
            _ => Allocation::report(bytes, drawn_with),
        }
    }

    fn next_distance(&mut self) -> u64 {
        if self.interval == 0 {
            return IDLE_BYTES;
        }
        let mut random =
            if self.seed == 0 { fastrand::Rng::new() } else { fastrand::Rng::with_seed(self.seed) };
        let distance = -(1.0 - random.f64()).ln() * self.interval as f64;
        self.seed = random.get_seed();
        distance as u64 + 1
    }
}
