//! Shares the sampler's signals with a target that handles, resets or blocks them.
//!
//! The kernel keeps the sampler's handlers. The target's own actions are stored here, reported back to it as if they
//! were installed, and called for the signals that are not the sampler's. The agent must route the target's calls of
//! `sigaction`, `sigprocmask` and `raise` through this module.
//!
//! A sample's signal could swallow one that the target sends to a thread. So as soon as the target handles the usual
//! signal, or blocks it by name, the sampler moves to the spare one. It does not, or moves back, if the target blocks the
//! spare signal by name, since a sample would then reach its `sigwait` or `signalfd`.

use core::ffi::c_int;
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use core::{mem, ptr};

use skink_wire::record::{Incident, Notice};
use skink_wire::{SPARE_SIGNAL, USUAL_SIGNAL};

use crate::handler::signal::{self, BLANKET, EITHER, USES_SPARE, is_needless_block, target_handler};
use crate::handler::system::{self, SignalSet};
use crate::handler::{self, FAULT_HANDLERS, Session, TargetHandler, ThreadState, guard};
use crate::{mask, process};

unsafe extern "C" {
    /// glibc's other name for `sigaction`, which the agent does not interpose.
    fn __sigaction(signal: c_int, action: *const libc::sigaction, old: *mut libc::sigaction) -> c_int;
}

static WAS_INSTALLED: AtomicBool = AtomicBool::new(false);
/// Whether the sampler's handler is installed for the spare signal.
static HANDLES_SPARE: AtomicBool = AtomicBool::new(false);
/// Whether the target has ever blocked the spare signal by name.
static BLOCKS_SPARE: AtomicBool = AtomicBool::new(false);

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
    let found = real_action(signal::current());
    let is_free = [libc::SIG_DFL, libc::SIG_IGN].contains(&found.sa_sigaction);
    if WAS_INSTALLED.swap(true, Ordering::Relaxed) && !is_free {
        return found.sa_sigaction == handler::on_signal as *const () as usize;
    }
    set_target_action(signal::current(), &found);
    if !is_free {
        move_to_spare_signal();
    }
    true
}

/// Returns whether the target has installed a handler in place of the sampler's, where `sigaction` is not interposed.
pub fn is_displaced() -> bool {
    real_action(signal::current()).sa_sigaction != handler::on_signal as *const () as usize
}

/// Leaves the usual signal to the handler that has displaced the sampler's. Returns `false` if no signal is left to sample with.
pub fn give_way() -> bool {
    move_to_spare_signal();
    !is_displaced()
}

/// Gives the target its own actions back, once a session has ended. A handler that the target has displaced meanwhile may
/// still be called by its successor, and so stays ready.
pub fn uninstall() {
    let restore = |handler: &TargetHandler, ours: *const ()| {
        let is_ours = real_action(handler.signal).sa_sigaction == ours as usize;
        // SAFETY: it is the action that the target had installed.
        is_ours && unsafe { __sigaction(handler.signal, &handler.load(), ptr::null_mut()) } == 0
    };
    let [usual, spare] = [USUAL_SIGNAL, SPARE_SIGNAL]
        .map(|signal| restore(target_handler(signal), handler::on_signal as *const ()));
    if usual && (spare || !HANDLES_SPARE.load(Ordering::Relaxed)) {
        [&WAS_INSTALLED, &HANDLES_SPARE, &USES_SPARE]
            .iter()
            .for_each(|flag| flag.store(false, Ordering::Release));
    }
    if GUARDS_AGAINST_FAULTS.load(Ordering::Relaxed) && guard::forbid() {
        FAULT_HANDLERS.iter().for_each(|handler| _ = restore(handler, guard::on_fault as *const ()));
        GUARDS_AGAINST_FAULTS.store(false, Ordering::Relaxed);
    }
}

pub(crate) fn signal_name() -> &'static str {
    if signal::current() == USUAL_SIGNAL { "SIGURG" } else { "SIGWINCH" }
}

/// Moves to the spare signal, unless the target blocks that.
fn move_to_spare_signal() {
    let mask = SignalSet(0).apply(libc::SIG_BLOCK);
    if mask.contains(SignalSet::of(SPARE_SIGNAL)) && !mask.contains(BLANKET) {
        BLOCKS_SPARE.store(true, Ordering::Relaxed);
    }
    let may_move = !BLOCKS_SPARE.load(Ordering::Relaxed);
    if may_move && !HANDLES_SPARE.swap(true, Ordering::Relaxed) {
        set_target_action(SPARE_SIGNAL, &real_action(SPARE_SIGNAL));
    }
    choose_signal(may_move);
}

/// The calling thread's clocks change now, and each other thread's at its next sample.
fn choose_signal(uses_spare: bool) {
    let Some(session) = Session::latest() else { return };
    skink_os::keeping_errno(|| {
        let mut mask = EITHER.apply(libc::SIG_BLOCK);
        if USES_SPARE.swap(uses_spare, Ordering::AcqRel) != uses_spare {
            announce_signal(session);
            mask = signal::move_exception(mask);
        }
        if let Some(thread) = session.current_thread() {
            thread.follow_signal(session);
        }
        mask.apply(libc::SIG_SETMASK);
    });
}

/// Tells the recorder which signal to ask for stacks with, unless that has always been the usual one.
pub(crate) fn announce_signal(session: &Session) {
    if HANDLES_SPARE.load(Ordering::Relaxed) {
        let incident = if signal::current() == SPARE_SIGNAL {
            Incident::UsesSpareSignal
        } else {
            Incident::UsesUsualSignal
        };
        session.send_at(system::now_ns(), &Notice { incident: incident as u32 }, &[]);
    }
}

/// Installs the sampler's handlers for faults, and stores the previous actions as the target's.
pub(crate) fn guard_against_faults() {
    if !GUARDS_AGAINST_FAULTS.swap(true, Ordering::Relaxed) {
        FAULT_HANDLERS.iter().for_each(|handler| set_fault_action(handler, &real_action(handler.signal)));
    }
    guard::allow();
}

fn ours() -> SignalSet {
    SignalSet::of(signal::current())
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

fn set_target_action(signal: c_int, action: &libc::sigaction) {
    let handler = target_handler(signal);
    handler.store(action);
    // The clocks never interrupt a system call, so `SA_RESTART` can follow the target's choice for its own signals.
    let restart = if handler.is_set() { action.sa_flags & libc::SA_RESTART } else { libc::SA_RESTART };
    // SAFETY: zeros are a valid action, and the handler has the signature that SA_SIGINFO asks for.
    unsafe {
        let mut ours: libc::sigaction = mem::zeroed();
        ours.sa_sigaction = handler::on_signal as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | restart;
        // A walk must run to its end, so the mask has every signal, including glibc's for cancelling a thread.
        SignalSet(u64::MAX).store_in(&mut ours.sa_mask);
        __sigaction(signal, &ours, ptr::null_mut());
    }
}

/// Replaces `sigaction` for the target, and returns the old action. Returns `None` if the sampler does not handle this
/// signal in this process, in which case the caller must use [`exchange_other_action`].
pub fn exchange_action(signal: c_int, new: Option<&libc::sigaction>) -> Option<libc::sigaction> {
    let other = if HANDLES_SPARE.load(Ordering::Relaxed) { SPARE_SIGNAL } else { USUAL_SIGNAL };
    let faults = if GUARDS_AGAINST_FAULTS.load(Ordering::Relaxed) { &FAULT_HANDLERS[..] } else { &[] };
    let handler = faults
        .iter()
        .chain([USUAL_SIGNAL, other].map(target_handler))
        .find(|handler| handler.signal == signal)?;
    process::is_sampled().then(|| {
        let old = handler.load();
        match new {
            Some(new) if EITHER.contains(SignalSet::of(signal)) => {
                set_target_action(signal, new);
                if signal == USUAL_SIGNAL && handler.is_set() {
                    move_to_spare_signal();
                }
            }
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
        && !SignalSet::from_libc(&action.sa_mask).contains(ours())
}

fn action_to_apply(signal: c_int, action: &libc::sigaction) -> libc::sigaction {
    let mut action = *action;
    if needs_shield(&action) {
        SignalSet(SignalSet::from_libc(&action.sa_mask).0 | ours().0).store_in(&mut action.sa_mask);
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
        SignalSet(SignalSet::from_libc(&old.sa_mask).0 & !ours().0).store_in(&mut old.sa_mask);
    }
    Some(old)
}

/// Replaces `raise` for the target. Returns `false` if the caller must make the real call.
pub fn raise(signal: c_int) -> bool {
    let is_shared = signal == signal::current() && target_handler(signal).is_set() && process::is_sampled();
    let thread = Session::latest().filter(|_| is_shared).and_then(Session::current_thread);
    let raise = |thread: &ThreadState| {
        mask::without_samples(|| {
            thread.has_raised.set(true);
            system::raise(signal);
        })
    };
    thread.map(raise).is_some()
}

/// Returns the set to block in place of `set`. A request to block every signal leaves the sampler's signal unblocked,
/// which the target cannot notice while it has no handler for it. A set that names the signal is obeyed.
pub fn mask_to_apply(mut set: libc::sigset_t) -> libc::sigset_t {
    let signals = SignalSet::from_libc(&set);
    if signals.0 & EITHER.0 != 0 && !signals.contains(BLANKET) && process::is_sampled() {
        if signals.contains(SignalSet::of(SPARE_SIGNAL)) {
            BLOCKS_SPARE.store(true, Ordering::Relaxed);
            choose_signal(false);
        } else {
            move_to_spare_signal();
        }
    }
    if is_needless_block(signals) {
        SignalSet(signals.0 & !ours().0).store_in(&mut set);
    }
    set
}

/// Undoes [`mask_to_apply`] in a mask that is read back.
pub fn mask_to_report(set: &mut libc::sigset_t) {
    let signals = SignalSet::from_libc(set);
    if is_needless_block(signals) {
        SignalSet(signals.0 | ours().0).store_in(set);
    }
}

/// Unblocks the sampler's signal on a thread that has started with every signal blocked.
pub(crate) fn lift_inherited_block() {
    if is_needless_block(SignalSet(0).apply(libc::SIG_BLOCK)) {
        ours().apply(libc::SIG_UNBLOCK);
    }
}
