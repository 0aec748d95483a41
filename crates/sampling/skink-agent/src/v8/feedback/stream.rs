//! Streams that pass V8's check for a regular file. If the check failed, V8 would log to standard output or abort. A
//! real descriptor will not do, since the program may have none to spare.

use core::ffi::{c_int, c_void};

use libc::FILE;

use super::cookie::{self, Close, Write};
use crate::next::{next, original};

/// `_fileno` in glibc's `struct _IO_FILE`, which is part of its ABI.
const FILENO_OFFSET: usize = 112;
/// This is higher than any descriptor that the kernel gives out.
const PRETEND_DESCRIPTOR: c_int = c_int::MAX - 1;

/// # Safety
/// As for [`cookie::open`].
pub unsafe fn open(cookie: *mut c_void, write: Write, close: Close) -> *mut FILE {
    // SAFETY: as the caller promises. The stream is glibc's own type, and one with a cookie never uses the number.
    unsafe {
        let stream = cookie::open(cookie, write, Some(close));
        if !stream.is_null() {
            stream.byte_add(FILENO_OFFSET).cast::<c_int>().write(PRETEND_DESCRIPTOR);
        }
        stream
    }
}

/// # Safety
/// `status` must be writable.
unsafe fn pretend(descriptor: c_int, status: *mut libc::stat) -> Option<c_int> {
    // SAFETY: zeros are a valid status, and the caller vouches for the pointer.
    (descriptor == PRETEND_DESCRIPTOR).then(|| unsafe {
        status.write_bytes(0, 1);
        (*status).st_mode = libc::S_IFREG;
        0
    })
}

/// Interposes each function, and the one that programs call in its place if they were built before glibc 2.33.
macro_rules! interpose {
    ($($name:ident $old_name:ident;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(descriptor: c_int, status: *mut libc::stat) -> c_int {
            let real = || next!($name: fn(c_int, *mut libc::stat) -> c_int);
            // SAFETY: the caller's arguments.
            unsafe {
                pretend(descriptor, status).unwrap_or_else(|| {
                    if original::$name.address().is_null() {
                        // Before glibc 2.33, a program that looks this function up by name finds only the agent's.
                        libc::fstatat(descriptor, c"".as_ptr(), status, libc::AT_EMPTY_PATH)
                    } else {
                        real()(descriptor, status)
                    }
                })
            }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $old_name(version: c_int, descriptor: c_int, status: *mut libc::stat) -> c_int {
            let real = || next!($old_name: fn(c_int, c_int, *mut libc::stat) -> c_int);
            // SAFETY: the caller's arguments. A newer glibc may hide the old name from a look-up.
            unsafe {
                let is_known_missing = original::$name.is_found() && !original::$old_name.is_found();
                if is_known_missing || original::$old_name.address().is_null() {
                    $name(descriptor, status)
                } else {
                    pretend(descriptor, status).unwrap_or_else(|| real()(version, descriptor, status))
                }
            }
        }
    )*};
}

interpose! {
    fstat __fxstat;
    fstat64 __fxstat64;
}
