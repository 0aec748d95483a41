use gimli::{AArch64 as R, Register, Vendor};

use super::{Arch, FrameRecord};

/// Above this, a return address may carry a pointer-authentication code.
const ADDRESS_BITS: u32 = 48;

pub struct Aarch64;

impl Arch for Aarch64 {
    const STACK_POINTER: Register = R::SP;
    const FRAME_POINTER: Register = R::X29;
    const RETURN_ADDRESS: Register = R::X30;
    const PRESERVED: &'static [Register] =
        &[R::X29, R::X19, R::X20, R::X21, R::X22, R::X23, R::X24, R::X25, R::X26, R::X27, R::X28];
    const FRAME_RECORD: FrameRecord = FrameRecord::AT_FRAME_POINTER;
    const VENDOR: Vendor = Vendor::AArch64;

    fn strip(return_address: u64) -> u64 {
        return_address % (1 << ADDRESS_BITS)
    }
}
