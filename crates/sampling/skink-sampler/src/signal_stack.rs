//! Makes sure that a thread has a signal stack with room for a sample.

use core::cell::Cell;
use core::ffi::c_void;

use libc::stack_t;

use crate::handler::system::{self, NO_SIGNAL_STACK};
use crate::{disposition, mask};

/// A smaller stack may not hold the kernel's signal frame and the sampler's handler.
const LEAST_BYTES: usize = 8 << 10;
/// A smaller stack may not hold those on top of one of the target's handlers.
const ROOMY_BYTES: usize = 32 << 10;

fn current() -> stack_t {
    // SAFETY: this installs no new stack.
    unsafe { system::exchange_signal_stack(None) }.unwrap_or(NO_SIGNAL_STACK)
}

/// Makes the memory the calling thread's signal stack, unless it has one.
///
/// # Safety
/// The memory must be used for nothing else until [`withdraw`] returns true.
pub unsafe fn offer(start: *mut c_void, bytes: usize) {
    if current().ss_flags & libc::SS_DISABLE != 0 {
        // SAFETY: the caller vouches for the memory.
        unsafe {
            system::exchange_signal_stack(Some(&stack_t { ss_sp: start, ss_flags: 0, ss_size: bytes }))
        };
    }
}

/// Like [`offer`], but first makes the lowest whole page of the memory a guard. The result is withdrawn by the same
/// `start`.
///
/// # Safety
/// As for [`offer`]. The memory must also be part of a mapping of the caller's, and be several pages long.
pub unsafe fn offer_with_guard(start: *mut c_void, bytes: usize) {
    let page_bytes = crate::handler::clock::page_bytes();
    // SAFETY: the caller vouches for the memory.
    unsafe {
        libc::mprotect(
            start.map_addr(|address| address.next_multiple_of(page_bytes)),
            page_bytes,
            libc::PROT_NONE,
        );
        offer(start, bytes);
    }
}

/// Takes back a stack that was offered. Returns `false` if the thread is running on it.
pub fn withdraw(start: *mut c_void) -> bool {
    current().ss_sp != start || system::disable_signal_stack()
}

/// The signal stack that the sampler gives a registered thread.
pub(crate) struct SignalStack {
    stack: stack_t,
    /// The target's stack, if that is too small and this one is installed in its place.
    replaced: Cell<Option<stack_t>>,
}

impl SignalStack {
    /// # Safety
    /// As for [`offer`].
    pub unsafe fn new(start: *mut c_void, bytes: usize) -> Self {
        // SAFETY: the caller vouches for the memory.
        unsafe { offer(start, bytes) };
        let own = SignalStack {
            stack: stack_t { ss_sp: start, ss_flags: 0, ss_size: bytes },
            replaced: Cell::new(None),
        };
        own.on_changed();
        own
    }

    pub fn withdraw(&self) -> bool {
        withdraw(self.stack.ss_sp)
    }

    /// Runs the target's call of `sigaltstack`, and hides this stack from the result if it replaces the target's.
    pub fn exchange(&self, sets_stack: bool, real: impl FnOnce() -> Option<stack_t>) -> Option<stack_t> {
        mask::without_samples(|| {
            let old = real()?;
            let old = self.replaced.get().map_or(old, |theirs| stack_t { ss_flags: old.ss_flags, ..theirs });
            if sets_stack {
                skink_os::keeping_errno(|| self.on_changed());
            }
            Some(old)
        })
    }

    fn on_changed(&self) {
        let theirs = Some(current()).filter(|stack| stack.ss_flags & libc::SS_DISABLE == 0);
        self.replaced.set(theirs.filter(|stack| stack.ss_size < LEAST_BYTES));
        match theirs.map(|stack| stack.ss_size) {
            // SAFETY: the memory is this thread's signal stack and nothing else.
            Some(..LEAST_BYTES) => _ = unsafe { system::exchange_signal_stack(Some(&self.stack)) },
            Some(LEAST_BYTES..ROOMY_BYTES) => disposition::shield_handlers(),
            _ => {}
        }
    }
}
