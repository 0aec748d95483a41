//! The registers and conventions of riscv64.

mod decode;

use gimli::{Register, RiscV as R};

use super::FrameRecord;
use super::risc::{Bits, InstructionSet, Op, SignalFrame};

/// DWARF numbers the control registers from 4096.
const VLENB: Register = Register(4096 + 0xc22);

pub struct RiscV64;

impl InstructionSet for RiscV64 {
    const MACHINE: u16 = 243;
    const STACK_POINTER: Register = R::SP;
    const FRAME_POINTER: Register = R::S0;
    const LINK: Register = R::RA;
    const FIRST_ARGUMENT: Register = R::A0;
    const PRESERVED: &'static [Register] =
        &[R::S0, R::S1, R::S2, R::S3, R::S4, R::S5, R::S6, R::S7, R::S8, R::S9, R::S10, R::S11];
    const FRAME_RECORD: FrameRecord = FrameRecord::BELOW_FRAME_POINTER;
    const VECTOR_LENGTH: Option<(Register, u64)> = Some((VLENB, 1));
    const REGEXP_RECORD: u64 = 8 * 11;
    /// `li a7, 139; ecall`. The context has the instruction pointer in the place of `zero`.
    const SIGNAL_FRAME: SignalFrame =
        SignalFrame { instructions: [0x08b0_0893, 0x0000_0073], first_register: 0, instruction_pointer: 0 };
    const SHORTEST_INSTRUCTION: u64 = 2;

    #[inline]
    fn decode(bits: Bits, address: u64) -> (Op, u64) {
        match bits.field(1, 0) {
            0b11 => (decode::whole(bits, address), 4),
            _ => (decode::compressed(bits, address), 2),
        }
    }
}
