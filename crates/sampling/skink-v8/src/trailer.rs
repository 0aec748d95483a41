//! A record's trailer as a series of sections, each a 32-bit length and that many bytes.

use bytemuck::{Pod, Zeroable};
use skink_unwind::Memory;
use skink_wire::ring::MAX_PAYLOAD_WORDS;

use crate::heap::{Bytes, Heap, Object, copy};

/// This leaves room in a message for the record itself.
const CAPACITY: usize = 8 * MAX_PAYLOAD_WORDS - 256;
const LENGTH_BYTES: usize = 4;

/// A name or a URL is truncated after this many UTF-16 units.
pub const MAX_STRING_UNITS: usize = 4096;

#[derive(Zeroable)]
pub struct Trailer {
    used: usize,
    bytes: [u8; CAPACITY],
}

impl Trailer {
    pub fn clear(&mut self) -> &mut Self {
        self.used = 0;
        self
    }

    pub fn bytes(&self) -> &[u8] {
        self.bytes.get(..self.used).unwrap_or_default()
    }

    /// Adds a section. `fill` gets all the room that is left, and returns how much of it the section takes.
    pub fn section(&mut self, fill: impl FnOnce(&mut [u8]) -> Option<usize>) -> Option<()> {
        let (header, room) = self.bytes.get_mut(self.used..)?.split_first_chunk_mut::<LENGTH_BYTES>()?;
        let length = fill(room)?;
        *header = (length as u32).to_le_bytes();
        self.used += LENGTH_BYTES + length;
        Some(())
    }

    pub fn items<T: Pod>(&mut self, items: impl IntoIterator<Item = T>) -> Option<()> {
        self.section(|room| {
            let mut slots = room.chunks_exact_mut(size_of::<T>());
            items.into_iter().try_fold(0, |length, item| {
                slots.next()?.copy_from_slice(bytemuck::bytes_of(&item));
                Some(length + size_of::<T>())
            })
        })
    }

    pub fn table(&mut self, memory: &mut impl Memory, table: Bytes) -> Option<()> {
        self.section(|room| copy(memory, table.address, room.get_mut(..table.length)?).map(|()| table.length))
    }

    /// Adds a table that is only needed for lines. If it is too large for a message, the section is empty.
    pub fn table_if_room(&mut self, memory: &mut impl Memory, table: Bytes) -> Option<()> {
        const LATER_HEADERS: usize = 4 * LENGTH_BYTES;
        let fits = self.used + table.length + LATER_HEADERS <= CAPACITY;
        self.table(memory, if fits { table } else { Bytes::default() })
    }

    /// Adds a string as little-endian UTF-16. `None` gives an empty section.
    pub fn string<M: Memory>(&mut self, heap: &mut Heap<M>, string: Option<Object>) -> Option<()> {
        self.short_string(heap, string, MAX_STRING_UNITS)
    }

    /// Like [`string`](Self::string), and truncates after `units`.
    pub fn short_string<M: Memory>(
        &mut self,
        heap: &mut Heap<M>,
        string: Option<Object>,
        units: usize,
    ) -> Option<()> {
        self.section(|room| match string {
            Some(string) => heap.copy_string(string, room.get_mut(..2 * units)?),
            None => Some(0),
        })
    }
}

/// Reads a trailer. Sections that are missing or malformed are empty.
pub struct Sections<'a>(pub &'a [u8]);

impl<'a> Sections<'a> {
    pub fn bytes(&mut self) -> &'a [u8] {
        let header = self.0.split_first_chunk::<LENGTH_BYTES>();
        let parts =
            header.and_then(|(length, rest)| rest.split_at_checked(u32::from_le_bytes(*length) as usize));
        let (section, rest) = parts.unwrap_or_default();
        self.0 = rest;
        section
    }

    pub fn items<T: Pod>(&mut self) -> impl Iterator<Item = T> + use<'a, T> {
        self.bytes().chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }
}
