mod lookahead;
mod machine;

use gimli::{Register, X86_64 as R};

use super::{Ahead, Arch, Caller, FrameRecord, FrameState};
use crate::{CodeAddress, Memory, Registers};

pub struct X86_64;

impl Arch for X86_64 {
    const STACK_POINTER: Register = R::RSP;
    const FRAME_POINTER: Register = R::RBP;
    const RETURN_ADDRESS: Register = R::RA;
    const PRESERVED: &'static [Register] = &[R::RBP, R::RBX, R::R12, R::R13, R::R14, R::R15];
    const FRAME_RECORD: FrameRecord = FrameRecord::AT_FRAME_POINTER;

    fn inspect(registers: &Registers, memory: &mut impl Memory) -> FrameState {
        lookahead::inspect(registers, memory).unwrap_or(FrameState::Built)
    }

    fn linkage_stubs_caller(registers: &Registers, memory: &mut impl Memory) -> Option<Caller> {
        const END_BRANCH: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
        const BOUND_PREFIX: &[u8] = &[0xf2];
        const JUMP_THROUGH_TABLE: &[u8] = &[0xff, 0x25];
        let CodeAddress::InstructionPointer(address) = registers.address else { return None };
        let bytes = memory.word(address)?.to_le_bytes();
        let rest = [END_BRANCH, BOUND_PREFIX]
            .iter()
            .fold(bytes.as_slice(), |rest, prefix| rest.strip_prefix(*prefix).unwrap_or(rest));
        let stack_pointer = registers.get(R::RSP, memory).filter(|_| rest.starts_with(JUMP_THROUGH_TABLE))?;
        Some(Caller {
            return_address: memory.word(stack_pointer)?,
            stack_pointer: stack_pointer.checked_add(8)?,
            frame_pointer: registers.get(R::RBP, memory)?,
        })
    }

    fn look_for_call(registers: &Registers, memory: &mut impl Memory) -> Option<Ahead> {
        lookahead::look_for_call(registers, memory)
    }

    fn inspect_trampoline(registers: &Registers, memory: &mut impl Memory) -> FrameState {
        const ADD_TO_RSP: [u8; 3] = [0x48, 0x83, 0xc4];
        match memory.word(registers.address.resume()).map(u64::to_le_bytes) {
            Some([a, b, c, ..]) if [a, b, c] == ADD_TO_RSP => match Self::inspect(registers, memory) {
                absent @ FrameState::Absent(_) => absent,
                _ => FrameState::Built,
            },
            _ => FrameState::Built,
        }
    }
}
