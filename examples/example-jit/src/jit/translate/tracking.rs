//! The four moments of a call, in generated code. With [`Tracking::Off`] they emit nothing.

use std::mem::offset_of;

use cranelift_codegen::ir::{InstBuilder, MemFlagsData};

use super::Translator;
use crate::bytecode::{DefinitionId, NameId};
use crate::jit::abi::{Emit, Word};
use crate::jit::runtime;
use crate::tracking::shadow_stack::Entry;
use crate::tracking::{ShadowStack, Tracking};

const ENTRY_BYTES: i64 = size_of::<Entry>() as i64;

impl Translator<'_, '_> {
    pub(super) fn track_calling(&mut self, name: NameId, line: u32) {
        match &self.compiler.tracking {
            Tracking::Off => {}
            Tracking::Oracle(_) => self.tell_oracle(runtime::calling as _, &[name, line as usize]),
            Tracking::ShadowStack(stack) => {
                let (stack, top) = self.load_top(stack);
                self.store_in_entry(stack, top, offset_of!(Entry, line), line as usize);
            }
        }
    }

    pub(super) fn track_entered(&mut self, definition: DefinitionId) {
        match &self.compiler.tracking {
            Tracking::Off => {}
            Tracking::Oracle(_) => self.tell_oracle(runtime::entered as _, &[definition]),
            Tracking::ShadowStack(stack) => {
                let (stack, top) = self.load_top(stack);
                let top = self.builder.ins().iadd_imm_s(top, ENTRY_BYTES);
                self.store_in_entry(stack, top, offset_of!(Entry, definition), definition);
                self.store_in_entry(stack, top, offset_of!(Entry, line), 0);
                self.store_top(stack, top);
            }
        }
    }

    pub(super) fn track_leaving(&mut self) {
        match &self.compiler.tracking {
            Tracking::Off => {}
            Tracking::Oracle(_) => self.tell_oracle(runtime::leaving as _, &[]),
            Tracking::ShadowStack(stack) => {
                let (stack, top) = self.load_top(stack);
                let top = self.builder.ins().iadd_imm_s(top, -ENTRY_BYTES);
                self.store_top(stack, top);
            }
        }
    }

    pub(super) fn track_returned(&mut self) {
        if self.compiler.tracking.is_checked() {
            self.tell_oracle(runtime::returned as _, &[]);
        }
    }

    fn tell_oracle(&mut self, function: *const (), numbers: &[usize]) {
        let mut arguments = vec![self.vm];
        arguments.extend(numbers.iter().map(|&number| self.builder.word(number)));
        self.call_runtime(function, &arguments, 0);
    }

    /// Returns the stack's address and its top.
    fn load_top(&mut self, stack: &ShadowStack) -> (Word, Word) {
        let stack = self.address_of(stack);
        (stack, self.builder.load_word(stack, offset_of!(ShadowStack, top)))
    }

    fn store_top(&mut self, stack: Word, top: Word) {
        self.builder.ins().store(MemFlagsData::trusted(), top, stack, offset_of!(ShadowStack, top) as i32);
        // A sampler could look at any moment, so a pop must not cancel the push before it. This emits nothing.
        self.builder.ins().sequence_point();
    }

    fn store_in_entry(&mut self, stack: Word, top: Word, field: usize, value: usize) {
        let (address, value) = (self.builder.ins().iadd(stack, top), self.builder.word(value));
        let offset = offset_of!(ShadowStack, entries) + field;
        self.builder.ins().istore32(MemFlagsData::trusted(), value, address, offset as i32);
    }
}
