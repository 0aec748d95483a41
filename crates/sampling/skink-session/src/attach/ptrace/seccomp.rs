//! Makes sure that a process's seccomp filters will not kill it for a system call of the agent's. Those of systemd kill by default.

use std::io;

use libc::sock_filter;

use crate::process::Process;

const AUDIT_ARCH_X86_64: u32 = 0xc000_003e;

macro_rules! calls {
    ($($name:ident)*) => { [$((stringify!($name), libc::$name)),*] };
}

/// What loading the agent, its thread and its signal handler need. It opens no perf event under a filter.
const NEEDED: &[(&str, i64)] = &calls![
    SYS_memfd_create SYS_openat SYS_read SYS_close SYS_fstat SYS_newfstatat SYS_statx SYS_lseek SYS_readlink SYS_readlinkat SYS_getdents64
    SYS_mmap SYS_mprotect SYS_munmap SYS_madvise SYS_clone SYS_clone3 SYS_set_robust_list SYS_rseq SYS_sched_getaffinity SYS_exit SYS_futex
    SYS_rt_sigaction SYS_rt_sigprocmask SYS_rt_sigpending SYS_rt_sigreturn SYS_sigaltstack SYS_timer_create SYS_timer_settime SYS_timer_delete
    SYS_clock_getres SYS_clock_gettime SYS_clock_nanosleep SYS_prctl SYS_getpid SYS_gettid SYS_getrusage SYS_getsockopt
];

/// A process with as many filters as Skink, in the same container, has the container's. Those allow what Skink needs.
pub fn has_other_filter(process: &Process) -> bool {
    let traits = |process: &Process| {
        (
            process.status("Seccomp"),
            process.status("Seccomp_filters"),
            std::fs::read_link(process.folder().join("ns/mnt")).ok(),
        )
    };
    process.status("Seccomp") == "2"
        && Process::open(std::process::id()).ok().is_none_or(|own| traits(&own) != traits(process))
}

/// `filters` is `None` if they could not be read.
pub fn check(filters: Option<Vec<Vec<sock_filter>>>) -> io::Result<()> {
    let filters = filters.ok_or_else(|| {
        io::Error::other(
            "it has a seccomp filter, which may kill it for a system call of the agent's. With sudo, Skink can check that. \
             With --ignore-seccomp, it takes the risk",
        )
    })?;
    let is_survived = |action: u32| {
        [libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_LOG, libc::SECCOMP_RET_ERRNO]
            .contains(&(action & libc::SECCOMP_RET_ACTION_FULL))
    };
    match NEEDED.iter().find(|&&(_, call)| {
        !filters.iter().all(|filter| action(filter, call as u32).is_some_and(is_survived))
    }) {
        Some((name, _)) => Err(io::Error::other(format!(
            "its seccomp filter does not allow {}, which the agent needs",
            &name["SYS_".len()..]
        ))),
        None => Ok(()),
    }
}

/// Runs a filter for a call whose arguments are zeros. Returns `None` at an instruction that libseccomp does not write.
fn action(program: &[sock_filter], call: u32) -> Option<u32> {
    use libc::{
        BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET,
    };
    let (mut next, mut value) = (0, 0);
    loop {
        let &sock_filter { code, jt, jf, k } = program.get(next)?;
        let branch = |holds: bool| usize::from(if holds { jt } else { jf });
        next += 1;
        match (u32::from(code) & 7, u32::from(code) & !7) {
            (BPF_RET, 0) => return Some(k),
            (BPF_LD, BPF_ABS) => value = [call, AUDIT_ARCH_X86_64].get(k as usize / 4).copied().unwrap_or(0),
            (BPF_ALU, BPF_AND) => value &= k,
            (BPF_JMP, BPF_JA) => next += k as usize,
            (BPF_JMP, BPF_JEQ) => next += branch(value == k),
            (BPF_JMP, BPF_JGT) => next += branch(value > k),
            (BPF_JMP, BPF_JGE) => next += branch(value >= k),
            (BPF_JMP, BPF_JSET) => next += branch(value & k != 0),
            _ => return None,
        }
    }
}
