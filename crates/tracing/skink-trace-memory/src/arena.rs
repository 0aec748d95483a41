//! A bump allocator in shared memory. Any process can allocate from it, and nothing is ever freed. Pages cost nothing
//! until they are used.

use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering};

use skink_os::SharedMapping;

use crate::records::{Header, Listed, Record};
use crate::word::{Bits, Ref, Text, Word};

#[derive(Clone, Copy)]
pub struct Arena(&'static [AtomicU64; Arena::WORDS]);

impl Arena {
    pub const BYTES: usize = 1 << 30;
    const WORDS: usize = Self::BYTES / 8;

    /// Maps an existing arena for the rest of the process's life.
    pub fn map(file: &File) -> io::Result<Self> {
        let mapping = SharedMapping::new(file, Self::BYTES)?;
        mapping.exclude_from_core_dumps();
        mapping.leak().try_into().map(Arena).map_err(io::Error::other)
    }

    /// Counts this program in the header of an arena that it could not map whole.
    pub fn report_unmapped(file: &File) {
        if let Ok(header) = SharedMapping::of_start(file, size_of::<Header>()) {
            header.words()[offset_of!(Header, unmapped_programs) / 8].fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Creates an empty arena, and the memory file through which other processes can map it.
    #[cfg(feature = "recorder")]
    pub fn create() -> io::Result<(Self, File)> {
        let file = skink_os::sealed_memory_file(crate::MEMORY_NAME, Self::BYTES)?;
        let arena = Self::map(&file)?;
        arena.header().used_words.set(size_of::<Header>() as u64 / 8);
        Ok((arena, file))
    }

    #[inline(always)]
    pub fn header(self) -> &'static Header {
        // SAFETY: the memory is far larger than a header, which consists only of words.
        unsafe { &*self.0.as_ptr().cast() }
    }

    #[inline(always)]
    pub fn get<T: Record>(self, offset: Ref<T>) -> Option<&'static T> {
        let start = offset.0 as usize;
        let words = self.0.get(start..start + size_of::<T>() / 8).filter(|_| start != 0)?;
        // SAFETY: a record consists only of words, and the slice has enough of them.
        Some(unsafe { &*words.as_ptr().cast() })
    }

    /// Returns a record's offset.
    #[inline(always)]
    pub fn offset_of<T: Record>(self, record: &T) -> Ref<T> {
        Ref::at((std::ptr::from_ref(record).addr().wrapping_sub(self.0.as_ptr().addr()) / 8) as u32)
    }

    /// Allocates zeroed words, and returns them with their offset. Returns `None` if the arena is full.
    pub fn take_words(self, count: usize) -> Option<(u32, &'static [AtomicU64])> {
        let grow = |used: u64| used.checked_add(count as u64).filter(|&end| end <= Self::WORDS as u64);
        let Ok(start) = self.header().used_words.0.try_update(Ordering::Relaxed, Ordering::Relaxed, grow)
        else {
            self.header().is_full.set(1);
            return None;
        };
        Some((start as u32, self.words(start as u32, count)?))
    }

    pub fn words(self, offset: u32, count: usize) -> Option<&'static [AtomicU64]> {
        self.0.get(offset as usize..)?.get(..count)
    }

    pub fn is_half_full(self) -> bool {
        self.header().used_words.get() > Self::WORDS as u64 / 2
    }

    /// Allocates a zeroed record.
    pub fn take<T: Record>(self) -> Option<&'static T> {
        self.get(Ref::at(self.take_words(size_of::<T>() / 8)?.0))
    }

    /// Adds a new record to a list. `fill` initializes it before other threads can see it.
    pub fn push<T: Listed>(self, list: &Word<Ref<T>>, fill: impl FnOnce(&T)) -> Option<&'static T> {
        let record = self.take::<T>()?;
        fill(record);
        _ = list.0.try_update(Ordering::Release, Ordering::Relaxed, |first| {
            record.next().set(Bits::from_bits(first));
            Some(self.offset_of(record).to_bits())
        });
        Some(record)
    }

    /// Returns a list's records, oldest first. A corrupted list ends early.
    pub fn list<T: Listed>(self, list: &Word<Ref<T>>) -> Vec<&'static T> {
        let mut seen = std::collections::HashSet::new();
        let first = self.get(Bits::from_bits(list.0.load(Ordering::Acquire)));
        let all = std::iter::successors(first, |record: &&T| self.get(record.next().get()));
        let mut records: Vec<_> = all.take_while(|record| seen.insert(self.offset_of(*record).0)).collect();
        records.reverse();
        records
    }

    /// Returns the newest record that `is_it` accepts. Unlike [`list`](Self::list), it does not allocate.
    pub fn find<T: Listed>(self, list: &Word<Ref<T>>, is_it: impl Fn(&T) -> bool) -> Option<&'static T> {
        let first = self.get(Bits::from_bits(list.0.load(Ordering::Acquire)));
        let all = std::iter::successors(first, |record: &&T| self.get(record.next().get()));
        // A corrupted list may be a cycle.
        all.take(Self::BYTES / size_of::<T>()).find(|record| is_it(record))
    }

    pub fn add_text(self, bytes: &[u8]) -> Ref<Text> {
        let Some((offset, [length, words @ ..])) = self.take_words(1 + bytes.len().div_ceil(8)) else {
            return Ref::NONE;
        };
        length.store(bytes.len() as u64, Ordering::Relaxed);
        for (word, piece) in words.iter().zip(bytes.chunks(8)) {
            let packed = piece.iter().rev().fold(0, |packed, &byte| packed << 8 | u64::from(byte));
            word.store(packed, Ordering::Relaxed);
        }
        Ref::at(offset)
    }

    pub fn bytes(self, text: Ref<Text>) -> Vec<u8> {
        self.bytes_up_to(text, 1 << 20)
    }

    /// Returns at most the first `limit` bytes.
    pub fn bytes_up_to(self, text: Ref<Text>, limit: usize) -> Vec<u8> {
        let length = self.0.get(text.0 as usize).filter(|_| text.0 != 0);
        let length = length.map_or(0, |length| length.load(Ordering::Relaxed).min(limit as u64)) as usize;
        let words = self.words(text.0.wrapping_add(1), length.div_ceil(8)).unwrap_or_default();
        words.iter().flat_map(|word| word.load(Ordering::Relaxed).to_le_bytes()).take(length).collect()
    }

    pub fn text(self, text: Ref<Text>) -> String {
        String::from_utf8_lossy(&self.bytes(text)).into_owned()
    }

    /// Splits a text into items that each end in a NUL.
    pub fn items(self, text: Ref<Text>) -> Vec<String> {
        self.text(text).split_terminator('\0').map(str::to_owned).collect()
    }
}
