//! Hides Skink's failed calls from the program that it runs in.

/// Runs `work`, then restores the calling thread's `errno`. Async-signal-safe.
#[inline]
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the location belongs to this thread, and is valid until the thread ends.
    let (location, saved) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    let result = work();
    // SAFETY: as above.
    unsafe { *location = saved };
    result
}
