//! The actions that the target believes are installed for the signals that the sampler handles.

use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicI32, AtomicU64, AtomicUsize, Ordering};

use libc::{siginfo_t, ucontext_t};

use super::system::SignalSet;

/// These are in use once the sampler guards an engine.
pub static FAULT_HANDLERS: [TargetHandler; 3] =
    [TargetHandler::new(libc::SIGSEGV), TargetHandler::new(libc::SIGBUS), TargetHandler::new(libc::SIGILL)];

/// A handler's type. The kernel also passes all three arguments to a handler that takes only the first.
type Function = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

pub struct TargetHandler {
    pub signal: c_int,
    function: AtomicUsize,
    flags: AtomicI32,
    mask: AtomicU64,
}

impl TargetHandler {
    pub const fn new(signal: c_int) -> Self {
        let function = AtomicUsize::new(libc::SIG_DFL);
        TargetHandler { signal, function, flags: AtomicI32::new(0), mask: AtomicU64::new(0) }
    }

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

    /// Returns the target's handler for one delivery, and applies `SA_RESETHAND`. Returns `None` if it has no handler.
    pub(super) fn take_function(&self) -> Option<Function> {
        let function =
            Some(self.function.load(Ordering::Acquire)).filter(|&function| is_function(function))?;
        if self.flags.load(Ordering::Relaxed) & libc::SA_RESETHAND != 0 {
            self.function.store(libc::SIG_DFL, Ordering::Release);
        }
        // SAFETY: the target installed this function as a handler.
        Some(unsafe { core::mem::transmute::<usize, Function>(function) })
    }

    /// Delivers one of the target's own signals, with the mask that the kernel would have set.
    pub(super) fn call(&self, info: &mut siginfo_t, context: &mut ucontext_t) {
        let action = self.load();
        let Some(function) = self.take_function() else { return };
        let own = if action.sa_flags & libc::SA_NODEFER == 0 { SignalSet::of(self.signal).0 } else { 0 };
        let blocked = SignalSet::from_libc(&context.uc_sigmask).0 | SignalSet::from_libc(&action.sa_mask).0;
        SignalSet(blocked | own).apply(libc::SIG_SETMASK);
        function(self.signal, info, core::ptr::from_mut(context).cast());
    }
}

fn is_function(handler: libc::sighandler_t) -> bool {
    handler != libc::SIG_DFL && handler != libc::SIG_IGN
}
