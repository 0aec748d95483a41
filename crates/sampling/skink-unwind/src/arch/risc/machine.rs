//! Emulates instructions on a copy of a frame's registers. It reads the real stack, but never writes to it.

use core::marker::PhantomData;

use gimli::Register;

use super::{InstructionSet, Op, ZERO};
use crate::arch::Caller;
use crate::registers::mask_of;
use crate::{Memory, Registers};

const REMEMBERED_STORES: usize = 8;

/// An address further than this above the stack pointer is not taken to be in the frame.
const MAX_FRAME_BYTES: u64 = 16 << 20;

/// What has happened to the two registers that make a frame record. Only the first change to each counts.
#[derive(Clone, Copy, Default)]
pub struct Changes {
    pub frame_pointer: Option<Change>,
    pub link: Option<Change>,
    /// Whether the link register was stored before it changed.
    pub link_is_stored: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// The register was loaded from the stack, as in an epilogue.
    Loaded,
    /// The register was computed from the stack pointer, as in a prologue.
    FromStackPointer,
    Other,
}

pub struct Machine<I> {
    registers: Registers,
    /// The stack pointer at the start. Memory below it is not yet part of the frame.
    floor: u64,
    /// The last known value of the stack pointer.
    stack_pointer: u64,
    stores: [(u64, Option<u64>); REMEMBERED_STORES],
    store_count: usize,
    pub changes: Changes,
    /// Where the frame pointer was first loaded from, if that was relative to the stack pointer at the start.
    pub frame_pointers_slot: Option<u64>,
    follows_first_stack_pointer: bool,
    set: PhantomData<I>,
}

impl<I: InstructionSet> Machine<I> {
    pub fn new(registers: &Registers, memory: &mut impl Memory) -> Option<Self> {
        let floor = registers.get(I::STACK_POINTER, memory)?;
        Some(Machine {
            registers: *registers,
            floor,
            stack_pointer: floor,
            stores: [(0, None); _],
            store_count: 0,
            changes: Changes::default(),
            frame_pointers_slot: None,
            follows_first_stack_pointer: true,
            set: PhantomData,
        })
    }

    pub fn get(&self, register: Register, memory: &mut impl Memory) -> Option<u64> {
        if register == ZERO { Some(0) } else { self.registers.get(register, memory) }
    }

    pub fn set(&mut self, register: Register, value: Option<u64>, change: Change) {
        match value {
            Some(value) => self.registers.set(register, value),
            None => self.registers.forget(register),
        }
        if register == I::FRAME_POINTER {
            self.changes.frame_pointer.get_or_insert(change);
        } else if register == I::LINK {
            self.changes.link.get_or_insert(change);
        } else if register == I::STACK_POINTER {
            self.follows_first_stack_pointer &= change == Change::FromStackPointer;
            self.stack_pointer = value.unwrap_or(self.stack_pointer);
        }
    }

    /// Forgets the registers that a call may change.
    pub fn pass_call(&mut self) {
        self.set(I::LINK, None, Change::Other);
        self.registers.keep_only(const { mask_of(I::PRESERVED) | mask_of(&[I::STACK_POINTER]) });
    }

    /// Returns the caller that a return would now reach. Its stack pointer is too low by any adjustment that could not
    /// be followed.
    pub fn caller(&self, memory: &mut impl Memory) -> Option<Caller> {
        let signed = self.get(I::LINK, memory)?;
        Some(Caller {
            return_address: memory.strip(signed),
            stack_pointer: self.stack_pointer,
            frame_pointer: self.get(I::FRAME_POINTER, memory).unwrap_or(0),
        })
    }

    /// Executes an instruction. Changes of control flow are left to the caller.
    pub fn execute(&mut self, op: Op, memory: &mut impl Memory) {
        let change = |from| if from == I::STACK_POINTER { Change::FromStackPointer } else { Change::Other };
        match op {
            Op::Clobber(registers) => registers.into_iter().for_each(|to| self.set(to, None, Change::Other)),
            Op::Address { to, address } => self.set(to, Some(address), Change::Other),
            Op::Compute { to, from, mask, addend } => {
                let value = self.get(from, memory).map(|value| (value & mask).wrapping_add_signed(addend));
                self.set(to, value, change(from));
            }
            Op::Add { to, from, other, factor } => {
                // Any other sum could be a `switch`'s target, from an index that was not followed.
                let is_of_frame = [to, from].iter().any(|&register| Self::is_frame_register(register));
                let values = self.get(from, memory).zip(self.get(other, memory)).filter(|_| is_of_frame);
                let sum = values.map(|(from, other)| from.wrapping_add(other.wrapping_mul(factor as u64)));
                self.set(to, sum, change(from));
            }
            Op::Transfer { is_load, registers, base, offset, advance } => {
                let start = self.get(base, memory);
                for (register, offset) in registers.into_iter().zip([offset, offset.wrapping_add(8)]) {
                    let address = start.map(|start| start.wrapping_add_signed(offset));
                    if is_load {
                        self.load(register, base, address, memory);
                    } else {
                        self.store(register, address, memory);
                    }
                }
                if advance != 0 {
                    self.set(base, start.map(|start| start.wrapping_add_signed(advance)), change(base));
                }
            }
            Op::Nothing | Op::Jump { .. } | Op::Branch { .. } | Op::Trap => {}
        }
    }

    fn is_frame_register(register: Register) -> bool {
        [I::STACK_POINTER, I::FRAME_POINTER, I::LINK].contains(&register)
    }

    /// Only the registers of a frame are loaded. Other values could be stale, since their stores are not remembered.
    fn load(&mut self, to: Register, base: Register, address: Option<u64>, memory: &mut impl Memory) {
        let is_first = to == I::FRAME_POINTER && self.changes.frame_pointer.is_none();
        if is_first && base == I::STACK_POINTER && self.follows_first_stack_pointer {
            self.frame_pointers_slot = address;
        }
        let value = address.filter(|_| Self::is_frame_register(to)).and_then(|at| self.word(at, memory));
        self.set(to, value, Change::Loaded);
    }

    fn store(&mut self, from: Register, address: Option<u64>, memory: &mut impl Memory) {
        let Some(address) = address.filter(|_| Self::is_frame_register(from)) else { return };
        self.changes.link_is_stored |= from == I::LINK && self.changes.link.is_none();
        let value = self.get(from, memory);
        match self.stores.get_mut(self.store_count) {
            Some(store) => (*store, self.store_count) = ((address, value), self.store_count + 1),
            None => self.floor = u64::MAX,
        }
    }

    /// Reads a word of the stack, as the emulated stores have left it.
    fn word(&self, address: u64, memory: &mut impl Memory) -> Option<u64> {
        match self.stores.iter().take(self.store_count).rfind(|&&(stored, _)| stored == address) {
            Some(&(_, value)) => value,
            None if address.checked_sub(self.floor)? < MAX_FRAME_BYTES => memory.word(address),
            None => None,
        }
    }

    /// Returns a view of `memory` with the emulated stores applied.
    pub fn future<'a, M: Memory>(&'a self, memory: &'a mut M) -> impl Memory + 'a {
        struct Future<'a, I, M>(&'a Machine<I>, &'a mut M);
        impl<I: InstructionSet, M: Memory> Memory for Future<'_, I, M> {
            fn word(&mut self, address: u64) -> Option<u64> {
                self.0.word(address, self.1)
            }

            fn code(&mut self, address: u64) -> &[u8] {
                self.1.code(address)
            }

            fn strip(&self, return_address: u64) -> u64 {
                self.1.strip(return_address)
            }
        }
        Future(self, memory)
    }
}
