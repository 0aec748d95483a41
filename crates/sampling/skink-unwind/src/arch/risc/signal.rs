//! Reads the frame that the kernel builds for a signal handler. The trampoline in the vDSO has no CFI on aarch64, and
//! the CFI of an ordinary leaf on the other architectures, so it is recognized by its instructions.

use gimli::Register;

use crate::{CodeAddress, Memory, Registers};

/// The size of a `siginfo_t`, plus the part of a `ucontext_t` that comes before its `mcontext_t`.
const CONTEXT_OFFSET: u64 = 128 + 176;

pub struct SignalFrame {
    /// The two instructions that call `rt_sigreturn`.
    pub instructions: [u32; 2],
    /// Both offsets are in words from the start of the `mcontext_t`. The general registers are in DWARF order.
    pub first_register: u64,
    pub instruction_pointer: u64,
}

impl SignalFrame {
    pub fn is_return(&self, address: CodeAddress, memory: &mut impl Memory) -> bool {
        let [first, second] = self.instructions.map(u64::from);
        let mut begins_at = |address| memory.word(address) == Some(second << 32 | first);
        match address {
            CodeAddress::ReturnAddress(address) => begins_at(address),
            CodeAddress::InstructionPointer(address) => {
                begins_at(address) || begins_at(address.wrapping_sub(4))
            }
        }
    }

    pub fn registers(&self, stack_pointer: u64, memory: &mut impl Memory) -> Option<Registers> {
        let slot = |index: u64| stack_pointer.wrapping_add(CONTEXT_OFFSET + 8 * index);
        let mut registers =
            Registers::new(CodeAddress::InstructionPointer(memory.word(slot(self.instruction_pointer))?));
        for number in 0..32 {
            registers.set_saved_at(Register(number), slot(self.first_register + u64::from(number)));
        }
        Some(registers)
    }
}
