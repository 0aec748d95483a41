//! Lets the target handle, reset and block the runtime's signals without stopping the sampler.

use core::ffi::c_int;
use core::{mem, ptr};

use libc::{sighandler_t, sigset_t};
use skink_runtime::disposition;

use crate::next::next;

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    number: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    let real = next!(sigaction: fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int);
    // SAFETY: each pointer is null or valid, as the call requires.
    unsafe {
        let Some(previous) = disposition::exchange_action(number, new.as_ref()) else {
            return real(number, new, old);
        };
        if !old.is_null() {
            old.write(previous);
        }
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn signal(number: c_int, handler: sighandler_t) -> sighandler_t {
    let real = next!(signal: fn(c_int, sighandler_t) -> sighandler_t);
    // SAFETY: the caller's arguments, unchanged.
    exchange_handler(number, handler, libc::SA_RESTART).unwrap_or_else(|| unsafe { real(number, handler) })
}

/// What `signal` is in a program compiled as strict C.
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
