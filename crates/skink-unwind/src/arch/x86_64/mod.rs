mod lookahead;
mod machine;

use gimli::{Register, X86_64 as R};

use super::{Arch, FrameRecord, FrameState};
use crate::{Memory, Registers};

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
}
