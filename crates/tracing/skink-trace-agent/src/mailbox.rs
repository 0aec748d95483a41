//! The memory through which a thread's JavaScript passes requests to its native probes.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

/// `js/probes.js` has the same layout, and the same numbers for requests.
#[repr(C)]
pub struct Mailbox {
    pub request: AtomicU32,
    pub argument: AtomicU32,
    pub answer: AtomicU32,
    /// The id of the running function, if calls are only counted.
    pub current: AtomicU32,
    /// How long a suspended call has run, or the clock at an async call's first entry. It is in ticks, as a float.
    time: AtomicU64,
    /// The cost of one probe. JavaScript does not read it.
    pub cost: AtomicU64,
}

/// The value of `current` when no function runs. It is never a valid function id, and non-zero so that JavaScript
/// treats it as truthy.
const NO_FUNCTION: u32 = 1;

impl Mailbox {
    pub const fn new() -> Self {
        Mailbox {
            request: AtomicU32::new(0),
            argument: AtomicU32::new(0),
            answer: AtomicU32::new(0),
            current: AtomicU32::new(NO_FUNCTION),
            time: AtomicU64::new(0),
            cost: AtomicU64::new(0),
        }
    }

    pub fn time(&self) -> i64 {
        f64::from_bits(self.time.load(Ordering::Relaxed)) as i64
    }

    pub fn set_time(&self, ticks: i64) {
        self.time.store((ticks as f64).to_bits(), Ordering::Relaxed);
    }
}
