//! Tunes glibc's allocator: for little memory while the target runs, and for speed once it has exited.

use std::ffi::c_int;

/// Gives each large block a mapping of its own, which freeing returns to the kernel. By default glibc stops doing so
/// once it has freed one, and the buffers for reading symbols would then stay resident.
pub fn keep_heap_small() {
    const LARGE_BLOCK_BYTES: c_int = 256 << 10;
    // SAFETY: the call changes only where glibc puts new blocks.
    unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES) };
}

pub fn release_free_pages() {
    // SAFETY: the call touches no block that is in use.
    unsafe { libc::malloc_trim(0) };
}

/// Keeps freed memory for reuse. Building and saving a profile would otherwise spend much of its time in page faults.
pub fn favor_speed() {
    const LARGEST_THRESHOLD_BYTES: c_int = 32 << 20;
    const GROWTH_BYTES: c_int = 4 << 20;
    // SAFETY: the calls change only where glibc puts new blocks.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGEST_THRESHOLD_BYTES);
        libc::mallopt(libc::M_TRIM_THRESHOLD, c_int::MAX);
        libc::mallopt(libc::M_TOP_PAD, GROWTH_BYTES);
    }
}
