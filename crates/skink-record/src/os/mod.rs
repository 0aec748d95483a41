//! The recorder's system calls. All of this crate's `unsafe` is in here.

mod shared_memory;
mod target;

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub use shared_memory::SharedMemory;
use skink_wire::{PerfUse, WaitRequest};
pub use target::Target;

/// The agent's clock.
pub fn now_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn user_id() -> u32 {
    // SAFETY: no arguments.
    unsafe { libc::geteuid() }
}

/// A file that lives in memory and in no folder.
pub fn memory_file(name: &str) -> io::Result<File> {
    let name = CString::new(name)?;
    // SAFETY: the name is a C string, and the descriptor is new.
    unsafe {
        match libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING) {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

pub fn forbids_execution(folder: &Path) -> bool {
    let Ok(path) = CString::new(folder.as_os_str().as_bytes()) else { return false };
    // SAFETY: zeros are a valid status, and the path is a C string.
    unsafe {
        let mut status: libc::statvfs = std::mem::zeroed();
        libc::statvfs(path.as_ptr(), &mut status) == 0 && status.f_flag & libc::ST_NOEXEC != 0
    }
}

/// Where the vDSO is in this process. Every process on the machine has the same one.
pub fn vdso_address() -> u64 {
    // SAFETY: no pointers.
    unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) }
}

pub fn send_wait_request(pid: u32, tid: u32, request: &WaitRequest) -> bool {
    // SAFETY: a request has the size and layout of a `siginfo_t`.
    unsafe { libc::syscall(libc::SYS_rt_tgsigqueueinfo, pid, tid, WaitRequest::SIGNAL, request) == 0 }
}

/// A seccomp filter may kill whoever calls `perf_event_open`, as systemd's do by default. If this process
/// has one, a throwaway child finds out, so that no target has to.
pub fn safe_perf_use() -> PerfUse {
    // SAFETY: the child makes only system calls, with arguments that the kernel checks, and never returns.
    unsafe {
        if libc::prctl(libc::PR_GET_SECCOMP) <= 0 {
            return PerfUse::WithoutSeccomp;
        }
        let child = libc::fork();
        if child == 0 {
            // No core file, if it does get killed.
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::syscall(libc::SYS_perf_event_open, 0usize, 0, -1, -1, 0usize);
            libc::_exit(0);
        }
        let mut status = 0;
        let survived = child > 0 && libc::waitpid(child, &mut status, 0) == child && status == 0;
        if survived { PerfUse::Always } else { PerfUse::Never }
    }
}
