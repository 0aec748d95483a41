//! Sends the records that describe scripts, functions and code. Each function here returns the id of what it has
//! described, or `None` if that could not be read or sent.

use skink_unwind::Memory;
use skink_wire::CodeId;
use skink_wire::record::Record;

use super::cache::{Address, Found};
use super::{Key, Reading, Sink, StackFrame, mix};
use crate::code::{Code, CodeKind, DeoptData};
use crate::function::{Function, script};
use crate::heap::{Bytes, Object};
use crate::records::{self, InlinedCall};

/// This is far above what V8's budgets for inlining allow.
pub const MAX_INLINED_CALLS: usize = 2048;

impl<M: Memory, S: Sink> Reading<'_, M, S> {
    /// Sends a record with the trailer that has been built, and remembers that the recorder has `id`.
    pub(super) fn announce(&mut self, id: CodeId, record: &impl Record) -> Option<CodeId> {
        self.sink.send(record, self.tables.trailer.bytes()).then(|| self.remember(id))
    }

    fn script(&mut self, function: &Function) -> Option<CodeId> {
        let (id, object) = (self.id(Key::Script(function.script_id)), function.script);
        if !self.tables.known.touch(id) {
            let heap = &mut self.heap;
            let strings =
                [script::NAME, script::SOURCE_URL, script::MAP_URL].map(|at| heap.string_field(object, at));
            let trailer = self.tables.trailer.clear();
            strings.into_iter().try_for_each(|string| trailer.string(heap, string))?;
            let [length, map_url_length] = [script::SOURCE, script::MAP_URL]
                .map(|at| heap.field(object, at).and_then(|string| heap.string_length(string)).unwrap_or(0));
            let (line_offset, column_offset) =
                (heap.smi(object, script::LINE_OFFSET)?, heap.smi(object, script::COLUMN_OFFSET)?);
            self.announce(id, &records::Script { id, line_offset, column_offset, length, map_url_length })?;
            // The recorder may have dropped the text along with an earlier description.
            self.tables.known.remove(self.id(Key::Text(function.script_id)));
            self.tables.texts.remove(function.script_id);
        }
        self.queue_text(function);
        Some(id)
    }

    pub(super) fn function(&mut self, function: &Function) -> Option<CodeId> {
        if !self.survey.owns(function.script, self.heap.memory) {
            return None;
        }
        let bytecode_bytes = function.bytecode.and_then(|array| self.heap.length(array)).unwrap_or(0);
        let id = self.id(Key::Function {
            script: function.script_id,
            literal: function.literal_id,
            bytecode_bytes,
        });
        let script = self.script(function)?;
        if !self.tables.known.touch(id) {
            let definition = self.heap.definition(function)?;
            self.note_if_loader(id, function, definition.name, definition.start);
            let positions =
                function.bytecode.map(|array| self.heap.bytecode_positions(array)).unwrap_or_default();
            let trailer = self.tables.trailer.clear();
            trailer.string(&mut self.heap, definition.name)?;
            trailer.table_if_room(self.heap.memory, positions)?;
            let (start, kind) = (definition.start, definition.kind as u32);
            self.announce(id, &records::Function { id, script, start, kind, bytecode_bytes })?;
        }
        self.report_if_disabled(function.shared, id);
        Some(id)
    }

    pub(super) fn report_if_disabled(&mut self, shared: Object, code: CodeId) {
        let Some(reason) = self.heap.optimization_disabled(shared) else { return };
        let id = self.id(Key::Disabled(code));
        if !self.tables.known.touch(id) {
            self.tables.trailer.clear();
            self.announce(id, &records::OptimizationDisabled { code, reason: reason.into() });
        }
    }

    /// Describes the code of a frame. Also returns the length of the code's prefix for which the result may be cached.
    pub(super) fn code(&mut self, code: &Code, frame: &StackFrame) -> Option<(Found, u32)> {
        let offset = (frame.address - code.instructions.start) as u32;
        let found = |id| Found { id, unoptimized: Object::default(), offset };
        match code.kind {
            CodeKind::Sparkplug => {
                self.sparkplug(code, frame).map(|found| (Found { offset, ..found }, code.bytes()))
            }
            CodeKind::Maglev | CodeKind::TurboFan => {
                self.optimized(code, offset, frame).map(|(id, bytes)| (found(id), bytes))
            }
            CodeKind::RegExp => {
                let source =
                    frame.frame_pointer.and_then(|pointer| self.heap.regexp_source(code.object, pointer));
                self.regexp(source).map(|id| (found(id), source.map_or(0, |_| code.bytes())))
            }
            CodeKind::Stub(kind) => {
                let id = self.id(Key::Stub(kind));
                if !self.tables.known.touch(id) {
                    self.tables.trailer.clear();
                    self.announce(id, &records::Stub { id, kind: kind as u64 })?;
                }
                Some((found(id), code.bytes()))
            }
            CodeKind::Builtin | CodeKind::BytecodeHandler => None,
        }
    }

    fn regexp(&mut self, source: Option<Object>) -> Option<CodeId> {
        self.tables.trailer.clear().string(&mut self.heap, source)?;
        let hash = self.tables.trailer.bytes().iter().fold(0, |hash, &byte| mix(hash, byte.into()));
        let id = self.id(Key::RegExp(hash));
        if self.tables.known.touch(id) { Some(id) } else { self.announce(id, &records::RegExpCode { id }) }
    }

    /// Sparkplug's code has no pointer to its function. So the function is taken from a frame, and cached for the code.
    fn sparkplug(&mut self, code: &Code, frame: &StackFrame) -> Option<Found> {
        if let Some(found) = self.cached(Address::Object(code.object)) {
            return Some(found);
        }
        let function = self.function_running(code, frame)?;
        let found =
            Found { id: self.sparkplug_of(&function, code)?, unoptimized: function.shared, offset: 0 };
        if !frame.is_guess {
            self.cache_object(code.object, found);
        }
        Some(found)
    }

    fn sparkplug_of(&mut self, function: &Function, code: &Code) -> Option<CodeId> {
        let (function_id, bytes) = (self.function(function)?, code.bytes().into());
        let id = self.id(Key::Sparkplug { function: function_id, bytes });
        if self.tables.known.touch(id) {
            return Some(id);
        }
        self.tables.loaders.on_compiled(function_id, id);
        let (lengths, bytecode) = (self.heap.code_positions(code), self.heap.bytecode(function.bytecode?)?);
        let trailer = self.tables.trailer.clear();
        trailer.table_if_room(self.heap.memory, lengths)?;
        trailer.table_if_room(self.heap.memory, bytecode)?;
        self.announce(id, &records::SparkplugCode { id, function: function_id, bytes })
    }

    /// Finds the function in the frame, or in its register if the code has not built a frame yet.
    fn function_running(&mut self, code: &Code, frame: &StackFrame) -> Option<Function> {
        let array = self
            .heap
            .field(code.object, self.heap.layout.code.data)
            .and_then(|data| self.heap.bytecode_in(data))?;
        let in_frame = frame.closure(self.heap.memory);
        let closures =
            [in_frame, frame.registers.and_then(|registers| Object::from_tagged(registers.closure))];
        closures.into_iter().flatten().find_map(|closure| {
            self.heap
                .function_of_closure(closure)
                .filter(|function| self.heap.is_bytecode_of(array, function))
        })
    }

    /// The code's exits are described too if `offset` lies in one of them. The result is as for [`code`](Self::code).
    pub(super) fn optimized(
        &mut self,
        code: &Code,
        offset: u32,
        frame: &StackFrame,
    ) -> Option<(CodeId, u32)> {
        let Some(data) = self.heap.deopt_data(code) else {
            // The innermost frame may be in its epilogue, so the result is cached only if the closure is a caller's.
            let bytes = if frame.registers.is_some() { 0 } else { code.bytes() };
            return Some((self.optimized_without_data(code, frame)?, bytes));
        };
        let number = self.heap.optimization_id(data)?;
        let id = self.id(Key::Optimized(number));
        let is_known = self.tables.known.touch(id);
        if !is_known || self.tables.texts.has_lost_a_script() {
            let function = self.heap.optimized_function(data)?;
            let function = self.function(&function)?;
            let count = self.inlined_calls(data)?;
            if !is_known {
                self.announce_optimized(id, code, function, count)?;
                self.tables.known.remove(self.id(Key::Exits(id)));
            }
        }
        // A frame that awaits a lazy deopt returns to an exit, and its address is the byte before that. Maglev's
        // exits are always needed, to correct its positions.
        let mut described_bytes = self.heap.first_exit_offset(data)?.saturating_sub(1).min(code.bytes());
        if offset >= described_bytes || code.kind == CodeKind::Maglev {
            self.exits(id, code, data)?;
            described_bytes = code.bytes();
        }
        if !frame.is_guess {
            self.watch(code.object, id);
        }
        Some((id, described_bytes))
    }

    /// Describes optimized code without deopt data. Such code has no pointer to its function, and no id of its own.
    fn optimized_without_data(&mut self, code: &Code, frame: &StackFrame) -> Option<CodeId> {
        let closure = frame.closure(self.heap.memory).filter(|_| !frame.is_guess)?;
        let function = self.heap.function_of_closure(closure)?;
        let function = self.function(&function)?;
        let id = self.id(Key::OptimizedWithoutData { function, bytes: code.bytes().into() });
        if self.tables.known.touch(id) { Some(id) } else { self.announce_optimized(id, code, function, 0) }
    }

    /// Describes the inlined functions and fills the table of calls. Returns the number of calls.
    fn inlined_calls(&mut self, data: DeoptData) -> Option<usize> {
        let count = self.heap.inlined_call_count(data).filter(|&count| count <= MAX_INLINED_CALLS)?;
        for index in 0..count {
            let (position, function) = self.heap.inlined_call(data, index)?;
            let function = function.and_then(|function| self.function(&function)).unwrap_or_default();
            *self.tables.inlined_calls.get_mut(index)? = InlinedCall { position, function };
        }
        Some(count)
    }

    fn announce_optimized(
        &mut self,
        id: CodeId,
        code: &Code,
        function: CodeId,
        calls: usize,
    ) -> Option<CodeId> {
        self.tables.loaders.on_compiled(function, id);
        let positions = self.heap.code_positions(code);
        let trailer = self.tables.trailer.clear();
        trailer.table(self.heap.memory, positions)?;
        trailer.items(self.tables.inlined_calls.iter().take(calls).copied())?;
        let is_maglev = (code.kind == CodeKind::Maglev).into();
        self.announce(id, &records::OptimizedCode { id, function, bytes: code.bytes(), is_maglev })
    }

    fn exits(&mut self, code_id: CodeId, code: &Code, data: DeoptData) -> Option<CodeId> {
        let id = self.id(Key::Exits(code_id));
        if self.tables.known.touch(id) {
            return Some(id);
        }
        let (first_offset, [eager_count, lazy_count]) =
            (self.heap.first_exit_offset(data)?, self.heap.exit_counts(data)?);
        let (metadata, exits) = if code.kind == CodeKind::Maglev {
            (self.heap.metadata(code)?, eager_count.checked_add(lazy_count)?)
        } else {
            (Bytes::default(), 0)
        };
        let (relocation, trailer) = (self.heap.relocation(code), self.tables.trailer.clear());
        trailer.table_if_room(self.heap.memory, relocation)?;
        trailer.table_if_room(self.heap.memory, metadata)?;
        trailer.items((0..exits).map_while(|exit| self.heap.exit_bytecode_offset(data, exit)))?;
        self.announce(id, &records::Exits { code: code_id, first_offset, eager_count })
    }
}
