//! Gives the terminal to a target that has made a process group of its own, as `timeout` does.
//!
//! Started by a shell, such a program would lead the foreground group already, and nothing would change. Under Skink
//! it leaves that group, and would be stopped when it read from the terminal.

use std::fs;
use std::os::unix::fs::FileTypeExt;

const TERMINAL: libc::c_int = libc::STDIN_FILENO;

/// Makes `group` the foreground group, if this process's group is that now.
pub fn hand_over(group: libc::pid_t) {
    // SAFETY: no pointers.
    let is_ours = unsafe { libc::tcgetpgrp(TERMINAL) == libc::getpgrp() };
    // A later command of a pipeline is in this group too, and may need the terminal, as `less` does.
    let is_pipe = |path| fs::metadata(path).is_ok_and(|status| status.file_type().is_fifo());
    if is_ours && !["/proc/self/fd/1", "/proc/self/fd/2"].into_iter().any(is_pipe) {
        // SAFETY: no pointers. The signal continues any member that has read from the terminal too early.
        unsafe {
            if libc::tcsetpgrp(TERMINAL, group) == 0 {
                libc::killpg(group, libc::SIGCONT);
            }
        }
    }
}

/// Undoes [`hand_over`]. SIGTTOU must be blocked.
pub fn take_back(group: libc::pid_t) {
    // SAFETY: no pointers.
    unsafe {
        if libc::tcgetpgrp(TERMINAL) == group {
            libc::tcsetpgrp(TERMINAL, libc::getpgrp());
        }
    }
}
