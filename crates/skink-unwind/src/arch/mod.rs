//! What differs between architectures: a folder for each.

mod aarch64;
mod loongarch64;
mod riscv64;
mod x86_64;

pub use aarch64::Aarch64;
pub use gimli::Register;
pub use loongarch64::LoongArch64;
pub use riscv64::RiscV64;
pub use x86_64::X86_64;

use crate::{Memory, Registers};

pub trait Arch {
    const STACK_POINTER: Register;
    const FRAME_POINTER: Register;
    /// The CFI column of the return address: the link register, where there is one.
    const RETURN_ADDRESS: Register;
    /// The general registers that a callee must preserve, the frame pointer among them. At most 12.
    const PRESERVED: &'static [Register];
    const FRAME_RECORD: FrameRecord;
    const VENDOR: gimli::Vendor = gimli::Vendor::Default;

    /// Removes from a saved return address whatever is not address.
    fn strip(return_address: u64) -> u64 {
        return_address
    }

    /// For code without CFI: does the frame pointer belong to this function right now?
    fn inspect(_registers: &Registers, _memory: &mut impl Memory) -> FrameState {
        FrameState::Built
    }

    /// The same for a frame further up, at a glance: a trampoline, such as Python's, makes its one call
    /// without a frame and then returns.
    fn inspect_trampoline(_registers: &Registers, _memory: &mut impl Memory) -> FrameState {
        FrameState::Built
    }

    /// For a file's code without CFI, if it is a stub that jumps into another file. LLD describes none of those.
    fn linkage_stubs_caller(_registers: &Registers, _memory: &mut impl Memory) -> Option<Caller> {
        None
    }

    /// For code without a frame pointer: the call or return that it comes to next.
    fn look_for_call(_registers: &Registers, _memory: &mut impl Memory) -> Option<Ahead> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ahead {
    /// By then the stack pointer will have moved by `stack_change`.
    Call {
        return_address: u64,
        stack_change: i32,
    },
    Return(Caller),
}

/// Where a function that keeps a frame pointer leaves its caller's state, as offsets from it.
///
/// ```text
/// caller's fp = *(fp + frame_pointer)
/// return address = *(fp + return_address)
/// caller's sp = fp + stack_pointer
/// ```
#[derive(Clone, Copy, Debug)]
pub struct FrameRecord {
    pub frame_pointer: i64,
    pub return_address: i64,
    pub stack_pointer: i64,
}

impl FrameRecord {
    pub const AT_FRAME_POINTER: Self = FrameRecord { frame_pointer: 0, return_address: 8, stack_pointer: 16 };
    pub const BELOW_FRAME_POINTER: Self =
        FrameRecord { frame_pointer: -16, return_address: -8, stack_pointer: 0 };
}

/// The state of the function that a frame returns to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caller {
    pub return_address: u64,
    pub stack_pointer: u64,
    pub frame_pointer: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameState {
    /// The frame pointer is this function's, or nothing shows otherwise.
    Built,
    /// In a prologue, an epilogue or a function that builds no frame.
    Absent(Caller),
    /// Either: if the frame is absent, this is the return address.
    Unsure { return_address: u64 },
}
