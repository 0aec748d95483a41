//! Classifies the system call in which a thread is blocked.

use std::path::PathBuf;

use skink_profile::Wait;

/// `call` is the thread's `syscall` file in `/proc`: `NUMBER ARGUMENTS... SP PC`. `target_of` returns the target of a
/// descriptor's link there.
pub fn kind_of(call: &str, target_of: impl FnOnce(u64) -> Option<PathBuf>) -> Wait {
    let mut words = call.split_whitespace();
    let Some(number) = words.next().and_then(|word| word.parse::<i64>().ok()) else { return Wait::Other };
    let first_argument = words.next().and_then(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    match number {
        libc::SYS_futex => Wait::Lock,
        libc::SYS_wait4 | libc::SYS_waitid => Wait::Child,
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => Wait::Sleep,
        libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 | libc::SYS_ppoll | libc::SYS_pselect6 => Wait::Events,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait | libc::SYS_poll | libc::SYS_select => Wait::Events,
        libc::SYS_accept | libc::SYS_accept4 | libc::SYS_connect => Wait::Network,
        libc::SYS_recvfrom | libc::SYS_recvmsg | libc::SYS_recvmmsg => Wait::Network,
        libc::SYS_sendto | libc::SYS_sendmsg | libc::SYS_sendmmsg => Wait::Network,
        libc::SYS_openat | libc::SYS_statx | libc::SYS_getdents64 | libc::SYS_fsync | libc::SYS_fdatasync => {
            Wait::File
        }
        libc::SYS_pread64 | libc::SYS_pwrite64 | libc::SYS_preadv | libc::SYS_pwritev => Wait::File,
        libc::SYS_read | libc::SYS_write | libc::SYS_readv | libc::SYS_writev => {
            match first_argument.and_then(target_of) {
                Some(target) if target.to_string_lossy().starts_with("socket:") => Wait::Network,
                Some(target) if target.is_absolute() && !target.starts_with("/dev") => Wait::File,
                _ => Wait::Other,
            }
        }
        _ => Wait::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_is_the_kind_of_wait_that_its_descriptor_says() {
        let call = format!("{} 0x1a 0x7ffc 0x10 0x0 0x0 0x0 0x7ffd 0x7f00", libc::SYS_read);
        let kind = |target: &str| kind_of(&call, |descriptor| (descriptor == 26).then(|| target.into()));
        assert_eq!(
            ["socket:[7]", "/var/log/a", "pipe:[7]", "/dev/pts/0"].map(kind),
            [Wait::Network, Wait::File, Wait::Other, Wait::Other]
        );
    }

    #[test]
    fn a_wait_outside_any_call_has_no_kind() {
        assert_eq!(["-1 0x7ffd 0x7f00", ""].map(|call| kind_of(call, |_| None)), [Wait::Other; 2]);
    }
}
