//! Lets the library do its work on one of the program's own threads without disturbing that thread.

use core::ffi::c_int;
use std::panic::{self, AssertUnwindSafe};

use crate::handler::system::{self, SignalSet};
use crate::handler::{on_stack, signal};
use crate::mask::without_samples;

/// Runs `work` with all signals blocked. A thread that it starts inherits that mask, and so gets none of the program's
/// signals.
pub fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the sets are filled before they are read. glibc's wrapper leaves out the signals that it needs.
    let mask = unsafe {
        let (mut all, mut mask) = (core::mem::zeroed(), core::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut mask);
        SignalSet::from_libc(&mask)
    };
    let result = work();
    mask.apply(libc::SIG_SETMASK);
    result
}

pub fn unblock_samples() {
    SignalSet::of(signal::current()).apply(libc::SIG_UNBLOCK);
}

/// Runs `work` with thread cancellation disabled. System calls are cancellation points, and `pthread_cancel` cannot
/// unwind Rust's frames.
pub fn uncancelled<T>(work: impl FnOnce() -> T) -> T {
    const DISABLE: c_int = 1;
    unsafe extern "C" {
        safe fn pthread_setcancelstate(state: c_int, old: &mut c_int) -> c_int;
    }
    let mut state = 0;
    pthread_setcancelstate(DISABLE, &mut state);
    let result = work();
    pthread_setcancelstate(state, &mut 0);
    result
}

/// Runs `work` on a large temporary stack. A new thread would not do: it cannot start while the caller holds the
/// loader's lock, as in a library's constructor or destructor.
///
/// The work is not sampled, since no walk would find its way back to the thread's stack.
pub fn on_large_stack<T>(work: impl FnOnce() -> T) -> T {
    const BYTES: usize = 16 << 20;
    let Some(stack) = system::map_private(BYTES) else { return work() };
    let mut result = None;
    let run = || result = Some(panic::catch_unwind(AssertUnwindSafe(work)));
    // SAFETY: the stack is a new mapping, which is freed once it has been left. No panic leaves the closure.
    without_samples(|| unsafe {
        libc::mprotect(stack.as_ptr(), crate::handler::clock::page_bytes(), libc::PROT_NONE);
        on_stack(stack.as_ptr().cast::<u8>().add(BYTES), run);
        libc::munmap(stack.as_ptr(), BYTES);
    });
    result.expect("the work has run").unwrap_or_else(|cause| panic::resume_unwind(cause))
}
