//! What differs between architectures: a folder for each. The three with a link register share `risc`, and add only a
//! decoder to it.

mod aarch64;
mod loongarch64;
mod path;
mod risc;
mod riscv64;
#[cfg(target_arch = "x86_64")]
mod x86_64;

pub use aarch64::Aarch64;
pub use gimli::Register;
pub use loongarch64::LoongArch64;
pub use riscv64::RiscV64;
#[cfg(target_arch = "x86_64")]
pub use x86_64::X86_64;

use crate::{CodeAddress, Memory, Registers};

/// The architecture that this was compiled for.
#[cfg(target_arch = "x86_64")]
pub type Host = X86_64;
#[cfg(target_arch = "aarch64")]
pub type Host = Aarch64;
#[cfg(target_arch = "riscv64")]
pub type Host = RiscV64;
#[cfg(target_arch = "loongarch64")]
pub type Host = LoongArch64;

pub trait Arch {
    /// The architecture's `e_machine` in an ELF header.
    const MACHINE: u16;
    const STACK_POINTER: Register;
    const FRAME_POINTER: Register;
    /// The CFI column of the return address: the link register, where there is one.
    const RETURN_ADDRESS: Register;
    /// The general registers that a callee must preserve, the frame pointer among them. At most 12.
    const PRESERVED: &'static [Register];
    /// The layout of compilers' frame records. JITs use [`FrameRecord::AT_FRAME_POINTER`] on every architecture.
    const FRAME_RECORD: FrameRecord;
    /// Whether a frame record may lie anywhere in its frame, so that it does not give the caller's stack pointer.
    const RECORDS_FLOAT: bool = false;
    /// Whether GCC leaves the CFA on the frame pointer after an epilogue has restored that, which would skip the caller.
    /// Such a row is ignored, and the instructions are read instead.
    const MISDESCRIBES_EPILOGUES: bool = false;
    /// The CFI register that holds the length of a vector register, and its unit in bytes.
    const VECTOR_LENGTH: Option<(Register, u64)> = None;
    const VENDOR: gimli::Vendor = gimli::Vendor::Default;

    /// Returns whether the frame is the trampoline that a signal handler returns to, on architectures where that has no
    /// CFI or wrong CFI.
    fn is_signal_return(_address: CodeAddress, _memory: &mut impl Memory) -> bool {
        false
    }

    /// Returns whether this is the return address that `makecontext` sets up. It is a root, although no CFI says so.
    fn starts_context(_address: CodeAddress, _memory: &mut impl Memory) -> bool {
        false
    }

    /// Returns the registers that the kernel saved below a signal's trampoline.
    fn interrupted_registers(_stack_pointer: u64, _memory: &mut impl Memory) -> Option<Registers> {
        None
    }

    /// Decides whether the frame pointer belongs to the running function at this instruction, for code without CFI.
    fn inspect(registers: &Registers, source: Source, memory: &mut impl Memory) -> FrameState;

    /// A cheaper [`inspect`](Self::inspect) for outer frames. It recognizes a trampoline, such as Python's, that makes
    /// its one call without a frame and then returns.
    fn inspect_trampoline(registers: &Registers, memory: &mut impl Memory) -> FrameState;

    /// Reads the frame record of a function that has built its frame.
    fn read_frame_record(registers: &Registers, _source: Source, memory: &mut impl Memory) -> Reading {
        let record =
            registers.get(Self::FRAME_POINTER, memory).and_then(|at| Self::FRAME_RECORD.read(at, memory));
        record.map_or(Reading::Doubtful(None), Reading::Exact)
    }

    /// Finds the caller by reading the instructions up to the function's return, for when the frame record is not
    /// enough.
    fn read_to_return(_registers: &Registers, _memory: &mut impl Memory) -> Option<Caller> {
        None
    }

    /// Finds the next call or return, for code without a frame pointer.
    fn look_for_call(registers: &Registers, memory: &mut impl Memory) -> Option<Ahead>;

    /// If `address` begins a PLT stub, returns the address of the slot that it takes its target from.
    fn linkage_slot(address: u64, memory: &mut impl Memory) -> Option<u64>;

    /// Returns the address of `main`, which is the first argument of the first call from a program's entry point.
    fn main_address(entry: u64, memory: &mut impl Memory) -> Option<u64>;
}

/// Where a piece of code without CFI is from, which says how its frames are probably laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    File,
    Generated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ahead {
    /// A call, by which time the stack pointer will have moved by `stack_change`.
    Call {
        return_address: u64,
        stack_change: i32,
        /// Whether the function's own return address is still in the link register.
        is_unsaved: bool,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameRecord {
    pub frame_pointer: i64,
    pub return_address: i64,
    pub stack_pointer: i64,
}

impl FrameRecord {
    pub const AT_FRAME_POINTER: Self = FrameRecord { frame_pointer: 0, return_address: 8, stack_pointer: 16 };
    pub const BELOW_FRAME_POINTER: Self =
        FrameRecord { frame_pointer: -16, return_address: -8, stack_pointer: 0 };

    #[inline]
    pub fn read(self, frame_pointer: u64, memory: &mut impl Memory) -> Option<Caller> {
        let at = |offset| frame_pointer.checked_add_signed(offset);
        let signed = memory.word(at(self.return_address)?)?;
        Some(Caller {
            return_address: memory.strip(signed),
            frame_pointer: memory.word(at(self.frame_pointer)?)?,
            stack_pointer: at(self.stack_pointer)?,
        })
    }
}

/// The state of the function that a frame returns to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caller {
    pub return_address: u64,
    pub stack_pointer: u64,
    pub frame_pointer: u64,
}

/// A caller, and how far it can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Exact(Caller),
    /// The caller's stack pointer may be too low, since nothing says how much of the frame lies above the record.
    Low(Caller),
    /// The memory does not look like a frame record.
    Doubtful(Option<Caller>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameState {
    /// The frame pointer is this function's, or nothing shows otherwise.
    Built,
    /// The frame is built, and the instructions ahead have shown the caller.
    Leaving(Caller),
    /// There is no frame: this is an epilogue, a function that builds none, or a prologue whose start is known.
    Absent(Caller),
    /// This is a prologue, and the value is what the frame record is going to say.
    Entering(Reading),
    /// The frame may or may not be built. If it is not, this is the return address.
    Unsure { return_address: u64 },
}
