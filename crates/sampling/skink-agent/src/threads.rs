//! Samples each new thread from its first instruction.

use core::ffi::{c_int, c_void};

use libc::{pthread_attr_t, pthread_t};

use crate::next::next;
use crate::start;

/// A C11 thread returns an `int`, in the same register.
type Routine = unsafe extern "C" fn(*mut c_void) -> *mut c_void;

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    let real =
        next!(pthread_create: fn(*mut pthread_t, *const pthread_attr_t, Routine, *mut c_void) -> c_int);
    // SAFETY: the caller's arguments.
    create(routine, argument, |work| unsafe { real(thread, attributes, run, work) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thrd_create(thread: *mut pthread_t, routine: Routine, argument: *mut c_void) -> c_int {
    let real = next!(thrd_create: fn(*mut pthread_t, Routine, *mut c_void) -> c_int);
    // SAFETY: the caller's arguments.
    create(routine, argument, |work| unsafe { real(thread, run, work) })
}

/// `spawn` must hand its argument to [`run`] on a new thread, or return an error.
fn create(routine: Routine, argument: *mut c_void, spawn: impl FnOnce(*mut c_void) -> c_int) -> c_int {
    start::ensure_started();
    let work = Box::into_raw(Box::new((routine, argument)));
    let error = spawn(work.cast());
    if error != 0 {
        // SAFETY: no thread has taken the box.
        drop(unsafe { Box::from_raw(work) });
    }
    error
}

/// This ends in a tail call with nothing to drop, so its frame is not on the stack that `pthread_exit` unwinds.
unsafe extern "C" fn run(work: *mut c_void) -> *mut c_void {
    // SAFETY: the box is the one that `create` made for this thread.
    let (routine, argument) = *unsafe { Box::from_raw(work.cast::<(Routine, *mut c_void)>()) };
    register();
    // SAFETY: the target's own routine, with its own argument.
    unsafe { routine(argument) }
}

/// This is a separate function so that its locals cannot prevent the tail call.
#[inline(never)]
fn register() {
    skink_sampler::thread::register();
}
