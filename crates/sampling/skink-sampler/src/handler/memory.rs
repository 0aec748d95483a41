//! Reads the process's own memory through pointers that may be garbage.
//!
//! The kernel is asked whether a page is readable before the first access. So a read can fault only if another thread
//! unmaps the page just after that check.

use core::ops::Range;
use core::ptr;

use skink_unwind::Memory;

use super::system;
use crate::arch;

/// Readability is checked in units of this size, which is the smallest page size of any architecture.
const PAGE: u64 = 4096;
const NO_PAGE: u64 = u64::MAX;
/// Describing one function from an engine's heap touches about a dozen pages.
const CACHED_PAGES: usize = 64;

/// Memory access for one walk. The thread's own stack is read directly, and any other page is checked once.
pub struct LiveMemory {
    trusted: Range<u64>,
    readable_pages: [u64; CACHED_PAGES],
}

impl LiveMemory {
    pub fn new(stack: &Range<u64>, stack_pointer: u64) -> Self {
        let trusted = if stack.contains(&stack_pointer) {
            stack_pointer.saturating_sub(arch::RED_ZONE).max(stack.start)..stack.end
        } else {
            0..0
        };
        LiveMemory { trusted, readable_pages: [NO_PAGE; _] }
    }

    /// Returns a reader that trusts no stack, and so checks every page.
    pub fn checked() -> Self {
        Self::new(&(0..0), 0)
    }

    /// Whether the addresses lie in the thread's own stack, so that reading them costs no system call.
    #[inline]
    pub fn trusts(&self, addresses: Range<u64>) -> bool {
        self.trusted.start <= addresses.start && addresses.end <= self.trusted.end
    }

    #[inline]
    fn is_readable(&mut self, address: u64) -> bool {
        let page = address / PAGE;
        // Engines align their heaps' pages, so the low bits alone would collide.
        let index = (page ^ page >> 6) as usize % CACHED_PAGES;
        let Some(slot) = self.readable_pages.get_mut(index) else { return false };
        // The probe is of this word and not of the page's first, which may have a different memory tag.
        if *slot != page && system::is_readable(address - address % 8) {
            *slot = page;
        }
        *slot == page
    }

    /// Copies the C string at `address`, as far as it is readable and fits. Returns its length.
    pub fn copy_string(&mut self, address: u64, buffer: &mut [u8]) -> usize {
        let bytes = (address..)
            .map_while(|address| self.code(address).first().copied())
            .take_while(|&byte| byte != 0);
        buffer.iter_mut().zip(bytes).map(|(to, from)| *to = from).count()
    }
}

impl Memory for LiveMemory {
    #[inline]
    fn word(&mut self, address: u64) -> Option<u64> {
        let last = address.checked_add(7)?;
        let readable = (address >= self.trusted.start && last < self.trusted.end)
            || (self.is_readable(address) && self.is_readable(last));
        // SAFETY: all eight bytes are mapped and readable.
        readable.then(|| unsafe { ptr::with_exposed_provenance::<u64>(address as usize).read_unaligned() })
    }

    fn code(&mut self, address: u64) -> &[u8] {
        if !self.is_readable(address) {
            return &[];
        }
        // SAFETY: the page is readable, and the slice ends with it. A JIT may be patching these bytes,
        // which can mislead their reader but cannot take it out of the slice.
        unsafe {
            core::slice::from_raw_parts(
                ptr::with_exposed_provenance(address as usize),
                (PAGE - address % PAGE) as usize,
            )
        }
    }

    #[inline]
    fn strip(&self, return_address: u64) -> u64 {
        arch::strip(return_address)
    }

    fn vector_bytes(&self) -> Option<u64> {
        arch::vector_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bad_pointers_give_nothing() {
        let value = Box::new(0x1234_5678_9abc_def0_u64);
        let mut memory = LiveMemory::checked();
        assert_eq!(memory.word(ptr::from_ref(&*value).expose_provenance() as u64), Some(*value));
        for address in [0, 8, 1 << 47, 1 << 63, u64::MAX - 8, u64::MAX] {
            assert_eq!(memory.word(address), None, "{address:#x}");
            assert!(memory.code(address).is_empty());
        }
    }
}
