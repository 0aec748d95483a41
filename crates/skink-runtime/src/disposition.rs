//! Shares the sampler's signal with a target that handles it, resets it or blocks it.

use core::ffi::c_int;
use core::{mem, ptr};

use crate::handler::system::SignalSet;
use crate::handler::{self, TARGET_HANDLER};
use crate::process;

pub const SIGNAL: c_int = handler::SIGNAL;

const OURS: SignalSet = SignalSet::of(SIGNAL);

/// Nobody blocks all of these by name, so a set that has them means "everything".
const BLANKET: SignalSet = SignalSet(
    SignalSet::of(libc::SIGXCPU).0 | SignalSet::of(libc::SIGSTKFLT).0 | SignalSet::of(libc::SIGWINCH).0,
);

unsafe extern "C" {
    /// glibc's other name for `sigaction`, which no host interposes.
    fn __sigaction(signal: c_int, action: *const libc::sigaction, old: *mut libc::sigaction) -> c_int;
}

/// Installs the handler, and keeps what was there as the target's.
pub(crate) fn install() {
    // SAFETY: zeros are a valid action, and the call only fills it in.
    let previous = unsafe {
        let mut previous = mem::zeroed();
        __sigaction(SIGNAL, ptr::null(), &mut previous);
        previous
    };
    set_target_action(&previous);
}

fn set_target_action(action: &libc::sigaction) {
    TARGET_HANDLER.store(action);
    // The clocks never interrupt a system call, so the target may choose what its own signals do.
    let restart = if TARGET_HANDLER.is_set() { action.sa_flags & libc::SA_RESTART } else { libc::SA_RESTART };
    // SAFETY: zeros are a valid action, and the handler has the signature that SA_SIGINFO asks for.
    unsafe {
        let mut ours: libc::sigaction = mem::zeroed();
        ours.sa_sigaction = handler::on_signal as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | restart;
        // Every signal, glibc's own for cancelling a thread among them: a walk must not be abandoned.
        SignalSet(u64::MAX).store_in(&mut ours.sa_mask);
        __sigaction(SIGNAL, &ours, ptr::null_mut());
    }
}

/// Stands in for `sigaction` on the sampler's signal, and returns the old action. Nothing means that
/// this process is not being sampled, and that the real call should be made.
pub fn exchange_action(new: Option<&libc::sigaction>) -> Option<libc::sigaction> {
    process::is_sampled().then(|| {
        let old = TARGET_HANDLER.load();
        new.inspect(|new| set_target_action(new));
        old
    })
}

fn is_needless_block(set: SignalSet) -> bool {
    set.contains(BLANKET) && !TARGET_HANDLER.is_set()
}

/// The set to block in place of `set`. "Block everything" leaves the sampler's signal out, which the
/// target cannot tell while it has no handler for it. A set that names the signal is obeyed.
pub fn mask_to_apply(mut set: libc::sigset_t) -> libc::sigset_t {
    let signals = SignalSet::from_libc(&set);
    if is_needless_block(signals) {
        SignalSet(signals.0 & !OURS.0).store_in(&mut set);
    }
    set
}

/// Undoes [`mask_to_apply`] in a mask that is read back.
pub fn mask_to_report(set: &mut libc::sigset_t) {
    let signals = SignalSet::from_libc(set);
    if is_needless_block(signals) {
        SignalSet(signals.0 | OURS.0).store_in(set);
    }
}

/// For a thread that starts with everything blocked.
pub(crate) fn lift_inherited_block() {
    if is_needless_block(SignalSet(0).apply(libc::SIG_BLOCK)) {
        OURS.apply(libc::SIG_UNBLOCK);
    }
}
