//! Shares the runtime's signals with a target that handles them, resets them or blocks them.

use core::ffi::c_int;
use core::sync::atomic::{AtomicBool, Ordering};
use core::{mem, ptr};

use crate::handler::system::SignalSet;
use crate::handler::{self, FAULT_HANDLERS, SIGNAL, TARGET_HANDLER, TargetHandler, guard};
use crate::process;

const OURS: SignalSet = SignalSet::of(SIGNAL);

/// Nobody blocks all of these by name, so a set that has them means "everything".
const BLANKET: SignalSet = SignalSet(
    SignalSet::of(libc::SIGXCPU).0 | SignalSet::of(libc::SIGSTKFLT).0 | SignalSet::of(libc::SIGWINCH).0,
);

unsafe extern "C" {
    /// glibc's other name for `sigaction`, which no host interposes.
    fn __sigaction(signal: c_int, action: *const libc::sigaction, old: *mut libc::sigaction) -> c_int;
}

static GUARDS_AGAINST_FAULTS: AtomicBool = AtomicBool::new(false);

/// Installs the handler, and keeps what was there as the target's.
pub(crate) fn install() {
    set_target_action(&real_action(SIGNAL));
}

/// For a process in which nothing stands between the target and `sigaction`. Returns false if a handler has
/// taken the place of ours: that one may pass signals on to it, so ours must not pass them back.
pub(crate) fn install_unless_displaced() -> bool {
    static WAS_INSTALLED: AtomicBool = AtomicBool::new(false);
    let found = real_action(SIGNAL).sa_sigaction;
    let is_free = [libc::SIG_DFL, libc::SIG_IGN].contains(&found);
    if !WAS_INSTALLED.swap(true, Ordering::Relaxed) || is_free {
        install();
        return true;
    }
    found == handler::on_signal as *const () as usize
}

/// As [`install`], for faults.
pub(crate) fn guard_against_faults() {
    if !GUARDS_AGAINST_FAULTS.swap(true, Ordering::Relaxed) {
        FAULT_HANDLERS.iter().for_each(|handler| set_fault_action(handler, &real_action(handler.signal)));
    }
}

fn real_action(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are a valid action, and the call only fills it in.
    unsafe {
        let mut action = mem::zeroed();
        __sigaction(signal, ptr::null(), &mut action);
        action
    }
}

fn set_fault_action(handler: &TargetHandler, action: &libc::sigaction) {
    handler.store(action);
    let ours = libc::sigaction {
        sa_sigaction: guard::on_fault as *const () as usize,
        sa_flags: action.sa_flags & !libc::SA_RESETHAND | libc::SA_SIGINFO,
        ..*action
    };
    // An ignored signal has to stay ignored across `exec`.
    let action = if action.sa_sigaction == libc::SIG_IGN { action } else { &ours };
    // SAFETY: the action is the target's, or has a handler with the signature that SA_SIGINFO asks for.
    unsafe { __sigaction(handler.signal, action, ptr::null_mut()) };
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

/// Stands in for `sigaction`, and returns the old action. Nothing means that the runtime does not handle
/// this signal in this process, and that the real call should be made.
pub fn exchange_action(signal: c_int, new: Option<&libc::sigaction>) -> Option<libc::sigaction> {
    let faults = if GUARDS_AGAINST_FAULTS.load(Ordering::Relaxed) { &FAULT_HANDLERS[..] } else { &[] };
    let handler = faults.iter().chain([&TARGET_HANDLER]).find(|handler| handler.signal == signal)?;
    process::is_sampled().then(|| {
        let old = handler.load();
        new.inspect(
            |new| if signal == SIGNAL { set_target_action(new) } else { set_fault_action(handler, new) },
        );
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
