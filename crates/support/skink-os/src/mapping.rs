//! Memory that the recorder shares with profiled processes.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::mem::ManuallyDrop;
use std::os::fd::AsRawFd;
use std::sync::atomic::AtomicU64;
use std::{ptr, slice};

/// A writable mapping of a whole file. Other processes write to it too, so it is only accessed through atomics.
pub struct SharedMapping {
    start: *mut libc::c_void,
    bytes: usize,
}

impl SharedMapping {
    /// Maps `file`, or fails if its size is not `bytes`. A page costs no memory until it is touched.
    ///
    /// The file should come from `sealed_memory_file`: if it shrinks, an access raises `SIGBUS`.
    pub fn new(mut file: &File, bytes: usize) -> io::Result<Self> {
        if file.seek(SeekFrom::End(0))? != bytes as u64 {
            return Err(io::Error::other("the shared memory has the wrong size"));
        }
        Self::of_start(file, bytes)
    }

    /// Maps the first `bytes` of `file`. If the file is shorter, an access raises `SIGBUS`.
    pub fn of_start(file: &File, bytes: usize) -> io::Result<Self> {
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_NORESERVE);
        // SAFETY: a new mapping at an address that the kernel picks overlaps no existing memory.
        let start = unsafe { libc::mmap(ptr::null_mut(), bytes, access, flags, file.as_raw_fd(), 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(SharedMapping { start, bytes })
    }

    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is page-aligned, has this size and lives as long as `self`.
        unsafe { slice::from_raw_parts(self.start.cast(), self.bytes / 8) }
    }

    /// Keeps the memory mapped for the rest of the process's life.
    pub fn leak(self) -> &'static [AtomicU64] {
        let this = ManuallyDrop::new(self);
        // SAFETY: the mapping is page-aligned, has this size and is now never unmapped.
        unsafe { slice::from_raw_parts(this.start.cast(), this.bytes / 8) }
    }

    pub fn exclude_from_core_dumps(&self) {
        // SAFETY: the range is this mapping, and the advice changes none of its content.
        unsafe { libc::madvise(self.start, self.bytes, libc::MADV_DONTDUMP) };
    }
}

impl Drop for SharedMapping {
    fn drop(&mut self) {
        // SAFETY: this value owns the mapping, and no borrow of its words outlives it.
        unsafe { libc::munmap(self.start, self.bytes) };
    }
}
