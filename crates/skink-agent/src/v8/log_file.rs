//! Hands V8 a stream in place of its log file. V8 flushes each line before the code that it describes
//! can run, so lines and samples reach the ring in the order in which they happened.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::{ptr, slice};
use std::sync::OnceLock;

use libc::FILE;

use super::api::Isolate;
use super::arguments::Options;
use super::{isolate, stream, traces};
use crate::next::next;

const FSETLOCKING_BYCALLER: c_int = 2;

type Open = unsafe extern "C" fn(*const c_char, *const c_char) -> *mut FILE;

unsafe extern "C" {
    fn __fsetlocking(stream: *mut FILE, kind: c_int) -> c_int;
}

/// Set once V8 has been told to log.
static DIVERTED: OnceLock<Options> = OnceLock::new();

pub fn divert(options: Options) {
    DIVERTED.get_or_init(|| options);
}

/// Whether the program reads the log too.
pub fn is_shared() -> bool {
    DIVERTED.get().is_some_and(|options| options.wants_log)
}

/// One isolate's log.
struct Cookie {
    /// V8 opens a log inside its isolate. One that it does not is thrown away.
    isolate: Option<Isolate>,
    /// The real file, if the program wants the log too; else null.
    copy: *mut FILE,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fopen(path: *const c_char, mode: *const c_char) -> *mut FILE {
    let real = next!(fopen: fn(*const c_char, *const c_char) -> *mut FILE);
    // SAFETY: the caller's arguments.
    unsafe { open(real, path, mode) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fopen64(path: *const c_char, mode: *const c_char) -> *mut FILE {
    let real = next!(fopen64: fn(*const c_char, *const c_char) -> *mut FILE);
    // SAFETY: the caller's arguments.
    unsafe { open(real, path, mode) }
}

/// # Safety
/// As for `fopen`.
unsafe fn open(real: Open, path: *const c_char, mode: *const c_char) -> *mut FILE {
    // SAFETY: both are C strings. The cookie lives until `close`.
    unsafe {
        if let Some(options) =
            DIVERTED.get().filter(|_| !path.is_null() && CStr::from_ptr(path) == traces::PATH)
        {
            return traces::open(options.traces_deopts);
        }
        let is_log = |options: &&Options| {
            !path.is_null() && CStr::from_ptr(mode) == c"w+" && is_log_name(CStr::from_ptr(path), options)
        };
        let Some(options) = DIVERTED.get().filter(is_log) else { return real(path, mode) };
        let copy = if options.wants_log { real(path, mode) } else { ptr::null_mut() };
        let cookie = Box::into_raw(Box::new(Cookie {
            isolate: Isolate::current().inspect(|&isolate| isolate::on_log_opened(isolate)),
            copy,
        }));
        let stream = stream::open(cookie.cast(), write, close);
        if stream.is_null() {
            close(cookie.cast());
            return stream;
        }
        // V8 writes a character at a time, under a lock of its own.
        __fsetlocking(stream, FSETLOCKING_BYCALLER);
        stream
    }
}

/// V8's name is `[isolate-ADDRESS-PID-]v8.log`, unless the program chose another ending.
fn is_log_name(path: &CStr, options: &Options) -> bool {
    let path = path.to_bytes();
    let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    name.starts_with(b"isolate-0x") || path == b"v8.log" || options.log_file.as_deref() == Some(path)
}

unsafe extern "C" fn write(cookie: *mut c_void, text: *const u8, length: usize) -> isize {
    // SAFETY: the cookie is the one made in `open`, V8's lock makes this its only user, and glibc
    // passes `length` readable bytes.
    let (cookie, text) = unsafe { (&mut *cookie.cast::<Cookie>(), slice::from_raw_parts(text, length)) };
    cookie.isolate.inspect(|&isolate| isolate::on_log_text(isolate, text));
    if !cookie.copy.is_null() {
        // SAFETY: the file is open.
        unsafe {
            libc::fwrite(text.as_ptr().cast(), 1, length, cookie.copy);
            libc::fflush(cookie.copy);
        }
    }
    length as isize
}

unsafe extern "C" fn close(cookie: *mut c_void) -> c_int {
    // SAFETY: the cookie is the one made in `open`, and this is its last use.
    let cookie = unsafe { Box::from_raw(cookie.cast::<Cookie>()) };
    cookie.isolate.inspect(|&isolate| isolate::on_log_closed(isolate));
    // SAFETY: the file is open.
    if cookie.copy.is_null() { 0 } else { unsafe { libc::fclose(cookie.copy) } }
}
