//! Reads this process's threads from `/proc`.

use std::os::unix::fs::MetadataExt;
use std::{fs, io};

use crate::handler::signal;
use crate::handler::system::{self, SignalSet};

const FOLDER: &str = "/proc/self/task";

pub fn exists(tid: u32) -> bool {
    // SAFETY: the call accepts a null pointer for its result.
    unsafe { libc::syscall(libc::SYS_clock_getres, system::cpu_clock_of(tid), 0usize) == 0 }
}

/// Counts the threads without listing them. The folder has one hard link for each, beside the usual two.
pub fn count() -> Option<usize> {
    (fs::metadata(FOLDER).ok()?.nlink() as usize).checked_sub(2)
}

pub fn list() -> io::Result<Vec<u32>> {
    let listing = fs::read_dir(FOLDER).map_err(|error| io::Error::other(format!("{FOLDER}: {error}")))?;
    if fs::read_link("/proc/self").is_ok_and(|pid| pid == *system::process_id().to_string()) {
        Ok(listing.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
    } else {
        Err(io::Error::other("/proc belongs to another PID namespace"))
    }
}

pub fn name_if_interruptible(tid: u32) -> Option<Vec<u8>> {
    let status = fs::read(format!("{FOLDER}/{tid}/status")).ok()?;
    let field = |name: &[u8]| status.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(name));
    let blocked = SignalSet(u64::from_str_radix(str::from_utf8(field(b"SigBlk:\t")?).ok()?, 16).ok()?);
    field(b"Name:\t").filter(|_| !blocked.contains(SignalSet::of(signal::current()))).map(<[u8]>::to_vec)
}

/// A main thread that has ended stays listed until the process ends, but its `exe` link is gone.
pub fn has_main_thread_ended() -> bool {
    let link = format!("{FOLDER}/{}/exe", system::process_id());
    fs::read_link(link).is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
        && fs::read_link("/proc/thread-self/exe").is_ok()
}

/// Returns 1 under qemu, which has a thread of its own, and otherwise 0. Call it only once the main thread has ended:
/// from then on only qemu resolves `/proc/self/exe`.
pub fn emulators_threads() -> usize {
    fs::read_link("/proc/self/exe").is_ok().into()
}
