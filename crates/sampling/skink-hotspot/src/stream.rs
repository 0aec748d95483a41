//! Reads HotSpot's compressed integers, whose encoding is called UNSIGNED5.
//!
//! An integer has up to five bytes, least significant first, each worth 64 times the one before. The 64 highest byte
//! values mean that another byte follows.

use crate::Heap;

const FIRST_HIGH_BYTE: u8 = 192;
const MAX_BYTES: u32 = 5;

pub struct Stream<'a, H> {
    pub heap: &'a H,
    pub address: u64,
    /// How many of the lowest byte values the encoding leaves out.
    pub excluded_bytes: u8,
}

impl<H: Heap> Stream<'_, H> {
    pub fn byte(&mut self) -> Option<u8> {
        self.address += 1;
        self.heap.u8(self.address - 1)
    }

    pub fn unsigned(&mut self) -> Option<u32> {
        let mut sum = 0_u32;
        for index in 0..MAX_BYTES {
            let byte = self.byte()?;
            sum = sum.wrapping_add(u32::from(byte.checked_sub(self.excluded_bytes)?) << (6 * index));
            if byte < FIRST_HIGH_BYTE {
                break;
            }
        }
        Some(sum)
    }

    /// The sign is in the lowest bit.
    pub fn signed(&mut self) -> Option<i32> {
        self.unsigned().map(|value| (value >> 1) as i32 ^ -((value & 1) as i32))
    }
}
