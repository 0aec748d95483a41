//! The channel is the one piece of memory that the recorder shares with every profiled process: settings, counters, the
//! ring and the unwind rules.

use core::sync::atomic::{AtomicU64, Ordering};

use crate::UnwindRules;
use crate::record::{Envelope, InstanceId, Record};
use crate::ring::{Priority, Reader, Ring, Unsent};

/// 8 MiB. Samples may fill half of it, which is some seconds of deep stacks at 1 kHz.
const RING_WORDS: usize = 1 << 20;
const CONTROL_WORDS: usize = 16;

/// What the recorder asks of every process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    pub period_ns: u64,
    pub perf: PerfUse,
    /// Whether engines should report their inline caches.
    pub inline_caches: bool,
    /// Whether engines should follow the requests that their programs answer.
    pub requests: bool,
    /// The mean number of bytes between two sampled allocations, or 0 to sample none.
    pub allocation_interval: u64,
}

/// The bits of a robust futex that name its owner.
const FUTEX_TID_MASK: u64 = 0x3fff_ffff;

/// When to try `perf_event_open`. A seccomp filter may answer it by killing the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PerfUse {
    Never,
    WithoutSeccomp,
    /// The recorder runs under a filter itself, and has found that it allows the call.
    Always,
}

#[derive(Clone, Copy)]
pub struct Channel<'a> {
    period_ns: &'a AtomicU64,
    use_perf: &'a AtomicU64,
    inline_caches: &'a AtomicU64,
    requests: &'a AtomicU64,
    allocation_interval: &'a AtomicU64,
    open: &'a AtomicU64,
    paused: &'a AtomicU64,
    last_instance: &'a AtomicU64,
    dropped_samples: &'a AtomicU64,
    dropped_events: &'a AtomicU64,
    dropped_markers: &'a AtomicU64,
    ring: Ring<'a>,
    pub unwind_rules: UnwindRules<'a>,
}

impl<'a> Channel<'a> {
    const BUSY_WORDS: usize = CONTROL_WORDS + Ring::words_for(RING_WORDS);
    pub const WORDS: usize = Self::BUSY_WORDS + UnwindRules::WORDS;
    pub const BYTES: usize = Self::WORDS * 8;

    pub fn new(memory: &'a [AtomicU64]) -> Option<Self> {
        let (busy, unwind_rules) = memory.split_at_checked(Self::BUSY_WORDS)?;
        let (control, ring) = busy.split_first_chunk::<CONTROL_WORDS>()?;
        let [
            period_ns,
            use_perf,
            inline_caches,
            open,
            paused,
            last_instance,
            dropped_samples,
            dropped_events,
            dropped_markers,
            requests,
            allocation_interval,
            ..,
        ] = control;
        let (ring, unwind_rules) = (Ring::new(ring)?, UnwindRules::new(unwind_rules)?);
        Some(Channel {
            period_ns,
            use_perf,
            inline_caches,
            open,
            paused,
            last_instance,
            dropped_samples,
            dropped_events,
            dropped_markers,
            requests,
            allocation_interval,
            ring,
            unwind_rules,
        })
    }

    /// Starts a recording in zeroed memory, or in that of a recording that has been closed.
    pub fn open(&self, settings: Settings) -> Reader<'a> {
        self.period_ns.store(settings.period_ns, Ordering::Relaxed);
        self.use_perf.store(settings.perf as u64, Ordering::Relaxed);
        self.inline_caches.store(settings.inline_caches.into(), Ordering::Relaxed);
        self.requests.store(settings.requests.into(), Ordering::Relaxed);
        self.allocation_interval.store(settings.allocation_interval, Ordering::Relaxed);
        for count in [self.dropped_samples, self.dropped_events, self.dropped_markers] {
            count.store(0, Ordering::Relaxed);
        }
        let reader = Reader::new(self.ring);
        self.open.store(1, Ordering::Release);
        reader
    }

    /// Tells processes that outlive the recording to stop.
    pub fn close(&self) {
        self.open.store(0, Ordering::Release);
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.open.load(Ordering::Acquire) & FUTEX_TID_MASK != 0
    }

    /// Makes an open channel's flag a robust futex that the thread `tid` holds, and returns it. Once the kernel knows of it, the
    /// channel closes when that thread dies.
    pub fn hold_open(&self, tid: u32) -> &'a AtomicU64 {
        self.open.store(tid.into(), Ordering::Release);
        self.open
    }

    /// Pausing stops samples and markers. All else is still reported.
    pub fn set_paused(&self, is_paused: bool) {
        self.paused.store(is_paused.into(), Ordering::Release);
    }

    #[inline]
    pub fn is_paused(&self) -> bool {
        self.paused.load(Ordering::Acquire) != 0
    }

    /// Returns whether both channels are views of the same mapping.
    pub fn is_same_as(&self, other: &Channel) -> bool {
        core::ptr::eq(self.open, other.open)
    }

    pub fn settings(&self) -> Settings {
        Settings {
            period_ns: self.period_ns.load(Ordering::Relaxed),
            perf: [PerfUse::WithoutSeccomp, PerfUse::Always]
                .into_iter()
                .find(|&perf| perf as u64 == self.use_perf.load(Ordering::Relaxed))
                .unwrap_or(PerfUse::Never),
            inline_caches: self.inline_caches.load(Ordering::Relaxed) != 0,
            allocation_interval: self.allocation_interval.load(Ordering::Relaxed),
            requests: self.requests.load(Ordering::Relaxed) != 0,
        }
    }

    pub fn new_instance(&self) -> InstanceId {
        InstanceId(self.last_instance.fetch_add(1, Ordering::Relaxed).wrapping_add(1) as u32)
    }

    /// Returns the highest id that has been given out.
    pub fn last_instance(&self) -> InstanceId {
        InstanceId(self.last_instance.load(Ordering::Relaxed) as u32)
    }

    /// Sends a record with the bytes that follow it, or counts it as dropped.
    pub fn send<R: Record>(&self, from: Envelope, record: &R, trailer: &[u8]) -> Result<(), Unsent> {
        let result = self.send_as(R::PRIORITY, from, record, trailer);
        // The reader counts late records.
        if result == Err(Unsent::Full) {
            let count = match R::PRIORITY {
                Priority::Spare => self.dropped_markers,
                Priority::Low => self.dropped_samples,
                Priority::High => self.dropped_events,
            };
            count.fetch_add(1, Ordering::Relaxed);
        }
        result
    }

    /// Like [`send`](Self::send), for a record that can be sent again. A failure is therefore not counted.
    #[inline]
    pub fn send_as<R: Record>(
        &self,
        priority: Priority,
        from: Envelope,
        record: &R,
        trailer: &[u8],
    ) -> Result<(), Unsent> {
        let prefix = from.prefix::<R>(trailer.len());
        self.ring.write(priority, &[bytemuck::bytes_of(&prefix), bytemuck::bytes_of(record), trailer])
    }

    #[inline]
    pub fn ring(&self) -> &Ring<'a> {
        &self.ring
    }

    pub fn has_room_for_samples(&self) -> bool {
        const SMALL_SAMPLE_WORDS: u64 = 64;
        self.ring.has_room(Priority::Low, SMALL_SAMPLE_WORDS)
    }

    pub fn count_dropped_sample(&self) {
        self.dropped_samples.fetch_add(1, Ordering::Relaxed);
    }

    pub fn dropped_samples(&self) -> u64 {
        self.dropped_samples.load(Ordering::Relaxed)
    }

    pub fn dropped_events(&self) -> u64 {
        self.dropped_events.load(Ordering::Relaxed)
    }

    pub fn dropped_markers(&self) -> u64 {
        self.dropped_markers.load(Ordering::Relaxed)
    }
}
