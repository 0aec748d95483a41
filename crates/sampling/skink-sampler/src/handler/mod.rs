//! The signal handler and all that it reaches.
//!
//! Everything here must be async-signal-safe: it may not allocate, lock or panic. It may not use a thread-local
//! variable either, since the first access to one can allocate.

#![warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

pub mod adapter;
pub(crate) mod clock;
mod elf;
pub mod engine;
mod frames;
pub(crate) mod guard;
mod library;
mod loader;
mod memory;
mod merge;
mod modules;
mod names;
mod pacer;
mod prefetch;
mod replaced;
mod resources;
mod roster;
mod sample;
mod session;
pub(crate) mod signal;
pub(crate) mod system;
mod target_handler;
mod thread_state;
mod wait;
mod walk;
mod workspace;

use core::ffi::{c_int, c_void};

use libc::{siginfo_t, ucontext_t};
use skink_wire::WaitRequest;

pub(crate) use self::library::LIBRARY;
pub(crate) use self::loader::{FindObject, Loader};
pub use self::memory::LiveMemory;
pub use self::modules::modules_changed;
pub use self::names::{Described, Names};
pub(crate) use self::pacer::Pacer;
pub(crate) use self::resources::{Resources, Threads};
pub(crate) use self::roster::Roster;
pub(crate) use self::session::Session;
pub use self::session::{send, send_as};
pub(crate) use self::target_handler::{FAULT_HANDLERS, TargetHandler};
pub(crate) use self::thread_state::ThreadState;
pub use self::wait::with_first_argument;
pub(crate) use self::walk::{send_with_stack, walk_outside_handler};
pub(crate) use self::workspace::{Workspaces, on_stack};
use crate::arch;

const _: () = assert!(size_of::<WaitRequest>() == size_of::<siginfo_t>());

/// The signal value that distinguishes the sampler's timers from the target's.
pub(crate) const TIMER_VALUE: usize = 0x736b_696e_6b21;

/// `si_code` for a descriptor's signal, which is what a perf event sends.
const POLL_IN: c_int = 1;

enum Cause {
    Perf,
    Tick,
    Wait(WaitRequest),
}

#[inline(never)]
pub(crate) extern "C" fn on_signal(number: c_int, info: *mut siginfo_t, context: *mut c_void) {
    arch::allow_unaligned_access();
    // SAFETY: the kernel passes both, valid until this returns and for this handler alone.
    let (info, context) = unsafe { (&mut *info, &mut *context.cast::<ucontext_t>()) };
    let thread = Session::latest()
        .filter(|_| signal::target_handler(number).is_set())
        .and_then(Session::current_thread);
    let Some(cause) = cause_of(info) else {
        if let Some(thread) = thread {
            thread.has_raised.set(false);
        }
        return signal::target_handler(number).call(info, context);
    };
    skink_os::keeping_errno(|| {
        let Some(session) = Session::latest() else { return };
        // This is read before the thread's state, so that `sample::take` notices a session that has begun since.
        let epoch = session.epoch();
        let thread = match &session.resources.threads {
            Threads::Listed(roster) => roster.thread_to_sample(),
            Threads::Registered(_) => session.current_thread(),
        };
        let Some(thread) = thread else { return };
        if number != signal::current() {
            let mask = signal::move_exception(system::SignalSet::from_libc(&context.uc_sigmask));
            mask.store_in(&mut context.uc_sigmask);
            thread.follow_signal(session);
        }
        if !matches!(cause, Cause::Wait(_)) && thread.follow_session(session) {
            return;
        }
        let due = match cause {
            Cause::Perf => thread.pace(Pacer::on_perf),
            Cause::Tick => {
                let after_system_call = arch::system_call_return(context).is_some();
                let now = system::ticked_times();
                let due = thread.pace(|pacer| pacer.on_tick(now, after_system_call));
                thread.adapt_clocks(session, now);
                due
            }
            Cause::Wait(request) => return wait::answer(session, epoch, thread, &request, context),
        };
        if let Some(due) = due {
            sample::take(session, epoch, thread, context, due, 0);
        }
    });
    if thread.is_some_and(|thread| thread.has_raised.get()) {
        system::raise(number);
    }
}

/// Returns `None` if the signal is the target's own.
fn cause_of(info: &siginfo_t) -> Option<Cause> {
    match info.si_code {
        POLL_IN => Some(Cause::Perf),
        libc::SI_TIMER => is_our_timer(info).then_some(Cause::Tick),
        _ => {
            // SAFETY: both types have the same size, and any bytes are a valid request.
            let request = unsafe { core::ptr::from_ref(info).cast::<WaitRequest>().read_unaligned() };
            request.is_genuine().then_some(Cause::Wait(request))
        }
    }
}

fn is_our_timer(info: &siginfo_t) -> bool {
    // SAFETY: a timer's signal carries a value.
    info.si_code == libc::SI_TIMER && unsafe { info.si_value() }.sival_ptr.addr() == TIMER_VALUE
}
