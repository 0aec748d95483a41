//! Decodes a code object's `co_linetable`.
//!
//! The table has an entry for each stretch of instructions. Only an entry's first byte has its top bit set. The next four
//! bits are the entry's form, which says how the line changes, and the low three are the stretch's length, less one, in
//! instructions of two bytes. Columns follow, which Skink does not need.

const STARTS_ENTRY: u8 = 0x80;

/// Returns the line of the instruction at `offset` bytes, or `None` if it has none.
pub fn line_at(table: &[u8], first_line: u32, offset: u32) -> Option<u32> {
    let (mut line, mut end) = (first_line, 0u32);
    for (index, &first) in table.iter().enumerate().filter(|(_, byte)| *byte & STARTS_ENTRY != 0) {
        let form = first >> 3 & 15;
        let change = match form {
            10..=12 => i32::from(form) - 10,
            13 | 14 => signed_number(table.get(index + 1..)?),
            _ => 0,
        };
        line = line.wrapping_add_signed(change);
        end = end.saturating_add(2 * (u32::from(first & 7) + 1));
        if offset < end {
            return (form != 15).then_some(line);
        }
    }
    None
}

/// Reads a number with six bits in each byte, lowest first. Bit 6 says that more follow, and the lowest bit is the sign.
fn signed_number(bytes: &[u8]) -> i32 {
    let mut value = 0u32;
    for (shift, byte) in (0..32).step_by(6).zip(bytes) {
        value |= u32::from(byte & 63) << shift;
        if byte & 64 == 0 {
            break;
        }
    }
    let size = (value >> 1) as i32;
    if value & 1 == 0 { size } else { -size }
}
