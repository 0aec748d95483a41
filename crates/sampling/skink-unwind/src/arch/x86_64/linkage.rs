//! Reads the code that the linker and the C library add to a program: PLT stubs, for which LLD writes no CFI, and the
//! entry point.

use gimli::X86_64 as R;

use crate::arch::Caller;
use crate::{CodeAddress, Memory, Registers};

pub fn slot(stub: u64, memory: &mut impl Memory) -> Option<u64> {
    const END_BRANCH: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
    const BOUND_PREFIX: &[u8] = &[0xf2];
    const JUMP_THROUGH_TABLE: &[u8] = &[0xff, 0x25];
    let bytes = memory.code(stub);
    let rest = [END_BRANCH, BOUND_PREFIX]
        .iter()
        .fold(bytes, |rest, prefix| rest.strip_prefix(*prefix).unwrap_or(rest));
    let (offset, rest) = rest.strip_prefix(JUMP_THROUGH_TABLE)?.split_first_chunk()?;
    let end = stub.wrapping_add((bytes.len() - rest.len()) as u64);
    Some(end.wrapping_add_signed(i32::from_le_bytes(*offset).into()))
}

pub fn stubs_caller(registers: &Registers, memory: &mut impl Memory) -> Option<Caller> {
    let CodeAddress::InstructionPointer(address) = registers.address else { return None };
    slot(address, memory)?;
    let stack_pointer = registers.get(R::RSP, memory)?;
    Some(Caller {
        return_address: memory.word(stack_pointer)?,
        stack_pointer: stack_pointer.checked_add(8)?,
        frame_pointer: registers.get(R::RBP, memory)?,
    })
}

pub fn main_address(entry: u64, memory: &mut impl Memory) -> Option<u64> {
    /// The entry point loads `main` with `lea rdi, [rip + offset]` or `mov rdi, address`.
    const LOAD_RELATIVE: [u8; 3] = [0x48, 0x8d, 0x3d];
    const LOAD_ABSOLUTE: [u8; 3] = [0x48, 0xc7, 0xc7];
    /// `call [rip + offset]` and `hlt` follow.
    const CALL: [u8; 2] = [0xff, 0x15];
    const HALT: u8 = 0xf4;
    const ENTRY_BYTES: usize = 48;

    let mut windows = memory.code(entry).array_windows().take(ENTRY_BYTES).zip(0..);
    windows.find_map(|(&[l0, l1, l2, a, b, c, d, c0, c1, _, _, _, _, last], offset)| {
        let operand = i64::from(i32::from_le_bytes([a, b, c, d]));
        match ([l0, l1, l2], [c0, c1], last) {
            (LOAD_RELATIVE, CALL, HALT) => Some(entry.wrapping_add(offset + 7).wrapping_add_signed(operand)),
            (LOAD_ABSOLUTE, CALL, HALT) => Some(operand as u64),
            _ => None,
        }
    })
}
