//! Collects one function's instructions, and follows what its slots hold.

use super::lexer::Token;
use super::{Result, error};
use crate::bytecode::{Handler, Instruction, MAX_SLOTS, Op, Position};

#[derive(Default)]
pub struct Builder<'a> {
    pub instructions: Vec<Instruction>,
    pub handlers: Vec<Handler>,
    /// Each slot has a variable's name, or `None` for an operand.
    slots: Vec<Option<&'a str>>,
}

impl<'a> Builder<'a> {
    pub fn next_pc(&self) -> usize {
        self.instructions.len()
    }

    pub fn height(&self) -> usize {
        self.slots.len()
    }

    pub fn lower_to(&mut self, height: usize) {
        self.slots.truncate(height);
    }

    /// Adds an instruction that consumes `operands` slots. Returns its index.
    pub fn emit(&mut self, op: Op, operands: usize, position: Position) -> usize {
        self.instructions.push(Instruction { op, height: self.height(), position });
        self.lower_to(self.height() - operands);
        self.next_pc() - 1
    }

    /// Like [`emit`](Self::emit), for an instruction that leaves a result.
    pub fn emit_value(&mut self, op: Op, operands: usize, position: Position) -> Result<()> {
        self.emit(op, operands, position);
        self.push(None, position)
    }

    /// Makes the jump at `pc` lead to the next instruction.
    pub fn land(&mut self, pc: usize) {
        let here = self.next_pc();
        if let Op::Jump(target) | Op::JumpUnless(target) = &mut self.instructions[pc].op {
            *target = here;
        }
    }

    /// Names the next slot.
    pub fn declare(&mut self, name: Token<'a>) -> Result<()> {
        self.push(Some(name.text), name.position)
    }

    pub fn slot_of(&self, name: Token) -> Result<usize> {
        match self.slots.iter().rposition(|&slot| slot == Some(name.text)) {
            Some(slot) => Ok(slot),
            None => error(name.position, format!("this function has no variable `{}`", name.text)),
        }
    }

    fn push(&mut self, name: Option<&'a str>, position: Position) -> Result<()> {
        if self.height() == MAX_SLOTS {
            return error(position, format!("a function can hold only {MAX_SLOTS} values at once"));
        }
        self.slots.push(name);
        Ok(())
    }
}
