//! Recovers from faults and deadlocks in work that the sampler cannot vouch for.
//!
//! An adapter runs an engine's own code, or reads its heap, at an instruction that the engine did not choose. If that
//! faults or hangs, the fault handler jumps back to where the work began, and the target never notices. Guarded work
//! must therefore not rely on its destructors.

use core::cell::Cell;
use core::ffi::{c_int, c_void};
use core::ptr;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use libc::{siginfo_t, ucontext_t};

use super::clock::Timer;
use super::system::{self, SignalSet};
use super::target_handler::FAULT_HANDLERS;
use super::{Session, ThreadState, is_our_timer};
use crate::arch;

/// This is far longer than any other thread holds a lock that a walk needs.
const TIMEOUT_NS: i64 = 20_000_000;

/// How many pieces of guarded work are under way.
static UNDER_WAY: AtomicUsize = AtomicUsize::new(0);
/// Set while the handlers for faults have been taken away again.
static IS_FORBIDDEN: AtomicBool = AtomicBool::new(false);

/// Lets no more guarded work begin, and waits for the rest. Returns `false` if some has not ended after a second.
pub(crate) fn forbid() -> bool {
    IS_FORBIDDEN.store(true, Ordering::SeqCst);
    (0..1000).any(|_| {
        let is_idle = UNDER_WAY.load(Ordering::SeqCst) == 0;
        if !is_idle {
            std::thread::sleep(core::time::Duration::from_millis(1));
        }
        is_idle
    })
}

pub(crate) fn allow() {
    IS_FORBIDDEN.store(false, Ordering::SeqCst);
}

/// Runs `work`. Returns `false` if it was abandoned, or never began because the thread is not sampled.
///
/// # Safety
/// The work may be abandoned at any read of foreign memory, and no destructor runs then. So at each such read it must
/// hold no lock, and what it borrows must be valid. After [`expect_lock`] it may also be abandoned in any system call,
/// so work that calls that must not allocate.
pub unsafe fn guarded(work: impl FnOnce()) -> bool {
    let Some(thread) = current_thread() else { return false };
    let (outer_landing, outer_watchdog) = (thread.landing.get(), thread.watchdog.take());
    let mut work = Some(work);
    UNDER_WAY.fetch_add(1, Ordering::SeqCst);
    let finished = !IS_FORBIDDEN.load(Ordering::SeqCst)
        // SAFETY: the landing is the thread's own, and the entry function gets the option that it expects.
        && unsafe { arch::call_abandonable((&raw mut work).cast(), entry_for(&work), thread.landing.as_ptr()) };
    UNDER_WAY.fetch_sub(1, Ordering::SeqCst);
    thread.landing.set(outer_landing);
    thread.watchdog.set(outer_watchdog);
    finished
}

/// Runs `work` with every callee-saved register stored on the stack, above the address that it is given.
pub fn with_saved_registers(work: impl FnOnce(u64)) {
    let stack_pointer = Cell::new(0);
    let mut work = Some(|| work(stack_pointer.get()));
    // SAFETY: the cell is writable, and nothing abandons the call, because this landing is not the thread's.
    unsafe { arch::call_abandonable((&raw mut work).cast(), entry_for(&work), stack_pointer.as_ptr()) };
}

/// Returns a C function that takes a pointer to an option of this type, and runs the work in it.
pub(super) fn entry_for<F: FnOnce()>(_: &Option<F>) -> extern "C" fn(*mut c_void) {
    extern "C" fn enter<F: FnOnce()>(work: *mut c_void) {
        // SAFETY: the pointer is to the caller's option, which outlives this call.
        if let Some(work) = unsafe { (*work.cast::<Option<F>>()).take() } {
            work();
        }
    }
    enter::<F>
}

/// Starts a watchdog timer. Guarded work calls this before it takes a lock that the interrupted code may hold.
pub fn expect_lock() {
    if let Some(thread) = current_thread() {
        let start = || Timer::start(libc::CLOCK_MONOTONIC, thread.tid.get(), libc::SIGBUS, TIMEOUT_NS);
        thread.watchdog.set(thread.watchdog.take().or_else(start));
    }
}

/// Lets faults reach [`on_fault`] inside the sampler's handler. The handler must have left the signal stack, since the
/// kernel would reuse that from its top. The kernel undoes both changes when the handler returns.
pub(super) fn admit_faults() {
    system::disable_signal_stack();
    fault_signals().apply(libc::SIG_UNBLOCK);
}

pub(crate) fn fault_signals() -> SignalSet {
    SignalSet(FAULT_HANDLERS.iter().fold(0, |set, handler| set | SignalSet::of(handler.signal).0))
}

fn current_thread() -> Option<&'static ThreadState> {
    Session::latest()?.current_thread()
}

/// The handler for faults. It is installed with the mask and flags of the target's own handler, and passes that every
/// fault outside guarded work.
pub(crate) extern "C" fn on_fault(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    arch::allow_unaligned_access();
    // SAFETY: the kernel passes both, valid until this returns and for this handler alone.
    let (info, context) = unsafe { (&mut *info, &mut *context.cast::<ucontext_t>()) };
    let (is_fault, is_watchdog) = (info.si_code > 0, is_our_timer(info));
    // Only work that is blocked in a system call is abandoned. Work that is merely slow may itself hold the lock.
    let is_stuck = is_watchdog && arch::system_call_return(context).is_some();
    match current_thread().map(|thread| thread.landing.get()).filter(|&landing| landing != 0) {
        Some(landing) if is_fault || is_stuck => return arch::abandon(context, landing),
        _ if is_watchdog => return,
        _ => {}
    }
    let Some(handler) = FAULT_HANDLERS.iter().find(|handler| handler.signal == signal) else { return };
    match handler.take_function() {
        Some(function) => function(signal, info, ptr::from_mut(context).cast()),
        None => skink_os::keeping_errno(|| system::die_of(signal, is_fault)),
    }
}
