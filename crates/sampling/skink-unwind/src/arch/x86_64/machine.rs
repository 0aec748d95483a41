//! Tracks how instructions move values, without knowing the values. That is enough to tell which word a `ret` will use.

use gimli::{Register, X86_64 as R};

use crate::{Memory, Registers};

/// Register numbers as instructions encode them.
pub const RSP: u8 = 4;
pub const RBP: u8 = 5;

#[rustfmt::skip]
const DWARF_NUMBERS: [Register; 16] = [
    R::RAX, R::RCX, R::RDX, R::RBX, R::RSP, R::RBP, R::RSI, R::RDI,
    R::R8, R::R9, R::R10, R::R11, R::R12, R::R13, R::R14, R::R15,
];

const REMEMBERED_STORES: usize = 16;

/// Where a value was when the thread was interrupted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ValueSource {
    Register(u8),
    /// The value was at this offset from the stack pointer.
    Stack(i32),
    Unknown,
}

impl ValueSource {
    pub fn value(self, registers: &Registers, memory: &mut impl Memory) -> Option<u64> {
        match self {
            ValueSource::Register(number) => registers.get(*DWARF_NUMBERS.get(usize::from(number))?, memory),
            ValueSource::Stack(offset) => {
                let address = registers.get(R::RSP, memory)?.checked_add_signed(offset.into())?;
                memory.word(address)
            }
            ValueSource::Unknown => None,
        }
    }
}

pub struct Machine {
    registers: [ValueSource; 16],
    /// How far the stack pointer has moved.
    moved: i32,
    /// Whether the stack pointer has moved by an unknown amount. Only what was stored since then can be found.
    adrift: bool,
    /// Whether earlier stores are unknown, for that reason or because there were too many to remember.
    has_forgotten: bool,
    stores: [(i32, ValueSource); REMEMBERED_STORES],
    store_count: usize,
}

impl Machine {
    pub fn new() -> Self {
        Machine {
            registers: core::array::from_fn(|number| ValueSource::Register(number as u8)),
            moved: 0,
            adrift: false,
            has_forgotten: false,
            stores: [(0, ValueSource::Unknown); REMEMBERED_STORES],
            store_count: 0,
        }
    }

    pub fn register(&self, number: u8) -> ValueSource {
        self.registers.get(usize::from(number)).copied().unwrap_or(ValueSource::Unknown)
    }

    pub fn assign(&mut self, number: u8, value: ValueSource) {
        if number == RSP {
            self.adrift = true;
            self.forget_stores();
        } else if let Some(register) = self.registers.get_mut(usize::from(number)) {
            *register = value;
        }
    }

    fn forget_stores(&mut self) {
        (self.has_forgotten, self.store_count) = (true, 0);
    }

    pub fn stack_change(&self) -> Option<i32> {
        (!self.adrift).then_some(self.moved)
    }

    pub fn move_stack(&mut self, bytes: i32) {
        self.moved = self.moved.wrapping_add(bytes);
    }

    /// Returns the source of the word at `[rsp + offset]`.
    pub fn load(&self, offset: i32) -> ValueSource {
        let slot = self.moved.wrapping_add(offset);
        match self.stores.iter().take(self.store_count).rfind(|(stored, _)| *stored == slot) {
            Some(&(_, value)) => value,
            None if self.has_forgotten || slot < 0 => ValueSource::Unknown,
            None => ValueSource::Stack(slot),
        }
    }

    /// Whether `[rsp + offset]` is a word of the interrupted stack that has stayed where it was.
    pub fn is_in_place(&self, offset: i32) -> bool {
        !self.has_forgotten && self.load(offset) == ValueSource::Stack(self.moved.wrapping_add(offset))
    }

    pub fn store(&mut self, offset: i32, value: ValueSource) {
        if self.store_count == REMEMBERED_STORES {
            self.forget_stores();
        }
        if let Some(store) = self.stores.get_mut(self.store_count) {
            *store = (self.moved.wrapping_add(offset), value);
            self.store_count += 1;
        }
    }

    pub fn push(&mut self, value: ValueSource) {
        self.move_stack(-8);
        self.store(0, value);
    }

    pub fn pop(&mut self) -> ValueSource {
        let value = self.load(0);
        self.move_stack(8);
        value
    }
}
