use gimli::{Register, RiscV as R};

use super::{Arch, FrameRecord};

pub struct RiscV64;

impl Arch for RiscV64 {
    const STACK_POINTER: Register = R::SP;
    const FRAME_POINTER: Register = R::S0;
    const RETURN_ADDRESS: Register = R::RA;
    const PRESERVED: &'static [Register] =
        &[R::S0, R::S1, R::S2, R::S3, R::S4, R::S5, R::S6, R::S7, R::S8, R::S9, R::S10, R::S11];
    const FRAME_RECORD: FrameRecord = FrameRecord::BELOW_FRAME_POINTER;
}
