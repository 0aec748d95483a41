//! The registers and conventions of aarch64.

mod decode;

use gimli::{AArch64 as R, Register, Vendor};

use super::FrameRecord;
use super::risc::{Bits, InstructionSet, Op, SignalFrame};

pub struct Aarch64;

impl InstructionSet for Aarch64 {
    const MACHINE: u16 = 183;
    const STACK_POINTER: Register = R::SP;
    const FRAME_POINTER: Register = R::X29;
    const LINK: Register = R::X30;
    const FIRST_ARGUMENT: Register = R::X0;
    const PRESERVED: &'static [Register] =
        &[R::X29, R::X19, R::X20, R::X21, R::X22, R::X23, R::X24, R::X25, R::X26, R::X27, R::X28];
    const FRAME_RECORD: FrameRecord = FrameRecord::AT_FRAME_POINTER;
    const RECORDS_FLOAT: bool = true;
    const VECTOR_LENGTH: Option<(Register, u64)> = Some((R::VG, 8));
    const VENDOR: Vendor = Vendor::AArch64;
    /// `mov x8, #139; svc #0`. The context begins with the address of a fault.
    const SIGNAL_FRAME: SignalFrame =
        SignalFrame { instructions: [0xd280_1168, 0xd400_0001], first_register: 1, instruction_pointer: 33 };

    #[inline]
    fn decode(bits: Bits, address: u64) -> (Op, u64) {
        (decode::decode(bits, address), 4)
    }
}
