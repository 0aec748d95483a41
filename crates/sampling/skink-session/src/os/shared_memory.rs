//! The recording's memory. It is a nameless file that targets open through `/proc`, so nothing is left
//! behind however the recorder ends, and only the same user can reach it.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::AtomicU64;

use skink_os::memory_file;
use skink_recorder::control::NAME_PREFIX;
use skink_wire::Channel;

pub struct SharedMemory {
    words: *const AtomicU64,
    /// The value of the session variable.
    address: String,
    pub name: String,
    _file: File,
}

impl SharedMemory {
    pub fn new() -> io::Result<Self> {
        // Not `getpid`: this `/proc` may belong to another PID namespace.
        let pid = std::fs::read_link("/proc/self")
            .map_err(|error| io::Error::other(format!("/proc/self: {error}")))?;
        // Nobody can take the control socket of this name first.
        let name = format!("{NAME_PREFIX}{:016x}", RandomState::new().hash_one(()));
        let file = memory_file(&name)?;
        file.set_len(Channel::BYTES as u64).map_err(|error| match error.kind() {
            io::ErrorKind::FileTooLarge => {
                io::Error::other(format!("`ulimit -f` must allow {} MiB", Channel::BYTES.div_ceil(1 << 20)))
            }
            _ => error,
        })?;
        let descriptor = file.as_raw_fd();
        // SAFETY: the mapping covers the file, which is sealed so that no target can shrink it under us.
        unsafe {
            let access = libc::PROT_READ | libc::PROT_WRITE;
            let words =
                libc::mmap(std::ptr::null_mut(), Channel::BYTES, access, libc::MAP_SHARED, descriptor, 0);
            if words == libc::MAP_FAILED
                || libc::fcntl(descriptor, libc::F_ADD_SEALS, libc::F_SEAL_SHRINK) != 0
            {
                return Err(io::Error::last_os_error());
            }
            let address = format!("{name}:/proc/{}/fd/{descriptor}", pid.display());
            Ok(SharedMemory { words: words.cast(), address, name, _file: file })
        }
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn channel(&self) -> Channel<'_> {
        // SAFETY: the mapping has this size and lives as long as `self`; atomics allow for other writers.
        let words = unsafe { std::slice::from_raw_parts(self.words, Channel::WORDS) };
        Channel::new(words).expect("the memory has a channel's size")
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and no channel outlives `self`.
        unsafe { libc::munmap(self.words.cast_mut().cast(), Channel::BYTES) };
    }
}
