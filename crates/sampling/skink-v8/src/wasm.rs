//! What V8's event for new WebAssembly code leaves out: the module, and the functions that were inlined.
//!
//! Both are in V8's `WasmCode` object, which the event does not mention. The functions that raise the event hold a pointer
//! to it, so it is among the words on their stack, and it is recognized by the address and size of its instructions.

use core::cell::Cell;
use core::ops::Range;

use skink_unwind::Memory;

use crate::Version;
use crate::describer::mix;
use crate::heap::{copy, read_u32};

const MAX_STACK_WORDS: u64 = 512;
/// A `NativeModule` has its bytes within this many words.
const MAX_MODULE_WORDS: u64 = 128;
const MAX_MODULE_BYTES: u64 = 1 << 30;
/// `\0asm`, and version 1.
const MODULE_HEADER: u64 = 0x1_6d73_6100;

/// A function's index, whether it was a tail call, and the call's position.
const INLINED_CALL_BYTES: u64 = 13;

/// The index at which each search last succeeded. Trying that first saves checking a page for every stray pointer on
/// the way.
#[derive(Default)]
pub struct Hints {
    stack_word: Cell<u64>,
    module_word: Cell<u64>,
}

fn search<T>(hint: &Cell<u64>, end: u64, mut try_at: impl FnMut(u64) -> Option<T>) -> Option<T> {
    let (index, found) =
        [hint.get()].into_iter().chain(0..end).find_map(|index| Some((index, try_at(index)?)))?;
    hint.set(index);
    Some(found)
}

/// The address of a `v8::internal::wasm::WasmCode`.
#[derive(Clone, Copy)]
pub struct WasmCode {
    address: u64,
    version: Version,
}

impl WasmCode {
    /// Call this while the event is being handled. All the callers' registers must have been saved above
    /// `stack_pointer`.
    pub fn find(
        instructions: Range<u64>,
        stack_pointer: u64,
        version: Version,
        hints: &Hints,
        memory: &mut impl Memory,
    ) -> Option<Self> {
        search(&hints.stack_word, MAX_STACK_WORDS, |index| {
            let address =
                memory.word(stack_pointer + 8 * index).filter(|word| word % 8 == 0 && word >> 56 == 0)?;
            let code = WasmCode { address, version };
            let is_it = memory.word(address + 8)? == instructions.start
                && code.size(0, memory)? == instructions.end - instructions.start;
            is_it.then_some(code)
        })
    }

    /// Returns the address of the pointer to the code's tables. The sizes of the instructions and of those tables
    /// follow it.
    fn tables_field(self) -> u64 {
        self.address + if self.version.node < 24 { 16 } else { 24 }
    }

    fn size(self, index: u64, memory: &mut impl Memory) -> Option<u64> {
        read_u32(memory, self.tables_field() + 8 + 4 * index).map(u64::from)
    }

    /// Returns the module's bytes, as the program supplied them.
    pub fn module_bytes(self, hints: &Hints, memory: &mut impl Memory) -> Option<Range<u64>> {
        let module = memory.word(self.address)?;
        search(&hints.module_word, MAX_MODULE_WORDS, |index| {
            let vector = memory.word(module.checked_add(8 * index)?).filter(|word| word % 8 == 0)?;
            let start = memory.word(vector).filter(|&start| memory.word(start) == Some(MODULE_HEADER))?;
            let length = memory.word(vector + 8).filter(|length| (8..MAX_MODULE_BYTES).contains(length))?;
            Some(start..start.checked_add(length)?)
        })
    }

    /// Returns the indexes of the functions that were inlined. V8 inlines none by default before version 12.9.
    pub fn inlined(self, memory: &mut impl Memory) -> Option<impl Iterator<Item = u32>> {
        if self.version.node < 23 {
            return None;
        }
        let [relocation, positions, calls, _deopt_data, traps] =
            [1, 2, 3, 4, 5].map(|index| self.size(index, memory));
        let start = memory.word(self.tables_field())?.checked_add(traps? + relocation? + positions?)?;
        let count = calls.filter(|bytes| bytes % INLINED_CALL_BYTES == 0)? / INLINED_CALL_BYTES;
        Some((0..count).map_while(move |index| {
            let mut function = [0; 4];
            copy(memory, start.checked_add(INLINED_CALL_BYTES * index)?, &mut function)?;
            Some(u32::from_le_bytes(function))
        }))
    }
}

/// The same bytes give the same hash in every run.
pub fn hash(bytes: Range<u64>, memory: &mut impl Memory) -> Option<u64> {
    const BLOCK_BYTES: usize = 1024;
    bytes.clone().step_by(BLOCK_BYTES).try_fold(bytes.end - bytes.start, |hash, start| {
        let mut block = [0; BLOCK_BYTES];
        copy(memory, start, block.get_mut(..BLOCK_BYTES.min((bytes.end - start) as usize))?)?;
        Some(block.as_chunks().0.iter().fold(hash, |hash, word| mix(hash, u64::from_le_bytes(*word))))
    })
}
