//! Reads code without CFI, on the architectures that have a link register. Each decodes its instructions into [`Op`]s,
//! and the rest is the same for all.

mod linkage;
mod lookahead;
mod machine;
mod op;
mod record;
mod signal;

pub use self::op::{Bits, Op, ZERO, clobber};
pub use self::signal::SignalFrame;
use super::{Ahead, Arch, Caller, FrameRecord, FrameState, Reading, Register, Source};
use crate::{CodeAddress, Memory, Registers};

/// The constants have the same meaning as those of [`Arch`].
pub trait InstructionSet {
    const MACHINE: u16;
    const STACK_POINTER: Register;
    const FRAME_POINTER: Register;
    const LINK: Register;
    const FIRST_ARGUMENT: Register;
    const PRESERVED: &'static [Register];
    const FRAME_RECORD: FrameRecord;
    const RECORDS_FLOAT: bool = false;
    const MISDESCRIBES_EPILOGUES: bool = false;
    const VECTOR_LENGTH: Option<(Register, u64)> = None;
    const VENDOR: gimli::Vendor = gimli::Vendor::Default;
    /// How far above the frame pointer V8's regular expressions have their record, past the registers that they save.
    const REGEXP_RECORD: u64 = 0;
    const SIGNAL_FRAME: SignalFrame;
    /// The length in bytes. No instruction has more than four.
    const SHORTEST_INSTRUCTION: u64 = 4;

    /// Returns the effect and the length of the instruction that begins with these bits.
    fn decode(bits: Bits, address: u64) -> (Op, u64);
}

fn fetch<I: InstructionSet>(address: u64, memory: &mut impl Memory) -> Option<(Op, u64)> {
    if !address.is_multiple_of(I::SHORTEST_INSTRUCTION) {
        return None;
    }
    if let Some(bytes) = memory.code(address).first_chunk() {
        return Some(I::decode(Bits(u32::from_le_bytes(*bytes)), address));
    }
    // The instruction is at the end of a page, and may continue on the next.
    let mut half = |address| memory.code(address).first_chunk().map(|bytes| u16::from_le_bytes(*bytes));
    let (low, high) = (half(address)?, half(address.wrapping_add(2)));
    let (op, length) = I::decode(Bits(u32::from(low) | u32::from(high.unwrap_or(0)) << 16), address);
    (length == 2 || high.is_some()).then_some((op, length))
}

/// Returns whether `address` follows a call instruction, which distinguishes a return address from any other word. A
/// signal handler's return address counts too, although no instruction called the handler.
fn follows_call<I: InstructionSet>(address: u64, memory: &mut impl Memory) -> bool {
    [4, 2].into_iter().filter(|&length| length >= I::SHORTEST_INSTRUCTION).any(|length| {
        let found = fetch::<I>(address.wrapping_sub(length), memory);
        matches!(found, Some((Op::Jump { link, .. }, found)) if link == I::LINK && found == length)
    }) || I::SIGNAL_FRAME.is_return(CodeAddress::ReturnAddress(address), memory)
}

impl<I: InstructionSet> Arch for I {
    const MACHINE: u16 = <I as InstructionSet>::MACHINE;
    const STACK_POINTER: Register = <I as InstructionSet>::STACK_POINTER;
    const FRAME_POINTER: Register = <I as InstructionSet>::FRAME_POINTER;
    const RETURN_ADDRESS: Register = I::LINK;
    const PRESERVED: &'static [Register] = <I as InstructionSet>::PRESERVED;
    const FRAME_RECORD: FrameRecord = <I as InstructionSet>::FRAME_RECORD;
    const RECORDS_FLOAT: bool = <I as InstructionSet>::RECORDS_FLOAT;
    const MISDESCRIBES_EPILOGUES: bool = <I as InstructionSet>::MISDESCRIBES_EPILOGUES;
    const VECTOR_LENGTH: Option<(Register, u64)> = <I as InstructionSet>::VECTOR_LENGTH;
    const VENDOR: gimli::Vendor = <I as InstructionSet>::VENDOR;

    fn is_signal_return(address: CodeAddress, memory: &mut impl Memory) -> bool {
        I::SIGNAL_FRAME.is_return(address, memory)
    }

    fn interrupted_registers(stack_pointer: u64, memory: &mut impl Memory) -> Option<Registers> {
        I::SIGNAL_FRAME.registers(stack_pointer, memory)
    }

    fn inspect(registers: &Registers, source: Source, memory: &mut impl Memory) -> FrameState {
        let stubs_caller = (source == Source::File).then(|| linkage::stubs_caller::<I>(registers, memory));
        match stubs_caller.flatten() {
            Some(caller) => FrameState::Absent(caller),
            None => lookahead::inspect::<I>(registers, source, memory).unwrap_or(FrameState::Built),
        }
    }

    fn inspect_trampoline(registers: &Registers, memory: &mut impl Memory) -> FrameState {
        lookahead::trampolines_caller::<I>(registers, memory).map_or(FrameState::Built, FrameState::Absent)
    }

    fn read_frame_record(registers: &Registers, source: Source, memory: &mut impl Memory) -> Reading {
        let pointers = [<I as InstructionSet>::STACK_POINTER, <I as InstructionSet>::FRAME_POINTER];
        let [Some(stack_pointer), Some(frame_pointer)] =
            pointers.map(|register| registers.get(register, memory))
        else {
            return Reading::Doubtful(None);
        };
        record::read::<I>([stack_pointer, frame_pointer], registers.get(I::LINK, memory), source, memory)
    }

    fn read_to_return(registers: &Registers, memory: &mut impl Memory) -> Option<Caller> {
        lookahead::read_to_return::<I>(registers, memory).map(|left| left.caller)
    }

    fn look_for_call(registers: &Registers, memory: &mut impl Memory) -> Option<Ahead> {
        lookahead::look_for_call::<I>(registers, memory)
    }

    fn linkage_slot(address: u64, memory: &mut impl Memory) -> Option<u64> {
        linkage::stub_at::<I>(address, memory).map(|stub| stub.slot)
    }

    fn main_address(entry: u64, memory: &mut impl Memory) -> Option<u64> {
        linkage::main_address::<I>(entry, memory)
    }
}
