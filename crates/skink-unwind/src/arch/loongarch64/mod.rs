use gimli::{LoongArch as R, Register};

use super::{Arch, FrameRecord};

pub struct LoongArch64;

impl Arch for LoongArch64 {
    const STACK_POINTER: Register = R::SP;
    const FRAME_POINTER: Register = R::FP;
    const RETURN_ADDRESS: Register = R::RA;
    const PRESERVED: &'static [Register] =
        &[R::FP, R::S0, R::S1, R::S2, R::S3, R::S4, R::S5, R::S6, R::S7, R::S8];
    const FRAME_RECORD: FrameRecord = FrameRecord::BELOW_FRAME_POINTER;
}
