//! Finds the source of a regular expression that is running.
//!
//! The `Code` has no pointer to the source. But the expression is the last argument of that code, which every
//! architecture passes on the stack, and the expression does point to its code.
//!
//! An expression's first match is interpreted, however long it takes. The expression is then an argument of the call
//! into V8's runtime.

use skink_unwind::Memory;

use crate::heap::{Heap, Object, smi};

/// How far above the frame pointer the argument can be, behind the saved registers.
const MAX_FRAME_WORDS: u64 = 32;

const REGEXP_DATA: u64 = 24;
const WRAPPED_CODE: u64 = 8;

/// The offsets of the first three arguments of `Runtime_RegExpExec` from the frame pointer.
const EXEC_REGEXP: u64 = 40;
const EXEC_SUBJECT: u64 = 32;
const EXEC_INDEX: u64 = 24;

impl<M: Memory> Heap<'_, M> {
    pub fn regexp_source(&mut self, code: Object, frame_pointer: u64) -> Option<Object> {
        (2..MAX_FRAME_WORDS).find_map(|index| {
            let argument = Object::from_tagged(self.memory.word(frame_pointer.checked_add(8 * index)?)?)?;
            self.source_if_compiled_to(argument, code)
        })
    }

    /// Returns the source of the expression that a call into the runtime is interpreting, given the call's exit frame.
    pub fn interpreted_regexp_source(&mut self, frame_pointer: u64) -> Option<Object> {
        let frame = Object(frame_pointer);
        smi(self.word(frame, EXEC_INDEX)?)?;
        let regexp = self.typed_field(frame, EXEC_REGEXP, self.layout.types.regexp)?;
        self.string_field(frame, EXEC_SUBJECT)?;
        let data = self.field(regexp, REGEXP_DATA)?;
        let (source, bytecodes) =
            if self.layout.version.node >= 23 { (16, [40, 48]) } else { (24, [56, 64]) };
        let has_bytecode = bytecodes.into_iter().any(|offset| self.table(data, offset).length > 0);
        has_bytecode.then(|| self.string_field(data, source))?
    }

    fn source_if_compiled_to(&mut self, argument: Object, code: Object) -> Option<Object> {
        let types = &self.layout.types;
        let data = match self.type_of(argument)? {
            found if found == types.regexp => self.field(argument, REGEXP_DATA)?,
            found if found == types.regexp_data => argument,
            _ => return None,
        };
        // The data has code for one-byte and for two-byte subjects. Before V8 12.9 it is a plain array.
        let (source, codes) = if self.layout.version.node >= 23 { (16, [56, 64]) } else { (24, [40, 48]) };
        let has_code = codes.into_iter().any(|offset| {
            self.field(data, offset).is_some_and(|own| {
                own == code
                    || (self.is(own, types.code_wrapper) && self.field(own, WRAPPED_CODE) == Some(code))
            })
        });
        has_code.then(|| self.string_field(data, source))?
    }
}
