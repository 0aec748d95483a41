//! Reads V8's strings, which are trees of pieces with one or two bytes for each UTF-16 unit.

use skink_unwind::Memory;

use crate::heap::{Heap, Object, copy};

const FIRST_OTHER_TYPE: u16 = 0x80;
const REPRESENTATION_MASK: u16 = 7;
const SEQUENTIAL: u16 = 0;
const CONS: u16 = 1;
const EXTERNAL: u16 = 2;
const SLICED: u16 = 3;
const THIN: u16 = 5;
const ONE_BYTE: u16 = 8;
/// An external string with this bit does not keep the address of its characters.
const UNCACHED: u16 = 16;

const LENGTH: u64 = 12;
/// Depending on the representation, this field has the characters, the first half, the parent or the actual string.
const FIRST: u64 = 16;
/// This field has the second half, the offset into the parent or the address of external characters.
const SECOND: u64 = 24;

/// V8 flattens a script's source, so only a name that a program has built up can be deeper than a few levels.
const MAX_DEPTH: usize = 64;

/// Characters that lie together in memory.
#[derive(Clone, Copy)]
pub struct Piece {
    pub address: u64,
    pub units: u32,
    pub unit_bytes: u32,
}

impl<M: Memory> Heap<'_, M> {
    /// Returns `None` if the object is not a string.
    pub fn string_length(&mut self, string: Object) -> Option<u32> {
        (self.type_of(string)? < FIRST_OTHER_TYPE).then(|| self.u32(string, LENGTH))?
    }

    /// Returns `None` unless the field holds a string that is not empty.
    pub fn string_field(&mut self, object: Object, offset: u64) -> Option<Object> {
        self.field(object, offset).filter(|&string| self.string_length(string).is_some_and(|units| units > 0))
    }

    /// Returns the piece that begins at `offset`. It is never empty.
    pub fn piece(&mut self, mut string: Object, mut offset: u32) -> Option<Piece> {
        let mut units = u32::MAX;
        for _ in 0..MAX_DEPTH {
            units = units.min(self.string_length(string)?.checked_sub(offset).filter(|&left| left > 0)?);
            let kind = self.type_of(string)?;
            let unit_bytes = if kind & ONE_BYTE == 0 { 2 } else { 1 };
            let at = |start: u64| {
                let address = start.checked_add(u64::from(offset) * u64::from(unit_bytes))?;
                Some(Piece { address, units, unit_bytes })
            };
            string = match kind & REPRESENTATION_MASK {
                SEQUENTIAL => return at(string.0 + FIRST),
                EXTERNAL if kind & UNCACHED == 0 => return at(self.word(string, SECOND)?),
                CONS => {
                    let first = self.field(string, FIRST)?;
                    match offset.checked_sub(self.string_length(first)?) {
                        None => first,
                        Some(into_second) => {
                            offset = into_second;
                            self.field(string, SECOND)?
                        }
                    }
                }
                SLICED => {
                    offset = offset.checked_add(self.smi(string, SECOND)?.try_into().ok()?)?;
                    self.field(string, FIRST)?
                }
                THIN => self.field(string, FIRST)?,
                _ => return None,
            };
        }
        None
    }

    /// Copies as much of the string as fits, as little-endian UTF-16. Returns the number of bytes written.
    pub fn copy_string(&mut self, string: Object, out: &mut [u8]) -> Option<usize> {
        let (wanted, mut done) = ((self.string_length(string)? as usize).min(out.len() / 2), 0);
        while done < wanted {
            let piece = self.piece(string, done as u32)?;
            let units = (piece.units as usize).min(wanted - done);
            let room = out.get_mut(2 * done..2 * (done + units))?;
            copy(self.memory, piece.address, room.get_mut(..units * piece.unit_bytes as usize)?)?;
            if piece.unit_bytes == 1 {
                // The loop runs backwards, so that no byte is overwritten before it has been widened.
                for index in (0..units).rev() {
                    let unit = [*room.get(index)?, 0];
                    room.get_mut(2 * index..2 * index + 2)?.copy_from_slice(&unit);
                }
            }
            done += units;
        }
        Some(2 * done)
    }
}
