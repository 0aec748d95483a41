//! Which signal the clocks send. It is the usual one until the target turns out to use that itself.

use core::ffi::c_int;
use core::sync::atomic::{AtomicBool, Ordering};

use libc::{siginfo_t, ucontext_t};
use skink_wire::{SPARE_SIGNAL, USUAL_SIGNAL};

use super::system::{self, SignalSet};
use super::target_handler::TargetHandler;

const _: () = assert!(USUAL_SIGNAL == libc::SIGURG && SPARE_SIGNAL == libc::SIGWINCH);

pub const EITHER: SignalSet = SignalSet(SignalSet::of(USUAL_SIGNAL).0 | SignalSet::of(SPARE_SIGNAL).0);

/// No program blocks all of these by name, so a set that contains them is taken to mean "every signal".
pub const BLANKET: SignalSet = SignalSet(
    SignalSet::of(libc::SIGXCPU).0 | SignalSet::of(libc::SIGSTKFLT).0 | SignalSet::of(libc::SIGPWR).0,
);

/// This is set once the sampler's handler for the spare signal is installed, and never cleared.
pub static USES_SPARE: AtomicBool = AtomicBool::new(false);

static TARGET_HANDLERS: [TargetHandler; 2] =
    [TargetHandler::new(USUAL_SIGNAL), TargetHandler::new(SPARE_SIGNAL)];

pub fn current() -> c_int {
    if USES_SPARE.load(Ordering::Acquire) { SPARE_SIGNAL } else { USUAL_SIGNAL }
}

/// Returns the target's action for one of the two signals.
pub fn target_handler(signal: c_int) -> &'static TargetHandler {
    let [usual, spare] = &TARGET_HANDLERS;
    if signal == SPARE_SIGNAL { spare } else { usual }
}

/// Whether a request to block `set` may leave the current signal unblocked.
pub fn is_needless_block(set: SignalSet) -> bool {
    set.contains(BLANKET) && !target_handler(current()).is_set()
}

/// Moves the exception to a mask that blocks every signal from the usual signal to the spare one.
pub fn move_exception(mask: SignalSet) -> SignalSet {
    if !mask.contains(BLANKET) || mask.contains(SignalSet::of(USUAL_SIGNAL)) {
        return mask;
    }
    let unblocked = if is_needless_block(mask) { SignalSet::of(SPARE_SIGNAL).0 } else { 0 };
    SignalSet((mask.0 | SignalSet::of(USUAL_SIGNAL).0) & !unblocked)
}

/// Passes on one of the target's own signals.
///
/// If the thread believes that it blocks the signal, that is blocked after all and sent again. It then stays pending
/// for `sigwait` or a `signalfd`, and the thread is not sampled until it next sets its mask.
pub fn deliver_to_target(info: &mut siginfo_t, context: &mut ucontext_t) {
    let (handler, mask) = (target_handler(info.si_signo), SignalSet::from_libc(&context.uc_sigmask));
    if handler.is_set() {
        handler.call(info, context);
    } else if mask.contains(BLANKET) {
        SignalSet(mask.0 | SignalSet::of(info.si_signo).0).store_in(&mut context.uc_sigmask);
        skink_os::keeping_errno(|| system::send_again(info));
    }
}
