//! An array in its own private mapping. A probe may run inside the program's allocator, so it cannot use that.

use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::slice;

pub struct Pages<T: Copy> {
    start: NonNull<T>,
    length: usize,
}

impl<T: Copy> Pages<T> {
    pub const EMPTY: Self = Pages { start: NonNull::dangling(), length: 0 };

    /// Allocates `length` items: first those of `old`, and then copies of `filler`.
    pub fn new(length: usize, old: &[T], filler: T) -> Option<Self> {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is new, aligned and large enough, and every item is written before it is used.
        unsafe {
            let memory =
                libc::mmap(ptr::null_mut(), length.checked_mul(size_of::<T>())?, access, kind, -1, 0);
            let start = NonNull::new(memory.cast::<T>()).filter(|_| memory != libc::MAP_FAILED)?;
            (0..length).for_each(|index| start.add(index).write(*old.get(index).unwrap_or(&filler)));
            Some(Pages { start, length })
        }
    }
}

impl<T: Copy> Deref for Pages<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: `new` has initialized this many items.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.length) }
    }
}

impl<T: Copy> DerefMut for Pages<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: `new` has initialized this many items, and only this value refers to them.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.length) }
    }
}

impl<T: Copy> Drop for Pages<T> {
    fn drop(&mut self) {
        if self.length > 0 {
            // SAFETY: the mapping is the one that `new` made.
            unsafe { libc::munmap(self.start.as_ptr().cast(), self.length * size_of::<T>()) };
        }
    }
}
