//! Reads an engine's own structures in guarded work, without a system call for each page.

use core::{ptr, slice};

use skink_sampler::LiveMemory;
use skink_unwind::Memory;

/// Nothing is mapped below this address, so a field of a null pointer lies there.
const FIRST_PAGE_END: u64 = 4096;

pub struct Heap(LiveMemory);

impl Heap {
    /// # Safety
    /// Reading bytes may fault. So it must be done in guarded work, or at addresses that are known to be valid.
    pub unsafe fn new() -> Self {
        Heap(LiveMemory::checked())
    }

    #[inline]
    fn read(&self, address: u64, length: usize) -> Option<&[u8]> {
        let is_possible = address >= FIRST_PAGE_END && address.checked_add(length as u64).is_some();
        // SAFETY: the caller of `new` has vouched that a fault only abandons the work. The bytes are only copied and
        // compared.
        is_possible
            .then(|| unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(address as usize), length) })
    }
}

impl skink_cpython::Memory for Heap {
    fn word(&mut self, address: u64) -> Option<u64> {
        self.0.word(address)
    }

    fn object_bytes(&self, address: u64, length: usize) -> Option<&[u8]> {
        self.read(address, length)
    }
}

impl skink_hotspot::Heap for Heap {
    #[inline]
    fn bytes(&self, address: u64, length: usize) -> Option<&[u8]> {
        self.read(address, length)
    }
}
