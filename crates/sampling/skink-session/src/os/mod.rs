//! The session's system calls. All of this crate's `unsafe` is in here.

mod heap;
mod shared_memory;
mod target;

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub use heap::{favor_speed, keep_heap_small, release_free_pages};
pub use shared_memory::SharedMemory;
pub use skink_os::user_id;
pub use target::{BlockedSignals, Exit, Target};

pub fn forbids_execution(folder: &Path) -> bool {
    let Ok(path) = CString::new(folder.as_os_str().as_bytes()) else { return false };
    // SAFETY: zeros are a valid status, and the path is a C string.
    unsafe {
        let mut status: libc::statvfs = std::mem::zeroed();
        libc::statvfs(path.as_ptr(), &mut status) == 0 && status.f_flag & libc::ST_NOEXEC != 0
    }
}
