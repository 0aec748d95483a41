//! Hands V8 a stream in place of its log file. V8 flushes each line before the code that it describes
//! can run, so lines and samples reach the ring in the order in which they happened.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::{ptr, slice};
use std::sync::OnceLock;

use libc::FILE;

use super::api::Isolate;
use super::arguments::Options;
use super::isolate;
use crate::next::next;

/// `_fileno` in glibc's `struct _IO_FILE`, which is part of its ABI, and a cookie stream's own value.
const FILENO_OFFSET: usize = 112;
const NO_DESCRIPTOR: c_int = -2;
const FSETLOCKING_BYCALLER: c_int = 2;

type Open = unsafe extern "C" fn(*const c_char, *const c_char) -> *mut FILE;

#[repr(C)]
struct CookieFunctions {
    read: usize,
    write: unsafe extern "C" fn(*mut c_void, *const u8, usize) -> isize,
    seek: usize,
    close: unsafe extern "C" fn(*mut c_void) -> c_int,
}

unsafe extern "C" {
    fn fopencookie(cookie: *mut c_void, mode: *const c_char, functions: CookieFunctions) -> *mut FILE;
    fn __fsetlocking(stream: *mut FILE, kind: c_int) -> c_int;
}

/// Set once V8 has been told to log.
static DIVERTED: OnceLock<Options> = OnceLock::new();

pub fn divert(options: Options) {
    DIVERTED.get_or_init(|| options);
}

/// One isolate's log.
struct Cookie {
    /// V8 opens a log inside its isolate. One that it does not is thrown away.
    isolate: Option<Isolate>,
    stream: *mut FILE,
    /// The real file, if the program wants the log too; else null.
    copy: *mut FILE,
    /// V8 checks that its log is a regular file, and logs to standard output if not. This descriptor
    /// passes that check, and is closed at the first write.
    decoy: Option<c_int>,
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
    // SAFETY: both are C strings. The cookie lives until `close`, and the stream is glibc's own type.
    unsafe {
        let is_log = |options: &&Options| {
            !path.is_null() && CStr::from_ptr(mode) == c"w+" && is_log_name(CStr::from_ptr(path), options)
        };
        let Some(options) = DIVERTED.get().filter(is_log) else { return real(path, mode) };
        let copy = if options.wants_log { real(path, mode) } else { ptr::null_mut() };
        let decoy = libc::memfd_create(c"v8-log".as_ptr(), libc::MFD_CLOEXEC);
        let cookie = Box::into_raw(Box::new(Cookie {
            isolate: Isolate::current().inspect(|&isolate| isolate::on_log_opened(isolate)),
            stream: ptr::null_mut(),
            copy,
            decoy: Some(decoy),
        }));
        let stream =
            fopencookie(cookie.cast(), c"w".as_ptr(), CookieFunctions { read: 0, write, seek: 0, close });
        if stream.is_null() {
            close(cookie.cast());
            return stream;
        }
        (*cookie).stream = stream;
        stream.byte_add(FILENO_OFFSET).cast::<c_int>().write(decoy);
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

impl Cookie {
    fn drop_decoy(&mut self) {
        let Some(decoy) = self.decoy.take() else { return };
        // SAFETY: the descriptor is ours, and the stream, if there is one, is still open.
        unsafe {
            libc::close(decoy);
            if !self.stream.is_null() {
                self.stream.byte_add(FILENO_OFFSET).cast::<c_int>().write(NO_DESCRIPTOR);
            }
        }
    }
}

unsafe extern "C" fn write(cookie: *mut c_void, text: *const u8, length: usize) -> isize {
    // SAFETY: the cookie is the one made in `open`, V8's lock makes this its only user, and glibc
    // passes `length` readable bytes.
    let (cookie, text) = unsafe { (&mut *cookie.cast::<Cookie>(), slice::from_raw_parts(text, length)) };
    cookie.drop_decoy();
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
    let mut cookie = unsafe { Box::from_raw(cookie.cast::<Cookie>()) };
    cookie.drop_decoy();
    cookie.isolate.inspect(|&isolate| isolate::on_log_closed(isolate));
    // SAFETY: the file is open.
    if cookie.copy.is_null() { 0 } else { unsafe { libc::fclose(cookie.copy) } }
}
