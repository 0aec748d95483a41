//! The registers and conventions of loongarch64.

mod decode;

use gimli::{LoongArch as R, Register};

use super::FrameRecord;
use super::risc::{Bits, InstructionSet, Op, SignalFrame};

pub struct LoongArch64;

impl InstructionSet for LoongArch64 {
    const MACHINE: u16 = 258;
    const STACK_POINTER: Register = R::SP;
    const FRAME_POINTER: Register = R::FP;
    const LINK: Register = R::RA;
    const FIRST_ARGUMENT: Register = R::A0;
    const PRESERVED: &'static [Register] =
        &[R::FP, R::S0, R::S1, R::S2, R::S3, R::S4, R::S5, R::S6, R::S7, R::S8];
    const FRAME_RECORD: FrameRecord = FrameRecord::BELOW_FRAME_POINTER;
    const MISDESCRIBES_EPILOGUES: bool = true;
    const REGEXP_RECORD: u64 = 8 * 8;
    /// `li.w $a7, 139; syscall 0`
    const SIGNAL_FRAME: SignalFrame =
        SignalFrame { instructions: [0x0382_2c0b, 0x002b_0000], first_register: 1, instruction_pointer: 0 };

    #[inline]
    fn decode(bits: Bits, address: u64) -> (Op, u64) {
        (decode::decode(bits, address), 4)
    }
}
