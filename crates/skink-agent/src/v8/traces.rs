//! V8 prints each deoptimization that it logs. So its traces are redirected to here, where those lines are
//! dropped, and whatever the program asked for goes on to standard output.

use core::ffi::{CStr, c_int, c_void};
use core::{ptr, slice};

use libc::FILE;

use super::stream;

/// No such file is ever made.
pub const PATH: &CStr = c"skink-code-traces";

unsafe extern "C" {
    static stdout: *mut FILE;
}

struct Cookie {
    wants_deopts: bool,
    is_dropping_line: bool,
}

pub fn open(wants_deopts: bool) -> *mut FILE {
    let cookie = Box::into_raw(Box::new(Cookie { wants_deopts, is_dropping_line: false }));
    // SAFETY: the cookie lives until `close`. V8 also prints parts of some lines to standard output itself,
    // which only an unbuffered stream keeps in order.
    unsafe {
        let stream = stream::open(cookie.cast(), write, close);
        if !stream.is_null() {
            libc::setvbuf(stream, ptr::null_mut(), libc::_IONBF, 0);
        }
        stream
    }
}

unsafe extern "C" fn write(cookie: *mut c_void, text: *const u8, length: usize) -> isize {
    // SAFETY: the cookie is the one made in `open`, the stream's lock makes this its only user, and glibc
    // passes `length` readable bytes.
    let (cookie, text) = unsafe { (&mut *cookie.cast::<Cookie>(), slice::from_raw_parts(text, length)) };
    // V8 opens the stream anew for each deoptimization. Its text may hold a function's name, with any bytes.
    cookie.is_dropping_line |= !cookie.wants_deopts && text.starts_with(b"[bailout (");
    if !cookie.is_dropping_line {
        // SAFETY: standard output is the program's own stream.
        unsafe { libc::fwrite(text.as_ptr().cast(), 1, length, stdout) };
    }
    cookie.is_dropping_line &= !text.ends_with(b"]\n");
    length as isize
}

unsafe extern "C" fn close(cookie: *mut c_void) -> c_int {
    // SAFETY: the cookie is the one made in `open`, and this is its last use.
    drop(unsafe { Box::from_raw(cookie.cast::<Cookie>()) });
    0
}
