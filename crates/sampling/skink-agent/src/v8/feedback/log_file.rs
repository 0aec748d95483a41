//! Hands V8 a stream in place of its log file, so that no file is written unless the program asked for one.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::sync::atomic::{AtomicU32, Ordering};
use core::{ptr, slice};
use std::sync::OnceLock;

use libc::FILE;

use super::stream;
use crate::next::next;
use crate::v8::V8;
use crate::v8::api::Isolate;
use crate::v8::isolate::Attached;

const FSETLOCKING_BYCALLER: c_int = 2;

type Open = unsafe extern "C" fn(*const c_char, *const c_char) -> *mut FILE;

unsafe extern "C" {
    fn __fsetlocking(stream: *mut FILE, kind: c_int) -> c_int;
}

/// This is set once V8 has been told to log. Its value is whether the program wants the log too.
static DIVERTED: OnceLock<bool> = OnceLock::new();
static LAST_LOG: AtomicU32 = AtomicU32::new(0);

pub fn divert(wants_copy: bool) {
    DIVERTED.get_or_init(|| wants_copy);
}

/// One isolate's log.
struct Cookie {
    isolate: Isolate,
    number: u32,
    is_at_line_start: bool,
    /// The real file if the program wants the log too, and otherwise null.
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
        // The program's children must not inherit these.
        if !path.is_null()
            && crate::jit_switches::is_own_file(CStr::from_ptr(path))
            && CStr::from_ptr(mode) == c"w+"
        {
            return real(path, c"w+e".as_ptr());
        }
        let Some((&wants_copy, isolate)) = DIVERTED
            .get()
            .filter(|_| CStr::from_ptr(mode) == c"w+" && !CStr::from_ptr(path).to_bytes().ends_with(b".map"))
            .and_then(|it| Some((it, starting_isolate()?)))
        else {
            return real(path, mode);
        };
        let copy = if wants_copy { real(path, mode) } else { ptr::null_mut() };
        let number = LAST_LOG.fetch_add(1, Ordering::Relaxed);
        let cookie = Box::into_raw(Box::new(Cookie { isolate, number, is_at_line_start: true, copy }));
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

/// Recognizes V8's log, which can have any name, by when it is opened: while V8 sets up an isolate, before the adapter
/// attaches to that. The only other file that V8 opens then is the map of `--perf-basic-prof`.
fn starting_isolate() -> Option<Isolate> {
    V8.get()?.api.current().filter(|&isolate| Attached::of(isolate).is_none())
}

unsafe extern "C" fn write(cookie: *mut c_void, text: *const u8, length: usize) -> isize {
    // SAFETY: the cookie is the one made in `open`, V8's lock makes this its only user, and glibc
    // passes `length` readable bytes.
    let (cookie, text) = unsafe { (&mut *cookie.cast::<Cookie>(), slice::from_raw_parts(text, length)) };
    // V8 flushes each line.
    if std::mem::replace(&mut cookie.is_at_line_start, text.ends_with(b"\n")) {
        super::on_line(cookie.isolate, cookie.number, text);
    }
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
    // SAFETY: the file is open.
    if cookie.copy.is_null() { 0 } else { unsafe { libc::fclose(cookie.copy) } }
}
