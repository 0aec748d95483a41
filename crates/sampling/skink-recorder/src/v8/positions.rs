//! V8's tables from an offset in code to a source position.

use skink_v8::Version;

use crate::code::{Code, Position};

/// The opcodes that widen the operands of the next bytecode are 0 and 1.
const PREFIXES: u8 = 2;

/// Reads a number in base 128, with the lowest digit first.
pub fn varint(bytes: &mut impl Iterator<Item = u8>) -> Option<u64> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = bytes.next()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

fn zigzag(number: u64) -> i64 {
    (number >> 1).cast_signed() ^ -(number & 1).cast_signed()
}

/// Unpacks V8's `SourcePosition`. It holds each of its two numbers plus one, so that 0 means none.
pub fn position(packed: u64) -> Position {
    let field = |shift: u32, bits: u32| ((packed >> shift) as u32 % (1 << bits)).checked_sub(1);
    // A position with the lowest bit set is in V8's own C++ source.
    Position { script_offset: field(1, 30).filter(|_| packed & 1 == 0), inside: field(31, 16) }
}

/// Decodes a source position table, as far as it is well formed. `shift` is added to each offset. A function's entry
/// is at offset -1.
pub fn source_positions(table: &[u8], version: Version, shift: i64) -> Vec<(u32, Position)> {
    let (mut bytes, mut offset, mut packed) = (table.iter().copied(), shift - 1, 0u64);
    let entry = || {
        let step = varint(&mut bytes)?;
        // The debugger's flags are in the lowest two bits, or in the sign in older versions.
        offset = offset.checked_add((step >> if version.node >= 25 { 2 } else { 1 }).try_into().ok()?)?;
        packed = packed.wrapping_add_signed(zigzag(varint(&mut bytes)?));
        Some((offset.max(0).try_into().ok()?, position(packed)))
    };
    // An entry takes at least two bytes.
    let mut entries = Vec::with_capacity(table.len() / 2 + 1);
    entries.extend(std::iter::from_fn(entry));
    entries
}

/// Derives the positions of Sparkplug code, which compiles the bytecodes in order. `lengths` has the size of the
/// machine code for the prologue, and then for each bytecode. Returns `None` unless it matches `bytecode` exactly.
pub fn sparkplug_positions(
    lengths: &[u8],
    bytecode: &[u8],
    sizes: &[Vec<u8>],
    interpreted: &Code,
) -> Option<Vec<(u32, Position)>> {
    let mut lengths = lengths.iter().copied();
    let mut position_at = interpreted.positions_in_order();
    let (mut entries, mut start, mut offset) = (vec![(0, position_at(0))], varint(&mut lengths)?, 0);
    while let Some(&first) = bytecode.get(offset) {
        let position = position_at(offset + 1);
        if entries.last().is_none_or(|&(_, last)| last != position) {
            entries.push((start.try_into().ok()?, position));
        }
        let (scale, prefix) = if first < PREFIXES { (usize::from(first) + 1, 1) } else { (0, 0) };
        let size =
            *sizes.get(scale)?.get(usize::from(*bytecode.get(offset + prefix)?)).filter(|&&size| size > 0)?;
        (start, offset) = (start.checked_add(varint(&mut lengths)?)?, offset + prefix + usize::from(size));
    }
    (offset == bytecode.len() && lengths.next().is_none()).then_some(entries)
}
