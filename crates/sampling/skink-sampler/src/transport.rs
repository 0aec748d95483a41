//! The memory through which a session's records reach the recorder.

use core::ffi::{CStr, c_int};
use core::sync::atomic::AtomicU64;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;

use skink_os::SharedMapping;
use skink_wire::Channel;

use crate::handler::system;

/// The memory of a [`Channel`]. It serves any number of sessions in turn, with either kind of thread discovery.
///
/// Dropping it frees the pages but not the address range, since a preempted handler may still access that. From then
/// on the range reads as zeros, which is a closed channel.
pub struct Transport {
    words: &'static [AtomicU64],
}

impl Transport {
    /// Allocates memory for a recorder inside this process.
    pub fn private() -> io::Result<Self> {
        let memory = system::map_private(Channel::BYTES).ok_or_else(io::Error::last_os_error)?;
        // SAFETY: the mapping has this size and is never unmapped, and zeros are valid atomics.
        let words = unsafe { core::slice::from_raw_parts(memory.as_ptr().cast(), Channel::WORDS) };
        Ok(Transport { words })
    }

    /// Maps the sealed memory file of a recorder in another process.
    pub fn shared(path: &CStr) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(OsStr::from_bytes(path.to_bytes()))?;
        Ok(Transport { words: SharedMapping::new(&file, Channel::BYTES)?.leak() })
    }

    /// Maps a recorder's sealed memory file in place of the memory so far, so that many sessions need one address range.
    pub fn share(&self, file: &File) -> io::Result<()> {
        if file.metadata()?.len() != Channel::BYTES as u64 {
            return Err(io::Error::other("the shared memory has the wrong size"));
        }
        self.replace(libc::MAP_SHARED, file.as_raw_fd())
    }

    /// Frees the pages. The range then reads as zeros, which is a closed channel.
    pub fn release(&self) {
        _ = self.replace(libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1);
    }

    fn replace(&self, kind: c_int, descriptor: c_int) -> io::Result<()> {
        let (start, access) = (self.words.as_ptr().cast_mut().cast(), libc::PROT_READ | libc::PROT_WRITE);
        let flags = libc::MAP_FIXED | libc::MAP_NORESERVE | kind;
        // SAFETY: the range is this transport's own mapping, which the kernel replaces in one step. Its other users
        // access it through atomics, to which this looks like another writer's stores.
        let mapped = unsafe { libc::mmap(start, Channel::BYTES, access, flags, descriptor, 0) };
        if mapped == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    pub fn channel(&self) -> Channel<'static> {
        Channel::new(self.words).expect("the memory has a channel's size")
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        self.release();
    }
}
