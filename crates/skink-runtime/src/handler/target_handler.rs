//! What the target believes is installed for the sampler's signal.

use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicI32, AtomicU64, AtomicUsize, Ordering};

use libc::{siginfo_t, ucontext_t};

use super::SIGNAL;
use super::system::SignalSet;

pub static TARGET_HANDLER: TargetHandler = TargetHandler {
    function: AtomicUsize::new(libc::SIG_DFL),
    flags: AtomicI32::new(0),
    mask: AtomicU64::new(0),
};

pub struct TargetHandler {
    function: AtomicUsize,
    flags: AtomicI32,
    mask: AtomicU64,
}

impl TargetHandler {
    pub fn is_set(&self) -> bool {
        is_function(self.function.load(Ordering::Acquire))
    }

    pub fn store(&self, action: &libc::sigaction) {
        self.flags.store(action.sa_flags, Ordering::Relaxed);
        self.mask.store(SignalSet::from_libc(&action.sa_mask).0, Ordering::Relaxed);
        self.function.store(action.sa_sigaction, Ordering::Release);
    }

    pub fn load(&self) -> libc::sigaction {
        // SAFETY: zeros are a valid action.
        let mut action: libc::sigaction = unsafe { core::mem::zeroed() };
        action.sa_sigaction = self.function.load(Ordering::Acquire);
        action.sa_flags = self.flags.load(Ordering::Relaxed);
        SignalSet(self.mask.load(Ordering::Relaxed)).store_in(&mut action.sa_mask);
        action
    }

    /// Delivers a signal that is not ours, as the kernel would have.
    pub(super) fn call(&self, info: &mut siginfo_t, context: &mut ucontext_t) {
        let action = self.load();
        if !is_function(action.sa_sigaction) {
            return;
        }
        if action.sa_flags & libc::SA_RESETHAND != 0 {
            self.function.store(libc::SIG_DFL, Ordering::Release);
        }
        let own = if action.sa_flags & libc::SA_NODEFER == 0 { SignalSet::of(SIGNAL).0 } else { 0 };
        let blocked = SignalSet::from_libc(&context.uc_sigmask).0 | SignalSet::from_libc(&action.sa_mask).0;
        SignalSet(blocked | own).apply(libc::SIG_SETMASK);
        // SAFETY: the target installed this function as a handler. The kernel, too, passes all three
        // arguments to a handler that takes only the first.
        let function: extern "C" fn(c_int, *mut siginfo_t, *mut c_void) =
            unsafe { core::mem::transmute(action.sa_sigaction) };
        function(SIGNAL, info, core::ptr::from_mut(context).cast());
    }
}

fn is_function(handler: libc::sighandler_t) -> bool {
    handler != libc::SIG_DFL && handler != libc::SIG_IGN
}
