//! A map of address ranges that a signal handler can read while any thread changes it.
//!
//! It is a skip list. Writers take a lock. Readers only count themselves in and out, and a node that has been
//! removed is freed once a writer has seen that count at zero.

use std::ops::Range;
use std::ptr;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

cfg_select! {
    loom => {
        use loom::sync::atomic::{AtomicPtr, AtomicUsize};
        use loom::sync::{Mutex, MutexGuard};
        const LEVELS: usize = 2;
    }
    _ => {
        use std::sync::atomic::{AtomicPtr, AtomicUsize};
        use std::sync::{Mutex, MutexGuard};
        /// Each level has a quarter of the nodes of the one below, so this suits some millions of nodes.
        const LEVELS: usize = 11;
    }
}

type Links<T> = [AtomicPtr<Node<T>>; LEVELS];

/// With the fields in this order, a search mostly reads one cache line of each node.
#[repr(C)]
struct Node<T> {
    range: Range<u64>,
    next: Links<T>,
    value: T,
}

pub struct Table<T> {
    first: Links<T>,
    readers: AtomicUsize,
    writing: Mutex<Writing<T>>,
}

struct Writing<T> {
    /// Unlinked nodes that a reader may still be visiting.
    removed: Vec<*mut Node<T>>,
    random: u64,
}

// SAFETY: the table owns its nodes, whose values any thread may read or drop.
unsafe impl<T: Send + Sync> Send for Table<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Table<T> {}

pub struct Writer<'a, T> {
    table: &'a Table<T>,
    writing: MutexGuard<'a, Writing<T>>,
}

impl<T> Table<T> {
    const SEED: u64 = 0x9e37_79b9_7f4a_7c15;

    #[cfg(not(loom))]
    pub const fn new() -> Self {
        let writing = Mutex::new(Writing { removed: Vec::new(), random: Self::SEED });
        Table {
            first: [const { AtomicPtr::new(ptr::null_mut()) }; LEVELS],
            readers: AtomicUsize::new(0),
            writing,
        }
    }

    #[cfg(loom)]
    pub fn new() -> Self {
        let writing = Mutex::new(Writing { removed: Vec::new(), random: Self::SEED });
        Table { first: no_links(), readers: AtomicUsize::new(0), writing }
    }

    /// Calls `look` with the start and the value of the range that contains `key`. It never waits or allocates.
    #[inline]
    pub fn find<R>(&self, key: u64, look: impl FnOnce(u64, &T) -> R) -> Option<R> {
        self.reading(|| {
            // SAFETY: no node is freed while this reader is counted.
            let node = unsafe { self.last_up_to(key, |_, _| {}) }?;
            (key < node.range.end).then(|| look(node.range.start, &node.value))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.first[0].load(Relaxed).is_null()
    }

    /// Like [`find`](Self::find), for every range in ascending order.
    pub fn for_each(&self, mut look: impl FnMut(&Range<u64>, &T)) {
        self.reading(|| {
            let mut links = &self.first;
            // SAFETY: no node is freed while this reader is counted.
            while let Some(node) = unsafe { links[0].load(Acquire).as_ref() } {
                look(&node.range, &node.value);
                links = &node.next;
            }
        })
    }

    #[inline]
    fn reading<R>(&self, read: impl FnOnce() -> R) -> R {
        self.readers.fetch_add(1, Acquire);
        let result = read();
        self.readers.fetch_sub(1, Release);
        result
    }

    /// Returns the last node that starts at `key` or before. `passed` gets the link that leads past it at each level.
    ///
    /// # Safety
    /// No node may be freed while the result is in use.
    #[inline]
    unsafe fn last_up_to<'a>(
        &'a self,
        key: u64,
        mut passed: impl FnMut(usize, &'a AtomicPtr<Node<T>>),
    ) -> Option<&'a Node<T>> {
        let (mut last, mut links) = (None, &self.first);
        for level in (0..LEVELS).rev() {
            // SAFETY: a link is null or leads to a whole node, which the caller keeps from being freed.
            let next = |links: &Links<T>| unsafe { links[level].load(Acquire).as_ref() };
            while let Some(node) = next(links).filter(|node| node.range.start <= key) {
                (last, links) = (Some(node), &node.next);
            }
            passed(level, &links[level]);
        }
        last
    }

    pub fn write(&self) -> Writer<'_, T> {
        Writer { table: self, writing: self.writing.lock().unwrap_or_else(PoisonError::into_inner) }
    }
}

impl<'a, T> Writer<'a, T> {
    /// Adds a range, which must not be empty. If it overlaps another, the error is the start of that one.
    pub fn insert(&mut self, range: Range<u64>, value: T) -> Result<(), u64> {
        let (last, before) = self.search(range.end - 1);
        if let Some(other) = last.filter(|other| other.range.end > range.start) {
            return Err(other.range.start);
        }
        let (height, next) = (self.random_height(), no_links());
        next.iter().zip(before).take(height).for_each(|(own, link)| own.store(link.load(Relaxed), Relaxed));
        let node = Box::into_raw(Box::new(Node { range, next, value }));
        before.iter().take(height).for_each(|link| link.store(node, Release));
        Ok(())
    }

    /// Returns the start of a range that overlaps this one, other than the one that starts at `except`.
    pub fn overlap(&self, range: &Range<u64>, except: u64) -> Option<u64> {
        let last = self.search(range.end - 1).0?;
        let last = if last.range.start == except { self.search(except.checked_sub(1)?).0? } else { last };
        (last.range.end > range.start).then_some(last.range.start)
    }

    /// `start` must not be 0.
    pub fn remove(&mut self, start: u64) {
        let (_, before) = self.search(start - 1);
        let pointer = before[0].load(Relaxed);
        // SAFETY: only a writer frees nodes, and none that is linked.
        let Some(node) = unsafe { pointer.as_ref() }.filter(|node| node.range.start == start) else { return };
        for (link, next) in before.iter().zip(&node.next).filter(|(link, _)| link.load(Relaxed) == pointer) {
            link.store(next.load(Relaxed), Release);
        }
        self.writing.removed.push(pointer);
        // A plain load would not do: a reader that counts itself in after this must see the links as they are now.
        if self.table.readers.fetch_add(0, AcqRel) == 0 {
            // SAFETY: no reader is in these nodes, and no link leads to them.
            self.writing.removed.drain(..).for_each(|node| drop(unsafe { Box::from_raw(node) }));
        }
    }

    /// Resets the count of readers in the child of a `fork`, where their threads do not exist.
    pub fn forget_readers(&mut self) {
        self.table.readers.store(0, Relaxed);
    }

    fn search(&self, key: u64) -> (Option<&'a Node<T>>, [&'a AtomicPtr<Node<T>>; LEVELS]) {
        let mut before = self.table.first.each_ref();
        // SAFETY: only a writer frees nodes, and this one uses no result after it has.
        (unsafe { self.table.last_up_to(key, |level, link| before[level] = link) }, before)
    }

    fn random_height(&mut self) -> usize {
        let random = &mut self.writing.random;
        *random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        1 + random.leading_zeros() as usize / if cfg!(loom) { 1 } else { 2 }
    }
}

fn no_links<T>() -> Links<T> {
    std::array::from_fn(|_| AtomicPtr::new(ptr::null_mut()))
}

impl<T> Drop for Table<T> {
    fn drop(&mut self) {
        let mut nodes = std::mem::take(&mut self.write().writing.removed);
        // SAFETY: nobody else has the table, and each node is either linked or listed as removed.
        unsafe {
            let next = |node: &*mut Node<T>| Some(node.as_ref()?.next[0].load(Relaxed));
            nodes.extend(
                std::iter::successors(Some(self.first[0].load(Relaxed)), next).filter(|node| !node.is_null()),
            );
            nodes.into_iter().for_each(|node| drop(Box::from_raw(node)));
        }
    }
}
