//! Lets the target handle, reset and block the sampler's signals without stopping the sampler.

use core::ffi::c_int;
use core::{mem, ptr};

use libc::{sighandler_t, sigset_t, stack_t};
use skink_sampler::{disposition, thread};

use crate::next::next;

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    number: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    let real = next!(sigaction: fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int);
    // SAFETY: each pointer is null or valid, as the call requires, and zeros are a valid action.
    unsafe {
        let real = |new: Option<&libc::sigaction>| {
            let mut previous = mem::zeroed();
            (real(number, new.map_or(ptr::null(), ptr::from_ref), &mut previous) == 0).then_some(previous)
        };
        let previous = disposition::exchange_action(number, new.as_ref())
            .or_else(|| disposition::exchange_other_action(number, new.as_ref(), real));
        report(previous, old)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaltstack(new: *const stack_t, old: *mut stack_t) -> c_int {
    let real = next!(sigaltstack: fn(*const stack_t, *mut stack_t) -> c_int);
    // SAFETY: each pointer is null or valid, as the call requires, and zeros are a valid stack.
    unsafe {
        let mut previous = mem::zeroed();
        report(
            thread::exchange_signal_stack(!new.is_null(), || {
                (real(new, &mut previous) == 0).then_some(previous)
            }),
            old,
        )
    }
}

/// Returns the C status of a call that replaces something, and stores the previous value in `old`.
///
/// # Safety
/// `old` must be null or writable.
unsafe fn report<T>(previous: Option<T>, old: *mut T) -> c_int {
    let Some(previous) = previous else { return -1 };
    if !old.is_null() {
        // SAFETY: the caller vouches for the pointer.
        unsafe { old.write(previous) };
    }
    0
}

/// `pthread_kill` is not interposed: glibc has two versions of it, and an interposer cannot tell which its caller
/// wants.
#[unsafe(no_mangle)]
unsafe extern "C" fn raise(number: c_int) -> c_int {
    let real = next!(raise: fn(c_int) -> c_int);
    // SAFETY: the caller's argument.
    if disposition::raise(number) { 0 } else { unsafe { real(number) } }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn signal(number: c_int, handler: sighandler_t) -> sighandler_t {
    let real = next!(signal: fn(c_int, sighandler_t) -> sighandler_t);
    // SAFETY: the caller's arguments, unchanged.
    exchange_handler(number, handler, libc::SA_RESTART).unwrap_or_else(|| unsafe { real(number, handler) })
}

/// A program compiled as strict C calls this in place of `signal`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __sysv_signal(number: c_int, handler: sighandler_t) -> sighandler_t {
    let real = next!(__sysv_signal: fn(c_int, sighandler_t) -> sighandler_t);
    let flags = libc::SA_RESETHAND | libc::SA_NODEFER;
    // SAFETY: the caller's arguments, unchanged.
    exchange_handler(number, handler, flags).unwrap_or_else(|| unsafe { real(number, handler) })
}

fn exchange_handler(number: c_int, handler: sighandler_t, flags: c_int) -> Option<sighandler_t> {
    // SAFETY: zeros are a valid action.
    let empty = unsafe { mem::zeroed() };
    let action = libc::sigaction { sa_sigaction: handler, sa_flags: flags, ..empty };
    Some(disposition::exchange_action(number, Some(&action))?.sa_sigaction)
}

type SetMask = unsafe extern "C" fn(c_int, *const sigset_t, *mut sigset_t) -> c_int;

#[unsafe(no_mangle)]
unsafe extern "C" fn sigprocmask(how: c_int, new: *const sigset_t, old: *mut sigset_t) -> c_int {
    let real = next!(sigprocmask: fn(c_int, *const sigset_t, *mut sigset_t) -> c_int);
    // SAFETY: the caller's arguments.
    unsafe { set_mask(real, how, new, old) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_sigmask(how: c_int, new: *const sigset_t, old: *mut sigset_t) -> c_int {
    let real = next!(pthread_sigmask: fn(c_int, *const sigset_t, *mut sigset_t) -> c_int);
    // SAFETY: the caller's arguments.
    unsafe { set_mask(real, how, new, old) }
}

/// # Safety
/// Each pointer must be null or valid.
unsafe fn set_mask(real: SetMask, how: c_int, new: *const sigset_t, old: *mut sigset_t) -> c_int {
    // SAFETY: the caller vouches for the pointers, and `old` is read only once it is filled.
    unsafe {
        let new = new
            .as_ref()
            .map(|&set| if how == libc::SIG_UNBLOCK { set } else { disposition::mask_to_apply(set) });
        let error = real(how, new.as_ref().map_or(ptr::null(), ptr::from_ref), old);
        if let (0, Some(old)) = (error, old.as_mut()) {
            disposition::mask_to_report(old);
        }
        error
    }
}
