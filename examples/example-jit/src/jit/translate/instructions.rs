//! Generated code for each instruction. Compare the loop in `interpreter.rs`.

use cranelift_codegen::ir::{BlockArg, InstBuilder};

use super::Translator;
use crate::bytecode::{Instruction, Op};
use crate::jit::abi::{Emit, Tagged, Word};
use crate::jit::runtime;
use crate::value::Type;

impl Translator<'_, '_> {
    pub(super) fn instruction(&mut self, Instruction { op, height, position }: Instruction) {
        match op {
            Op::Constant(value) => {
                let bits = self.builder.word(value.bits() as usize);
                let value = self.tagged(value.type_of(), bits);
                self.set(height, value);
            }
            Op::Load(slot) => self.copy(slot, height),
            Op::Store(slot) => self.copy(height - 1, slot),
            Op::Binary(operator) => {
                let operands = [self.get(height - 2), self.get(height - 1)];
                let result = self.binary(operator, operands);
                self.set(height - 2, result);
            }
            Op::Jump(target) => {
                let target = self.activation().blocks[&target];
                self.builder.ins().jump(target, &[]);
            }
            Op::JumpUnless(target) => {
                let condition = self.get(height - 1);
                // A float's tag is 1, so this shifts out its sign: -0.0 is false as well.
                let is_true = self.builder.ins().ishl(condition.bits, condition.tag);
                let (next, target) = (self.builder.create_block(), self.activation().blocks[&target]);
                self.builder.ins().brif(is_true, next, &[], target, &[]);
                self.continue_in(next);
            }
            Op::Call(name) => self.call(name, height, position.line),
            Op::Return => {
                let (result, returned) = (self.get(height - 1), self.activation().ends.returned);
                self.fire_probe(runtime::leave_probe);
                self.track_leaving();
                self.builder.ins().jump(returned, &result.words().map(BlockArg::from));
            }
            Op::Throw => {
                let value = self.spill_one(height - 1);
                let [line, column] =
                    [position.line, position.column].map(|part| self.builder.word(part as usize));
                self.call_runtime(runtime::throw as _, &[self.vm, value, line, column], 0);
                self.unwind();
            }
            Op::Print => {
                let value = self.spill_one(height - 1);
                self.call_runtime(runtime::print as _, &[self.vm, value], 0);
            }
            Op::Push => {
                let value = self.spill_one(height - 1);
                self.call_runtime(runtime::push as _, &[self.vm, value], 0);
            }
            Op::Pop => {
                let popped = self.call_runtime(runtime::pop as _, &[self.vm], 2);
                self.set(height, Tagged::from_words(&popped));
            }
            Op::Define(definition) => {
                let definition = self.builder.word(definition);
                self.call_runtime(runtime::define as _, &[self.vm, definition], 0);
            }
        }
    }

    /// Passes the pending exception to this function's handler, or else out of the function.
    pub(super) fn unwind(&mut self) {
        let next = match self.source().handler_for(self.activation().state.pc) {
            Some(handler) => {
                let caught = self.call_runtime(runtime::catch as _, &[self.vm], 2);
                self.set(handler.slot, Tagged::from_words(&caught));
                self.activation().blocks[&handler.target]
            }
            None => {
                self.fire_probe(runtime::leave_probe);
                self.track_leaving();
                self.activation().ends.threw
            }
        };
        self.builder.ins().jump(next, &[]);
    }

    pub(super) fn tagged(&mut self, known: Type, bits: Word) -> Tagged {
        Tagged { tag: self.builder.word(known as usize), bits }
    }

    fn copy(&mut self, from: usize, to: usize) {
        let value = self.get(from);
        self.set(to, value);
    }

    fn spill_one(&mut self, slot: usize) -> Word {
        let value = self.get(slot);
        self.builder.spill(self.spill_slot, &[value])
    }
}
