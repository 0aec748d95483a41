//! Blocks signals on the calling thread while it changes state that the handler reads.

use crate::handler::signal;
use crate::handler::system::SignalSet;

/// Runs `work` with the sampler's signal blocked, for changes that the handler must not see half made.
pub fn without_samples<T>(work: impl FnOnce() -> T) -> T {
    let mask = signal::EITHER.apply(libc::SIG_BLOCK);
    let result = work();
    mask.apply(libc::SIG_SETMASK);
    result
}

/// Runs `work` with every signal but faults blocked. The target's handlers must not find the thread on another stack.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let mask = SignalSet(!crate::handler::guard::fault_signals().0).apply(libc::SIG_SETMASK);
    let result = work();
    mask.apply(libc::SIG_SETMASK);
    result
}
