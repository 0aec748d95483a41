//! Lets a signal handler have the agent's thread do something for it that is not async-signal-safe. The handler waits meanwhile,
//! so whatever its thread was using stays alive.

use core::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use core::time::Duration;
use std::time::Instant;

const FREE: u32 = 0;
const FILLING: u32 = 1;
const OFFERED: u32 = 2;
const TAKEN: u32 = 3;

/// How long a handler waits for the agent's thread to wake. It tries again in its next sample.
const OFFER_TIMEOUT: Duration = Duration::from_millis(1);
/// The work takes microseconds, and this allows for its thread being preempted. It only runs out if the work needs a lock that
/// the handler's own thread holds.
const WORK_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Handover {
    state: AtomicU32,
    value: AtomicU64,
}

impl Handover {
    pub const fn new() -> Self {
        Handover { state: AtomicU32::new(FREE), value: AtomicU64::new(0) }
    }

    /// Offers a value, unless another thread is doing so. It is async-signal-safe, but changes `errno`.
    pub fn offer(&self, value: u64) {
        if !self.advance(FREE, FILLING) {
            return;
        }
        self.value.store(value, Ordering::Relaxed);
        self.announce(OFFERED);
        self.wait_while(OFFERED, OFFER_TIMEOUT);
        if !self.advance(OFFERED, FREE) {
            self.wait_while(TAKEN, WORK_TIMEOUT);
        }
    }

    /// Calls `work` with each value that is offered within `time`.
    pub fn serve(&self, time: Duration, work: impl Fn(u64)) {
        let began = Instant::now();
        while let Some(left) = time.checked_sub(began.elapsed()) {
            if self.advance(OFFERED, TAKEN) {
                work(self.value.load(Ordering::Relaxed));
                self.announce(FREE);
            }
            self.wait_while(FREE, left);
        }
    }

    fn advance(&self, from: u32, to: u32) -> bool {
        self.state.compare_exchange(from, to, Ordering::Acquire, Ordering::Relaxed).is_ok()
    }

    fn announce(&self, state: u32) {
        self.state.store(state, Ordering::Release);
        // SAFETY: the address is that of a live word.
        unsafe {
            libc::syscall(
                libc::SYS_futex,
                self.state.as_ptr(),
                libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG,
                i32::MAX,
            )
        };
    }

    fn wait_while(&self, state: u32, timeout: Duration) {
        let timeout =
            libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos().into() };
        // SAFETY: the pointers are to a live word and to a time.
        unsafe {
            libc::syscall(
                libc::SYS_futex,
                self.state.as_ptr(),
                libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG,
                state,
                &timeout,
            )
        };
    }
}
