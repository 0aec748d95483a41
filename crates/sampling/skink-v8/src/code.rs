//! Machine code on V8's heap. The instructions lie in an `InstructionStream`, and a `Code` object describes them.

use core::ops::Range;

use skink_unwind::Memory;

use crate::function::Function;
use crate::heap::{Bytes, Heap, Object, smi};
use crate::records::StubKind;

/// Instructions begin at a multiple of this on every architecture.
pub const ALIGNMENT: u64 = 32;
/// This is more than V8 generates for one function. A search ends much sooner, at the first code that it meets or at
/// the first page that is not mapped.
const MAX_CODE_BYTES: u64 = 32 << 20;

const STREAM_CODE: u64 = 8;
const STREAM_RELOCATION: u64 = 16;
/// Before V8 11.8 the relocation table is a field of the `Code`.
const CODE_RELOCATION: u64 = 8;

const KIND_MASK: u32 = 15;
const BYTECODE_HANDLER_KIND: u32 = 0;
// Later versions insert kinds before these, so they count back from Sparkplug's.
const BUILTIN_KIND_DISTANCE: u32 = 8;

const INLINED_CALL_BYTES: u64 = 16;
const WORDS_FOR_AN_EXIT: u64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeKind {
    BytecodeHandler,
    /// On the heap, a builtin is a copy of the interpreter's entry for `--interpreted-frames-native-stack`.
    Builtin,
    RegExp,
    Stub(StubKind),
    Sparkplug,
    Maglev,
    TurboFan,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Code {
    pub object: Object,
    pub instructions: Range<u64>,
    pub kind: CodeKind,
}

impl Code {
    pub fn bytes(&self) -> u32 {
        (self.instructions.end - self.instructions.start) as u32
    }
}

/// The `DeoptimizationData` of optimized code.
#[derive(Clone, Copy)]
pub struct DeoptData {
    array: Object,
    /// The index of the optimization id, which the other fields follow.
    base: u64,
}

impl<M: Memory> Heap<'_, M> {
    pub fn code(&mut self, object: Object) -> Option<Code> {
        let layout = self.layout;
        if !self.is(object, layout.types.code) {
            return None;
        }
        let start = self.word(object, layout.code.stream + 8)?;
        let instructions = start..start.checked_add(self.u32(object, layout.code.bytes)?.into())?;
        Some(Code { object, instructions, kind: self.code_kind(object)? })
    }

    fn code_kind(&mut self, code: Object) -> Option<CodeKind> {
        let (kind, baseline) =
            (self.u32(code, self.layout.code.flags)? & KIND_MASK, self.layout.code.baseline_kind);
        // V8 12.4 has one kind fewer for wrappers than the versions before it.
        let builtin =
            baseline.checked_sub(BUILTIN_KIND_DISTANCE + u32::from(self.layout.version.node < 22))?;
        Some(match (kind.checked_sub(baseline), kind.checked_sub(builtin)) {
            (Some(0), _) => CodeKind::Sparkplug,
            (Some(1), _) => CodeKind::Maglev,
            (Some(2), _) => CodeKind::TurboFan,
            (_, Some(0)) => CodeKind::Builtin,
            (_, Some(1)) => CodeKind::RegExp,
            (_, Some(4)) => CodeKind::Stub(StubKind::WasmToJs),
            (_, Some(5)) => CodeKind::Stub(StubKind::JsToWasm),
            _ if kind == BYTECODE_HANDLER_KIND => CodeKind::BytecodeHandler,
            _ => CodeKind::Stub(StubKind::Other),
        })
    }

    /// Scans back from `address` to the nearest `InstructionStream` whose `Code` points back at it. This also finds
    /// code that no function refers to any more, such as a loop's OSR version or code that has been deoptimized.
    pub fn code_containing(&mut self, address: u64, stream_map: Object, lowest: u64) -> Option<Code> {
        let (layout, mut start) = (self.layout, address - address % ALIGNMENT);
        let lowest = lowest.max(address.saturating_sub(MAX_CODE_BYTES));
        loop {
            let stream =
                Object(start.checked_sub(layout.code.stream_header).filter(|&stream| stream >= lowest)?);
            if self.word(stream, 0)? == stream_map.tagged()
                && let Some(code) = self.field(stream, STREAM_CODE).and_then(|code| self.code(code))
                && code.instructions.start == start
            {
                return code.instructions.contains(&address).then_some(code);
            }
            start = start.checked_sub(ALIGNMENT)?;
        }
    }

    /// Returns the source positions of optimized code, or the table from Sparkplug's instructions to its bytecode.
    pub fn code_positions(&mut self, code: &Code) -> Bytes {
        self.table(code.object, self.layout.code.data + 8)
    }

    pub fn relocation(&mut self, code: &Code) -> Bytes {
        if self.layout.version.node == 20 {
            return self.table(code.object, CODE_RELOCATION);
        }
        let stream = self.field(code.object, self.layout.code.stream);
        stream.map(|stream| self.table(stream, STREAM_RELOCATION)).unwrap_or_default()
    }

    /// Returns the tables that follow the instructions. The first of them lists the safepoints.
    pub fn metadata(&mut self, code: &Code) -> Option<Bytes> {
        let length = self.u32(code.object, self.layout.code.bytes + 4)? as usize;
        Some(Bytes { address: code.instructions.end, length })
    }

    /// Returns `None` unless the code is marked for deoptimization, and otherwise whether that is because an object in
    /// it was collected.
    pub fn invalidation(&mut self, code: Object) -> Option<bool> {
        let (offset, bit) = self.layout.code.marked;
        let bits = self.u32(code, offset)? >> bit;
        (bits & 1 != 0 && self.is(code, self.layout.types.code)).then_some(bits & 2 != 0)
    }

    /// Returns `None` for code that has no way to be deoptimized, for which V8 leaves the data empty.
    pub fn deopt_data(&mut self, code: &Code) -> Option<DeoptData> {
        let (array, base) =
            (self.field(code.object, self.layout.code.data)?, self.layout.deopt_data.optimization_id);
        (self.length(array)? > base).then_some(DeoptData { array, base })
    }

    fn deopt_number(&mut self, data: DeoptData, index: u64) -> Option<i32> {
        smi(self.element(data.array, data.base + index)?)
    }

    /// The id is unique within the isolate.
    pub fn optimization_id(&mut self, data: DeoptData) -> Option<u32> {
        self.deopt_number(data, 0)?.try_into().ok()
    }

    pub fn optimized_function(&mut self, data: DeoptData) -> Option<Function> {
        let shared = self.element_object(data.array, data.base + 1)?;
        self.function(shared)
    }

    pub fn inlined_call_count(&mut self, data: DeoptData) -> Option<usize> {
        Some(self.inlined_calls(data)?.length / INLINED_CALL_BYTES as usize)
    }

    /// Returns the call's source position, and the function that was inlined there if that can be read.
    pub fn inlined_call(&mut self, data: DeoptData, index: usize) -> Option<(u64, Option<Function>)> {
        let entry = Object(self.inlined_calls(data)?.address + INLINED_CALL_BYTES * index as u64);
        let function = match u64::try_from(self.u32(entry, 8)? as i32) {
            Ok(literal) => self.literal(data, literal).and_then(|shared| self.function(shared)),
            // The function was inlined into itself.
            Err(_) => self.optimized_function(data),
        };
        Some((self.word(entry, 0)?, function))
    }

    fn inlined_calls(&mut self, data: DeoptData) -> Option<Bytes> {
        let array = self.element_object(data.array, data.base + 2)?;
        self.byte_array(array)
    }

    fn literal(&mut self, data: DeoptData, index: u64) -> Option<Object> {
        let literals = self.element_object(data.array, self.layout.deopt_data.literals)?;
        self.element_object(literals, index)
    }

    /// Returns the offset of the first exit. Exits are the calls into the deoptimizer, and lie after the function's own
    /// instructions.
    pub fn first_exit_offset(&mut self, data: DeoptData) -> Option<u32> {
        self.deopt_number(data, 3)?.try_into().ok()
    }

    /// Returns the numbers of eager and of lazy exits. The eager ones come first in the code.
    pub fn exit_counts(&mut self, data: DeoptData) -> Option<[u32; 2]> {
        Some([self.deopt_number(data, 4)?.try_into().ok()?, self.deopt_number(data, 5)?.try_into().ok()?])
    }

    /// Returns the bytecode offset at which the interpreter takes over from an exit.
    pub fn exit_bytecode_offset(&mut self, data: DeoptData, exit: u32) -> Option<i32> {
        self.deopt_number(data, 6 + WORDS_FOR_AN_EXIT * u64::from(exit))
    }
}
