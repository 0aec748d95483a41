//! The session's system calls. All of this crate's `unsafe` is in here.

mod detached;
mod heap;
#[cfg(target_arch = "x86_64")]
pub mod ptrace;
mod shared_memory;
mod signals;
mod target;
mod terminal;
mod witness;

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub use detached::run_detached;
pub use heap::{favor_speed, keep_heap_small, release_free_pages};
pub use shared_memory::SharedMemory;
pub use signals::{block_all, end_by_signal, has_request_to_end, send, wait_for_request_to_end};
pub use skink_os::user_id;
pub use target::{Exit, Target};

pub fn forbids_execution(folder: &Path) -> bool {
    let Ok(path) = CString::new(folder.as_os_str().as_bytes()) else { return false };
    // SAFETY: zeros are a valid status, and the path is a C string.
    unsafe {
        let mut status: libc::statvfs = std::mem::zeroed();
        libc::statvfs(path.as_ptr(), &mut status) == 0 && status.f_flag & libc::ST_NOEXEC != 0
    }
}

/// Returns the signal that has stopped a child, or `None` if the child is not stopped.
fn stop_signal_of(child: libc::pid_t) -> Option<libc::c_int> {
    // SAFETY: zeros are a valid `siginfo_t`, and the kernel leaves the id 0 if it has nothing to report.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(
            libc::P_PID,
            child as libc::id_t,
            &mut info,
            libc::WSTOPPED | libc::WNOHANG | libc::WNOWAIT,
        );
        (info.si_pid() == child).then(|| info.si_status())
    }
}
