//! Finds `main` in a stripped program: its entry point hands that address to libc.

use object::{Architecture, Object, ObjectSection};

use super::elf::Elf;

/// x86_64's `lea rdi, [rip + offset]` and `mov rdi, address`,
const LOAD_RELATIVE: [u8; 3] = [0x48, 0x8d, 0x3d];
const LOAD_ABSOLUTE: [u8; 3] = [0x48, 0xc7, 0xc7];
/// and then `call [rip + offset]` and `hlt`.
const CALL: [u8; 2] = [0xff, 0x15];
const HALT: u8 = 0xf4;

const ENTRY_BYTES: u64 = 48;

pub fn main_address(elf: &Elf) -> Option<u64> {
    let text = elf.section_by_name(".text").filter(|_| elf.architecture() == Architecture::X86_64)?;
    let offset = text.file_range()?.0.checked_add(elf.entry().checked_sub(text.address())?)?;
    let code = object::ReadRef::read_bytes_at(elf.data(), offset, ENTRY_BYTES).ok()?;
    code.array_windows().zip(elf.entry()..).find_map(
        |(&[l0, l1, l2, a, b, c, d, c0, c1, _, _, _, _, last], at)| {
            let operand = i64::from(i32::from_le_bytes([a, b, c, d]));
            match ([l0, l1, l2], [c0, c1], last) {
                (LOAD_RELATIVE, CALL, HALT) => Some(at.wrapping_add(7).wrapping_add_signed(operand)),
                (LOAD_ABSOLUTE, CALL, HALT) => Some(operand as u64),
                _ => None,
            }
        },
    )
}
