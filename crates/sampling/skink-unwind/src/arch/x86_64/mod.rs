//! The registers and conventions of x86_64.

mod linkage;
mod lookahead;
mod machine;

use gimli::{Register, X86_64 as R};

use super::{Ahead, Arch, FrameRecord, FrameState, Source};
use crate::{CodeAddress, Memory, Registers};

pub struct X86_64;

impl Arch for X86_64 {
    const MACHINE: u16 = 62;
    const STACK_POINTER: Register = R::RSP;
    const FRAME_POINTER: Register = R::RBP;
    const RETURN_ADDRESS: Register = R::RA;
    const PRESERVED: &'static [Register] = &[R::RBP, R::RBX, R::R12, R::R13, R::R14, R::R15];
    const FRAME_RECORD: FrameRecord = FrameRecord::AT_FRAME_POINTER;

    fn starts_context(address: CodeAddress, memory: &mut impl Memory) -> bool {
        /// `mov rsp, rbx; mov rdi, [rsp]; test`
        const STUB: [u8; 8] = [0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24, 0x48];
        const LANDING_PAD: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
        let CodeAddress::ReturnAddress(address) = address else { return false };
        let code = memory.code(address);
        code.strip_prefix(&LANDING_PAD).unwrap_or(code).starts_with(&STUB)
    }

    fn inspect(registers: &Registers, source: Source, memory: &mut impl Memory) -> FrameState {
        match (source == Source::File).then(|| linkage::stubs_caller(registers, memory)).flatten() {
            Some(caller) => FrameState::Absent(caller),
            None => lookahead::inspect(registers, memory).unwrap_or(FrameState::Built),
        }
    }

    fn linkage_slot(address: u64, memory: &mut impl Memory) -> Option<u64> {
        linkage::slot(address, memory)
    }

    fn main_address(entry: u64, memory: &mut impl Memory) -> Option<u64> {
        linkage::main_address(entry, memory)
    }

    fn look_for_call(registers: &Registers, memory: &mut impl Memory) -> Option<Ahead> {
        lookahead::look_for_call(registers, memory)
    }

    fn inspect_trampoline(registers: &Registers, memory: &mut impl Memory) -> FrameState {
        const ADD_TO_RSP: [u8; 3] = [0x48, 0x83, 0xc4];
        match memory.word(registers.address.resume()).map(u64::to_le_bytes) {
            Some([a, b, c, ..]) if [a, b, c] == ADD_TO_RSP => match lookahead::inspect(registers, memory) {
                Some(absent @ FrameState::Absent(_)) => absent,
                _ => FrameState::Built,
            },
            _ => FrameState::Built,
        }
    }
}
