//! `FILE` streams whose output goes to the agent instead of a file.

use core::ffi::{c_char, c_int, c_void};

use libc::FILE;

pub type Write = unsafe extern "C" fn(*mut c_void, *const u8, usize) -> isize;
pub type Close = unsafe extern "C" fn(*mut c_void) -> c_int;

#[repr(C)]
struct Functions {
    read: usize,
    write: Write,
    seek: usize,
    close: Option<Close>,
}

unsafe extern "C" {
    fn fopencookie(cookie: *mut c_void, mode: *const c_char, functions: Functions) -> *mut FILE;
}

/// # Safety
/// Both functions must expect `cookie`, for as long as the stream is open.
pub unsafe fn open(cookie: *mut c_void, write: Write, close: Option<Close>) -> *mut FILE {
    // SAFETY: as the caller promises.
    unsafe { fopencookie(cookie, c"w".as_ptr(), Functions { read: 0, write, seek: 0, close }) }
}
