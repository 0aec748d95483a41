//! The recording that this process has joined, in the form in which it is passed on to children.

use core::ffi::{CStr, c_char};
use std::ffi::CString;
use std::sync::OnceLock;

use crate::next::next;

/// What a child needs in order to join the same recording.
pub struct Recording {
    pub agent: CString,
    /// The agent's entries of `LD_PRELOAD`: its own, and the trace agent's if there is one.
    pub preload: CString,
    /// The value of `SKINK_SESSION`.
    pub session: CString,
}

pub static RECORDING: OnceLock<Recording> = OnceLock::new();

impl Recording {
    /// Returns the path of the recording's memory, or `None` if it no longer leads there. This is safe after `vfork`.
    pub fn memory_path(&self) -> Option<&CStr> {
        let value = self.session.to_bytes_with_nul();
        let (name, path) = value.split_at(value.iter().position(|&byte| byte == b':')?);
        let path = CStr::from_bytes_with_nul(&path[1..]).ok()?;
        let (mut target, readlink) =
            ([0u8; 128], next!(readlink: fn(*const c_char, *mut c_char, usize) -> isize));
        // SAFETY: the path is a C string, and the buffer is writable for its length.
        let length = unsafe { readlink(path.as_ptr(), target.as_mut_ptr().cast(), target.len()) };
        target.get(..length as usize)?.strip_prefix(b"/memfd:")?.starts_with(name).then_some(path)
    }
}
