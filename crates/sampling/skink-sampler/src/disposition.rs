//! Shares the sampler's signals with a target that handles, resets or blocks them.
//!
//! The kernel keeps the sampler's handlers. The target's own actions are stored here, reported back to it as if they
//! were installed, and called for the signals that are not the sampler's. The agent must route the target's calls of
//! `sigaction`, `sigprocmask` and `raise` through this module.

use core::ffi::c_int;
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use core::{mem, ptr};

use crate::handler::system::{self, SignalSet};
use crate::handler::{
    self, FAULT_HANDLERS, SIGNAL, Session, TARGET_HANDLER, TargetHandler, ThreadState, guard,
};
use crate::{mask, process};

const OURS: SignalSet = SignalSet::of(SIGNAL);

/// No program blocks all of these by name, so a set that contains them is taken to mean "every signal".
const BLANKET: SignalSet = SignalSet(
    SignalSet::of(libc::SIGXCPU).0 | SignalSet::of(libc::SIGSTKFLT).0 | SignalSet::of(libc::SIGWINCH).0,
);

unsafe extern "C" {
    /// glibc's other name for `sigaction`, which the agent does not interpose.
    fn __sigaction(signal: c_int, action: *const libc::sigaction, old: *mut libc::sigaction) -> c_int;
}

static GUARDS_AGAINST_FAULTS: AtomicBool = AtomicBool::new(false);

/// Whether the target has a signal stack that may be too small for a sample on top of one of its own handlers.
static HAS_TIGHT_STACK: AtomicBool = AtomicBool::new(false);
/// The signals whose handlers block the sampler's signal only because of such a stack.
static SHIELDED: AtomicU64 = AtomicU64::new(0);

/// Installs the handler, and stores the previous action as the target's.
///
/// Returns `false` if another handler has displaced the sampler's since an earlier call, which can happen where
/// `sigaction` is not interposed. That handler may forward signals to the sampler's, so forwarding them back would
/// loop.
pub(crate) fn install_unless_displaced() -> bool {
    static WAS_INSTALLED: AtomicBool = AtomicBool::new(false);
    let found = real_action(SIGNAL).sa_sigaction;
    let is_free = [libc::SIG_DFL, libc::SIG_IGN].contains(&found);
    if !WAS_INSTALLED.swap(true, Ordering::Relaxed) || is_free {
        set_target_action(&real_action(SIGNAL));
        return true;
    }
    found == handler::on_signal as *const () as usize
}

/// Installs the sampler's handlers for faults, and stores the previous actions as the target's.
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
    unsafe { __sigaction(handler.signal, &action_to_apply(handler.signal, action), ptr::null_mut()) };
}

fn set_target_action(action: &libc::sigaction) {
    TARGET_HANDLER.store(action);
    // The clocks never interrupt a system call, so `SA_RESTART` can follow the target's choice for its own signals.
    let restart = if TARGET_HANDLER.is_set() { action.sa_flags & libc::SA_RESTART } else { libc::SA_RESTART };
    // SAFETY: zeros are a valid action, and the handler has the signature that SA_SIGINFO asks for.
    unsafe {
        let mut ours: libc::sigaction = mem::zeroed();
        ours.sa_sigaction = handler::on_signal as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | restart;
        // A walk must run to its end, so the mask has every signal, including glibc's for cancelling a thread.
        SignalSet(u64::MAX).store_in(&mut ours.sa_mask);
        __sigaction(SIGNAL, &ours, ptr::null_mut());
    }
}

/// Replaces `sigaction` for the target, and returns the old action. Returns `None` if the sampler does not handle this
/// signal in this process, in which case the caller must use [`exchange_other_action`].
pub fn exchange_action(signal: c_int, new: Option<&libc::sigaction>) -> Option<libc::sigaction> {
    let faults = if GUARDS_AGAINST_FAULTS.load(Ordering::Relaxed) { &FAULT_HANDLERS[..] } else { &[] };
    let handler = faults.iter().chain([&TARGET_HANDLER]).find(|handler| handler.signal == signal)?;
    process::is_sampled().then(|| {
        let old = handler.load();
        match new {
            Some(new) if signal == SIGNAL => set_target_action(new),
            Some(new) => set_fault_action(handler, new),
            None => {}
        }
        old
    })
}

/// Makes each handler that runs on a signal stack block the sampler's signal, from now on.
pub(crate) fn shield_handlers() {
    if !HAS_TIGHT_STACK.swap(true, Ordering::Relaxed) {
        let actions = (1..=64).map(|signal| (signal, real_action(signal)));
        for (signal, action) in actions.filter(|(_, action)| needs_shield(action)) {
            // SAFETY: it is the target's own action, with a larger mask.
            unsafe { __sigaction(signal, &action_to_apply(signal, &action), ptr::null_mut()) };
        }
    }
}

/// A handler with `SA_NODEFER` is left alone. It may `longjmp` out without restoring its mask, which would end the
/// thread's sampling.
fn needs_shield(action: &libc::sigaction) -> bool {
    HAS_TIGHT_STACK.load(Ordering::Relaxed)
        && action.sa_flags & (libc::SA_ONSTACK | libc::SA_NODEFER) == libc::SA_ONSTACK
        && !SignalSet::from_libc(&action.sa_mask).contains(OURS)
}

fn action_to_apply(signal: c_int, action: &libc::sigaction) -> libc::sigaction {
    let mut action = *action;
    if needs_shield(&action) {
        SignalSet(SignalSet::from_libc(&action.sa_mask).0 | OURS.0).store_in(&mut action.sa_mask);
        SHIELDED.fetch_or(SignalSet::of(signal).0, Ordering::Relaxed);
    } else {
        SHIELDED.fetch_and(!SignalSet::of(signal).0, Ordering::Relaxed);
    }
    action
}

/// Replaces `sigaction` for the signals that [`exchange_action`] does not handle. `real` makes the call, and returns
/// the old action or `None` if it fails.
pub fn exchange_other_action(
    signal: c_int,
    new: Option<&libc::sigaction>,
    real: impl FnOnce(Option<&libc::sigaction>) -> Option<libc::sigaction>,
) -> Option<libc::sigaction> {
    if !HAS_TIGHT_STACK.load(Ordering::Relaxed) || !(1..=64).contains(&signal) || !process::is_sampled() {
        return real(new);
    }
    let was_shielded = SignalSet(SHIELDED.load(Ordering::Relaxed)).contains(SignalSet::of(signal));
    let mut old = real(new.map(|new| action_to_apply(signal, new)).as_ref())?;
    if was_shielded {
        SignalSet(SignalSet::from_libc(&old.sa_mask).0 & !OURS.0).store_in(&mut old.sa_mask);
    }
    Some(old)
}

/// Replaces `raise` for the target. Returns `false` if the caller must make the real call.
pub fn raise(signal: c_int) -> bool {
    let is_shared = signal == SIGNAL && TARGET_HANDLER.is_set() && process::is_sampled();
    let thread = Session::latest().filter(|_| is_shared).and_then(Session::current_thread);
    let raise = |thread: &ThreadState| {
        mask::without_samples(|| {
            thread.has_raised.set(true);
            system::raise(SIGNAL);
        })
    };
    thread.map(raise).is_some()
}

fn is_needless_block(set: SignalSet) -> bool {
    set.contains(BLANKET) && !TARGET_HANDLER.is_set()
}

/// Returns the set to block in place of `set`. A request to block every signal leaves the sampler's signal unblocked,
/// which the target cannot notice while it has no handler for it. A set that names the signal is obeyed.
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

/// Unblocks the sampler's signal on a thread that has started with every signal blocked.
pub(crate) fn lift_inherited_block() {
    if is_needless_block(SignalSet(0).apply(libc::SIG_BLOCK)) {
        OURS.apply(libc::SIG_UNBLOCK);
    }
}
