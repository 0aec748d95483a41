//! Which signal the clocks send. It is the usual one until the target turns out to use that itself.

use core::ffi::c_int;
use core::sync::atomic::{AtomicBool, Ordering};

use skink_wire::{SPARE_SIGNAL, USUAL_SIGNAL};

use super::system::SignalSet;
use super::target_handler::TargetHandler;

const _: () = assert!(USUAL_SIGNAL == libc::SIGURG && SPARE_SIGNAL == libc::SIGWINCH);

pub const EITHER: SignalSet = SignalSet(SignalSet::of(USUAL_SIGNAL).0 | SignalSet::of(SPARE_SIGNAL).0);

/// No program blocks all of these by name, so a set that contains them is taken to mean "every signal".
pub const BLANKET: SignalSet = SignalSet(
    SignalSet::of(libc::SIGXCPU).0 | SignalSet::of(libc::SIGSTKFLT).0 | SignalSet::of(libc::SIGPWR).0,
);

/// This is only set once the sampler's handler for the spare signal is installed.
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

/// In a mask that blocks every signal but the one that the sampler has stopped using, makes the current one the exception.
pub fn move_exception(mask: SignalSet) -> SignalSet {
    let ours = SignalSet::of(current());
    let former = SignalSet(EITHER.0 & !ours.0);
    if !mask.contains(BLANKET) || mask.contains(former) {
        return mask;
    }
    SignalSet((mask.0 | former.0) & !if is_needless_block(mask) { ours.0 } else { 0 })
}
