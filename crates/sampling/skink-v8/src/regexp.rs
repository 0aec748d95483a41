//! Finds the source of a compiled regular expression.
//!
//! The `Code` has no pointer to the source. But the expression is the last argument of that code, which every
//! architecture passes on the stack, and the expression does point to its code.

use skink_unwind::Memory;

use crate::heap::{Heap, Object};

/// How far above the frame pointer the argument can be, behind the saved registers.
const MAX_FRAME_WORDS: u64 = 32;

const REGEXP_DATA: u64 = 24;
const WRAPPED_CODE: u64 = 8;

impl<M: Memory> Heap<'_, M> {
    pub fn regexp_source(&mut self, code: Object, frame_pointer: u64) -> Option<Object> {
        (2..MAX_FRAME_WORDS).find_map(|index| {
            let argument = Object::from_tagged(self.memory.word(frame_pointer.checked_add(8 * index)?)?)?;
            self.source_if_compiled_to(argument, code)
        })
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
