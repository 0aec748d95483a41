//! The registers of one frame, and the two kinds of code address.

use gimli::Register;

use crate::arch::{Arch, Caller};

/// This covers the general registers of every architecture, by DWARF number.
const COUNT: usize = 32;

/// Where a frame is in its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeAddress {
    /// The frame was interrupted before this instruction.
    InstructionPointer(u64),
    /// The frame is in the call that ends here.
    ReturnAddress(u64),
}

impl CodeAddress {
    /// Returns the address of the next instruction that the frame will run.
    pub fn resume(self) -> u64 {
        let (CodeAddress::InstructionPointer(address) | CodeAddress::ReturnAddress(address)) = self;
        address
    }

    /// Returns an address inside the current instruction. A return address will not do for look-ups: after a call that
    /// never returns, it belongs to the next function.
    pub fn lookup(self) -> u64 {
        match self {
            CodeAddress::InstructionPointer(address) => address,
            CodeAddress::ReturnAddress(address) => address.wrapping_sub(1),
        }
    }
}

/// One frame's registers, as far as they are known.
#[derive(Clone, Copy, Debug)]
pub struct Registers {
    pub address: CodeAddress,
    /// If this is false, the true stack pointer may be higher.
    pub(crate) stack_pointer_is_exact: bool,
    values: [u64; COUNT],
    known: u32,
    /// A mask of the registers whose entry is the address at which the value was saved. Few are ever needed, so they
    /// are read lazily.
    saved: u32,
}

impl Registers {
    pub fn new(address: CodeAddress) -> Self {
        Registers { address, stack_pointer_is_exact: true, values: [0; COUNT], known: 0, saved: 0 }
    }

    #[inline]
    pub fn set(&mut self, register: Register, value: u64) {
        if let Some(slot) = self.values.get_mut(usize::from(register.0)) {
            *slot = value;
            self.known |= bit(register);
            self.saved &= !bit(register);
        }
    }

    #[inline]
    pub(crate) fn set_saved_at(&mut self, register: Register, address: u64) {
        self.set(register, address);
        self.saved |= bit(register);
    }

    #[inline]
    pub fn get(&self, register: Register, memory: &mut impl crate::Memory) -> Option<u64> {
        let value = *self.values.get(usize::from(register.0))?;
        match (self.known & bit(register), self.saved & bit(register)) {
            (0, _) => None,
            (_, 0) => Some(value),
            _ => memory.word(value),
        }
    }

    /// Sets the registers that `caller` has, and forgets all others.
    #[inline]
    pub fn return_to<A: Arch>(&mut self, caller: Caller) {
        self.keep_only(0);
        self.set(A::STACK_POINTER, caller.stack_pointer);
        self.set(A::FRAME_POINTER, caller.frame_pointer);
        self.address = CodeAddress::ReturnAddress(caller.return_address);
        self.stack_pointer_is_exact = true;
    }

    #[inline]
    pub(crate) fn forget(&mut self, register: Register) {
        self.keep_only(!bit(register));
    }

    /// Forgets every register but those in `mask`.
    #[inline]
    pub(crate) fn keep_only(&mut self, mask: u32) {
        self.known &= mask;
    }
}

#[inline]
const fn bit(register: Register) -> u32 {
    if (register.0 as usize) < COUNT { 1 << register.0 } else { 0 }
}

pub(crate) const fn mask_of(mut registers: &[Register]) -> u32 {
    let mut mask = 0;
    while let [first, rest @ ..] = registers {
        mask |= bit(*first);
        registers = rest;
    }
    mask
}
