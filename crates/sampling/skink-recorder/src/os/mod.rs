//! The recorder's system calls. All of this crate's `unsafe` is in here.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;

use skink_wire::{PerfUse, WaitRequest};

/// Reads the monotonic clock, which the sampler also uses for its timestamps.
pub fn now_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Replaces the first `bytes` of a file with a hole. The file may be open only for reading.
pub fn free_blocks(file: &File, bytes: u64) -> io::Result<()> {
    let writable = File::options().write(true).open(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
    // SAFETY: the call takes no pointers.
    let status = unsafe { libc::fallocate(writable.as_raw_fd(), mode, 0, bytes as libc::off_t) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Returns the peer's process id and user id, as the kernel saw them when the two were connected.
pub fn peer_of(stream: &UnixStream) -> io::Result<(u32, u32)> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut length = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: the option has this type and length.
    let status = unsafe {
        libc::getsockopt(
            stream.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &mut length,
        )
    };
    if status == 0 { Ok((peer.pid as u32, peer.uid)) } else { Err(io::Error::last_os_error()) }
}

pub fn send_wait_request(pid: u32, tid: u32, signal: i32, request: &WaitRequest) -> bool {
    // SAFETY: a request has the size and layout of a `siginfo_t`.
    unsafe { libc::syscall(libc::SYS_rt_tgsigqueueinfo, pid, tid, signal, request) == 0 }
}

/// Decides whether targets may call `perf_event_open`. A seccomp filter may kill the caller, as systemd's do by
/// default. If this process has a filter, a throwaway child tries the call, so that no target takes the risk.
pub fn safe_perf_use() -> PerfUse {
    static SURVIVES: LazyLock<bool> = LazyLock::new(child_survives_perf);
    // SAFETY: no pointers.
    match unsafe { libc::prctl(libc::PR_GET_SECCOMP) } {
        ..=0 => PerfUse::WithoutSeccomp,
        _ if *SURVIVES => PerfUse::Always,
        _ => PerfUse::Never,
    }
}

/// This uses a raw `clone`, because a program that links the library must see neither its fork handlers run nor a
/// SIGCHLD.
fn child_survives_perf() -> bool {
    // SAFETY: the child makes only system calls, with arguments that the kernel checks, and never returns.
    unsafe {
        let child = libc::syscall(libc::SYS_clone, 0usize, 0usize, 0usize, 0usize, 0usize) as libc::pid_t;
        if child == 0 {
            // The child must leave no core file if it is killed.
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::syscall(libc::SYS_perf_event_open, 0usize, 0, -1, -1, 0usize);
            libc::_exit(0);
        }
        let mut status = 0;
        child > 0 && libc::waitpid(child, &mut status, libc::__WCLONE) == child && status == 0
    }
}

/// Returns the soft limits on this process's data and on its address space, in bytes.
pub fn memory_limits() -> [u64; 2] {
    [libc::RLIMIT_DATA, libc::RLIMIT_AS].map(|resource| {
        let mut limit = libc::rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
        // SAFETY: the call only fills in the limit.
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur
    })
}
