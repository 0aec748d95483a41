//! Finds the code that a frame on the stack is running.

use skink_unwind::{JitRule, Memory};
use skink_wire::CodeOffset;

use super::cache::{Address, Found};
use super::{Describer, Reading, Sink};
use crate::code::{ALIGNMENT, Code, CodeKind};
use crate::heap::{Heap, Object, copy, smi};
use crate::records::UNKNOWN_OFFSET;

// Every JavaScript frame has these two slots, at these offsets from its frame pointer.
const CONTEXT_SLOT: i64 = -8;
const CLOSURE_SLOT: i64 = -16;

/// No function has this much bytecode.
const MAX_BYTECODE_OFFSET: u64 = 1 << 29;
/// Finding the start of code this large takes about as long as the rest of a sample.
const LARGE_CODE_BYTES: u32 = 32 << 10;

/// A frame without CFI.
#[derive(Clone, Copy, Debug, Default)]
pub struct StackFrame {
    /// An address inside the instruction that is executing. For a caller, it is the return address minus one.
    pub address: u64,
    /// Whether the address may be a stale word of the stack, and so lie in dead code.
    pub is_guess: bool,
    pub frame_pointer: Option<u64>,
    pub stack_pointer: u64,
    /// Only the frame that was running has registers.
    pub registers: Option<Registers>,
}

/// The values of the registers in which V8 usually keeps these. At some instructions they hold other values.
#[derive(Clone, Copy, Debug)]
pub struct Registers {
    pub bytecode_array: u64,
    pub bytecode_offset: u64,
    /// The function that is being called.
    pub closure: u64,
}

impl StackFrame {
    /// Returns `None` if the frame has not grown that far.
    #[inline]
    fn slot(&self, offset: i64, memory: &mut impl Memory) -> Option<u64> {
        let address = self.frame_pointer?.checked_add_signed(offset)?;
        (address >= self.stack_pointer).then(|| memory.word(address))?
    }

    /// Returns `None` for a stub's frame, which has a number in place of the context and arbitrary values in the other
    /// slots.
    #[inline]
    pub(super) fn closure(&self, memory: &mut impl Memory) -> Option<Object> {
        Object::from_tagged(self.slot(CONTEXT_SLOT, memory)?)?;
        Object::from_tagged(self.slot(CLOSURE_SLOT, memory)?)
    }
}

impl<S> Describer<'_, S> {
    /// Returns the cache line that identifying the frame will read first. This reads only the frame's own slots.
    #[inline]
    pub fn cache_line_for(&self, frame: &StackFrame, memory: &mut impl Memory) -> Option<*const u64> {
        let address = if self.survey.offset_in_builtins(frame.address).is_some() {
            Address::Object(Object::from_tagged(frame.slot(self.layout.array_slot, memory)?)?)
        } else {
            self.survey
                .addresses
                .code_range
                .contains(&frame.address)
                .then_some(Address::Instruction(frame.address))?
        };
        Some(self.tables.cache.line_for(address))
    }

    /// Returns the unwind rule for the start of Sparkplug's code on x86_64, which calls a builtin to build its frame.
    /// The walk assumes that code which is about to call has its frame, and so would skip this code's caller.
    pub fn x86_64_rule_before_frame(&self, address: u64, memory: &mut impl Memory) -> Option<JitRule> {
        /// `mov r12, BYTECODE` comes just before the call.
        const LOAD_BYTECODE: [u8; 2] = [0x49, 0xbc];
        const LOAD_BYTES: usize = 10;
        const RSP: u16 = 7;
        if self.is_collecting
            || !self.survey.addresses.code_range.contains(&address)
            || self.survey.offset_in_builtins(address).is_some()
        {
            return None;
        }
        let (start, mut first_bytes) = (address - address % ALIGNMENT, [0; 16]);
        copy(memory, start, &mut first_bytes)?;
        let call = first_bytes.windows(2).position(|bytes| bytes == LOAD_BYTECODE)? + LOAD_BYTES;
        let header = start.checked_sub(self.layout.code.stream_header)?;
        let code =
            Heap { memory, layout: self.layout }.code_containing(address, self.survey.stream_map, header)?;
        (code.kind == CodeKind::Sparkplug && address - start <= call as u64).then_some(JitRule {
            cfa_offset: 8,
            cfa_register: RSP,
            return_address_slot: -1,
            frame_pointer_slot: 0,
        })
    }
}

impl<M: Memory, S: Sink> Reading<'_, M, S> {
    #[inline]
    pub(super) fn identify(&mut self, frame: &StackFrame, is_innermost: bool) -> Option<CodeOffset> {
        let found = if let Some(offset) = self.survey.offset_in_builtins(frame.address) {
            if let Some(registers) = frame.registers.filter(|_| self.tables.handlers.contains(offset)) {
                *self.running_handler = Some((registers.bytecode_offset, None));
            }
            self.interpreted(frame)
        } else if self.survey.addresses.code_range.contains(&frame.address) {
            self.cached(Address::Instruction(frame.address)).or_else(|| self.compiled(frame))
        } else {
            None
        }?;
        // V8 may disable a function's optimization long after the function was described.
        if is_innermost && found.unoptimized.0 != 0 {
            self.report_if_disabled(found.unoptimized, found.id);
        }
        let argument = self.tables.loaders.argument_of(found.id);
        Some(argument.and_then(|argument| self.module_being_loaded(frame, argument)).unwrap_or(found.code()))
    }

    #[inline]
    pub(super) fn cached(&mut self, address: Address) -> Option<Found> {
        let (found, was_idle) = self.tables.cache.get(address, self.tables.known.now_ms)?;
        (!was_idle || self.tables.known.touch(found.id)).then_some(found)
    }

    pub(super) fn cache_object(&mut self, object: Object, found: Found) {
        self.tables.cache.insert(Address::Object(object), found, 1, self.tables.known.now_ms);
    }

    /// All interpreted functions share the same machine code, so only the frame's slots say which one is running.
    #[inline]
    fn interpreted(&mut self, frame: &StackFrame) -> Option<Found> {
        let (layout, memory) = (self.heap.layout, &mut *self.heap.memory);
        // An offset counts from the tagged address of the array, and is one before the bytecode on entry.
        let to_offset = |value: u64| {
            value.checked_sub(layout.bytecode_data - 2).filter(|&offset| offset < MAX_BYTECODE_OFFSET)
        };
        let saved = to_offset(smi(frame.slot(layout.offset_slot, memory)?)?.try_into().ok()?)?;
        let (array, closure) =
            (Object::from_tagged(frame.slot(layout.array_slot, memory)?)?, frame.closure(memory)?);
        let found = self.cached(Address::Object(array)).or_else(|| self.bytecode(array, closure))?;
        // The slot is only brought up to date for calls. While a handler runs, the offset is in a register, unless the
        // handler has borrowed that for a moment.
        let in_register = |value: u64, heap: &mut Heap<M>| {
            to_offset(value).filter(|&offset| heap.length(array).is_some_and(|length| offset <= length))
        };
        let pointer = frame.frame_pointer?;
        let offset = if let Some((value, owner)) = self.running_handler.as_mut()
            && *owner.get_or_insert(pointer) == pointer
        {
            in_register(*value, &mut self.heap).map_or(UNKNOWN_OFFSET, |offset| offset as u32)
        } else {
            let registers = frame.registers.filter(|registers| registers.bytecode_array == array.tagged());
            registers.and_then(|it| in_register(it.bytecode_offset, &mut self.heap)).unwrap_or(saved) as u32
        };
        Some(Found { offset, ..found })
    }

    #[inline(never)]
    fn bytecode(&mut self, array: Object, closure: Object) -> Option<Found> {
        let function = self
            .heap
            .function_of_closure(closure)
            .filter(|function| self.heap.is_bytecode_of(array, function))?;
        let found = Found { id: self.function(&function)?, unoptimized: function.shared, offset: 0 };
        self.cache_object(array, found);
        Some(found)
    }

    #[inline(never)]
    fn compiled(&mut self, frame: &StackFrame) -> Option<Found> {
        let code = self.find_code(frame)?;
        if code.kind == CodeKind::Builtin {
            return self.interpreted(frame);
        }
        let (found, bytes) = self.code(&code, frame)?;
        // New code can replace dead code at any time, so a guess is never cached.
        if bytes > 0 && !frame.is_guess {
            self.tables.cache.insert(
                Address::Instruction(frame.address),
                found,
                bytes,
                self.tables.known.now_ms,
            );
        }
        Some(found)
    }

    pub(super) fn find_code(&mut self, frame: &StackFrame) -> Option<Code> {
        if let Some(code) = self.large_code.clone().filter(|code| code.instructions.contains(&frame.address))
        {
            return Some(code);
        }
        let range = Some(&self.survey.addresses.code_range).filter(|range| range.contains(&frame.address))?;
        let code = self.heap.code_containing(frame.address, self.survey.stream_map, range.start)?;
        if code.bytes() >= LARGE_CODE_BYTES && !frame.is_guess {
            *self.large_code = Some(code.clone());
        }
        Some(code)
    }
}
