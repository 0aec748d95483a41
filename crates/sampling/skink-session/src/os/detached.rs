//! Does work in a process that outlives this one, for work that must not be left half done.

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

/// Returns the work's result, or `None` if it is still going on after `timeout`. The caller must have no other thread, and the
/// work has none of the caller's descriptors.
pub fn run_detached(timeout: Duration, work: impl FnOnce() -> io::Result<()>) -> io::Result<Option<()>> {
    let (mut ours, mut theirs) = UnixStream::pair()?;
    // SAFETY: the process has one thread, so the child can run any code. It ends without returning.
    match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => {
            // SAFETY: the child never uses the values that own these descriptors. It must not hold a pipe or a lock of its
            // parent's, and in a session of its own, no signal to the parent's group reaches it.
            unsafe {
                libc::setsid();
                let descriptors =
                    Vec::from_iter(skink_recorder::proc::ids_in("/proc/self/fd").map(|it| it as i32));
                descriptors
                    .into_iter()
                    .filter(|&it| it != theirs.as_raw_fd())
                    .for_each(|it| _ = libc::close(it));
            }
            let answer = work().map_or_else(|error| format!("-{error}"), |()| "+".to_owned());
            _ = theirs.write_all(answer.as_bytes());
            // SAFETY: no pointers.
            unsafe { libc::_exit(0) }
        }
        _ => drop(theirs),
    }
    let mut answer = String::new();
    ours.set_read_timeout(Some(timeout))?;
    match ours.read_to_string(&mut answer) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
        _ if answer == "+" => Ok(Some(())),
        _ => Err(io::Error::other(answer.strip_prefix('-').unwrap_or("Skink's helper process was killed"))),
    }
}
