//! Reads the code that the linker and the C library add to a program: PLT stubs, which have no CFI, and the entry
//! point.

use super::machine::{Change, Machine};
use super::{InstructionSet, Op, ZERO, fetch};
use crate::arch::Caller;
use crate::{CodeAddress, Memory, Registers};

/// This allows for a landing pad, and for authenticating the target.
const MAX_STUB_BYTES: u64 = 24;

pub struct Stub {
    pub slot: u64,
    end: u64,
}

/// Recognizes a PLT stub, which takes its table's address, loads a slot and jumps there.
pub fn stub_at<I: InstructionSet>(start: u64, memory: &mut impl Memory) -> Option<Stub> {
    let (mut table, mut loaded) = (None, None);
    for address in (start..start.checked_add(MAX_STUB_BYTES)?).step_by(4) {
        match (fetch::<I>(address, memory)?, table, loaded) {
            ((Op::Nothing, 4), ..) => {}
            ((Op::Address { to, address }, 4), None, None) => table = Some((to, address)),
            (
                (Op::Transfer { is_load: true, registers: [to, _], base, offset, .. }, 4),
                Some(table),
                None,
            ) if base == table.0 => {
                loaded = Some((to, table.1.wrapping_add_signed(offset)));
            }
            ((Op::Compute { to, .. }, 4), Some(table), Some(_)) if to == table.0 => {}
            ((Op::Jump { base, link, .. }, length), _, Some((target, slot)))
                if base == target && link != I::LINK =>
            {
                return Some(Stub { slot, end: address + length });
            }
            _ => return None,
        }
    }
    None
}

pub fn stubs_caller<I: InstructionSet>(registers: &Registers, memory: &mut impl Memory) -> Option<Caller> {
    let CodeAddress::InstructionPointer(address) = registers.address else { return None };
    let mut starts = (0..MAX_STUB_BYTES).step_by(4).map(|back| address.wrapping_sub(back));
    starts.find(|&start| stub_at::<I>(start, memory).is_some_and(|stub| address < stub.end))?;
    Machine::<I>::new(registers, memory)?.caller(memory)
}

/// glibc's entry point computes the address of `main`, or loads it from a table. On aarch64 the address may be that of
/// a jump to `main`.
pub fn main_address<I: InstructionSet>(entry: u64, memory: &mut impl Memory) -> Option<u64> {
    const MAX_INSTRUCTIONS: usize = 32;
    let mut registers = Registers::new(CodeAddress::InstructionPointer(entry));
    registers.set(I::STACK_POINTER, 0);
    let (mut machine, mut next) = (Machine::<I>::new(&registers, memory)?, entry);
    for _ in 0..MAX_INSTRUCTIONS {
        let (op, length) = fetch::<I>(next, memory)?;
        next = next.wrapping_add(length);
        match (op, machine.get(I::FIRST_ARGUMENT, memory)) {
            (Op::Jump { link, .. }, Some(main)) if link == I::LINK => {
                return Some(behind_jump::<I>(main, memory));
            }
            (Op::Transfer { is_load: true, registers: [to, ZERO], base, offset, .. }, _) => {
                let slot = machine.get(base, memory).filter(|_| base != I::STACK_POINTER);
                let value = slot.and_then(|slot| memory.word(slot.wrapping_add_signed(offset)));
                machine.set(to, value, Change::Loaded);
            }
            (Op::Add { to, from, other, factor: 1 }, _) => {
                let values = machine.get(from, memory).zip(machine.get(other, memory));
                machine.set(to, values.map(|(from, other)| from.wrapping_add(other)), Change::Other);
            }
            _ => machine.execute(op, memory),
        }
    }
    None
}

fn behind_jump<I: InstructionSet>(address: u64, memory: &mut impl Memory) -> u64 {
    let mut ops = [0, 4].into_iter().map_while(|offset| fetch::<I>(address.wrapping_add(offset), memory));
    match ops.find(|&found| found != (Op::Nothing, 4)) {
        Some((Op::Jump { base: ZERO, offset, link: ZERO }, _)) => offset.cast_unsigned(),
        _ => address,
    }
}
