//! How generated code represents values and makes calls. It uses 64-bit words and the platform's C calling
//! convention.
//!
//! A guest function is `fn(vm, name, depth, tag, bits, tag, bits, ...) -> (tag, bits)`.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, AbiParam, InstBuilder, MemFlagsData, Signature};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::FunctionBuilder;

use crate::value::Value;

pub type Word = ir::Value;

/// `vm`, `name` and `depth`.
pub const FIXED_PARAMETERS: usize = 3;
/// The tag of a result that carries no value, because an exception is propagating.
pub const UNWINDING: u64 = 2;
pub const VALUE_BYTES: usize = size_of::<Value>();

/// A guest value in generated code.
#[derive(Clone, Copy)]
pub struct Tagged {
    pub tag: Word,
    pub bits: Word,
}

/// A guest value that is returned in two registers.
#[repr(C)]
pub struct Returned {
    pub tag: u64,
    pub bits: u64,
}

impl From<Value> for Returned {
    fn from(value: Value) -> Self {
        Returned { tag: value.type_of() as u64, bits: value.bits() }
    }
}

impl Tagged {
    pub fn words(self) -> [Word; 2] {
        [self.tag, self.bits]
    }

    pub fn from_words(words: &[Word]) -> Self {
        Tagged { tag: words[0], bits: words[1] }
    }

    pub fn all_from_words(words: &[Word]) -> Vec<Self> {
        words.chunks_exact(2).map(Tagged::from_words).collect()
    }
}

pub fn signature(convention: CallConv, parameters: usize, results: usize) -> Signature {
    let words = |count| vec![AbiParam::new(I64); count];
    Signature { params: words(parameters), returns: words(results), call_conv: convention }
}

pub trait Emit {
    fn word(&mut self, constant: usize) -> Word;
    fn load_word(&mut self, address: Word, offset: usize) -> Word;
    fn call_words(&mut self, target: Word, arguments: &[Word], results: usize) -> Vec<Word>;
    /// Stores the values in `slot` as a `[Value]`, and returns its address. The slot grows to fit.
    fn spill(&mut self, slot: ir::StackSlot, values: &[Tagged]) -> Word;
    fn spill_slot(&mut self) -> ir::StackSlot;
}

impl Emit for FunctionBuilder<'_> {
    fn word(&mut self, constant: usize) -> Word {
        self.ins().iconst(I64, constant as i64)
    }

    fn load_word(&mut self, address: Word, offset: usize) -> Word {
        self.ins().load(I64, MemFlagsData::trusted(), address, offset as i32)
    }

    fn call_words(&mut self, target: Word, arguments: &[Word], results: usize) -> Vec<Word> {
        let signature =
            self.import_signature(signature(self.func.signature.call_conv, arguments.len(), results));
        let call = self.ins().call_indirect(signature, target, arguments);
        self.inst_results(call).to_vec()
    }

    fn spill(&mut self, slot: ir::StackSlot, values: &[Tagged]) -> Word {
        let size = &mut self.func.sized_stack_slots[slot].size;
        *size = (*size).max((values.len() * VALUE_BYTES) as u32);
        let address = self.ins().stack_addr(I64, slot, 0);
        for (index, word) in (0..).zip(values.iter().flat_map(|value| value.words())) {
            self.ins().store(MemFlagsData::trusted(), word, address, 8 * index);
        }
        address
    }

    fn spill_slot(&mut self) -> ir::StackSlot {
        let aligned_to_words = 3;
        self.create_sized_stack_slot(ir::StackSlotData::new(
            ir::StackSlotKind::ExplicitSlot,
            8,
            aligned_to_words,
        ))
    }
}
