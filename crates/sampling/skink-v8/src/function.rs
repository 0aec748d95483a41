//! Reads a function's `SharedFunctionInfo`, with its script, name and bytecode.

use skink_unwind::Memory;

use crate::heap::{Bytes, Heap, Object};
use crate::records::FunctionKind;

/// The offsets of a `Script`'s fields.
pub mod script {
    pub const SOURCE: u64 = 8;
    pub const NAME: u64 = 16;
    pub const LINE_OFFSET: u64 = 24;
    pub const COLUMN_OFFSET: u64 = 32;
    pub const ID: u64 = 64;
    /// A weak array of its functions, by their literal ids.
    pub const FUNCTIONS: u64 = 88;
    pub const SOURCE_URL: u64 = 112;
    pub const MAP_URL: u64 = 120;
}

const SHARED_DATA: u64 = 8;
const DEBUG_INFO_SCRIPT: u64 = 24;
const INTERPRETER_DATA_BYTECODE: u64 = 8;

// The bit fields of a `SharedFunctionInfo`'s flags.
const KIND_MASK: u32 = 31;
const FIRST_INITIALIZER_KIND: u32 = 24;
const SYNTAX_SHIFT: u32 = 7;
const WRAPPED_SYNTAX: u32 = 4;
const DISABLED_REASON_SHIFT: u32 = 19;

// The offsets and flags of a `ScopeInfo`.
const SCOPE_FLAGS: u64 = 8;
const SCOPE_LOCALS: u64 = 24;
const SCOPE_START: u64 = 32;
const SCOPE_TYPE_MASK: u32 = 15;
const MODULE_SCOPE: u32 = 5;
const HAS_SAVED_CLASS_VARIABLE: u32 = 1 << 10;
const HAS_FUNCTION_VARIABLE: u32 = 3 << 12;
const HAS_INFERRED_NAME: u32 = 1 << 14;
/// From this many on, the locals' names are in a table of their own.
const MAX_INLINED_LOCALS: u64 = 75;

/// V8's id for a script, and the length of its text. A debugger can replace the text, and the script then keeps its id.
#[derive(Clone, Copy, Default, PartialEq, Eq, bytemuck::Zeroable)]
pub struct ScriptId(pub u64);

/// A function that has passed the check against its script.
#[derive(Clone, Copy)]
pub struct Function {
    pub shared: Object,
    pub script: Object,
    /// These two ids identify the function for as long as its isolate lives.
    pub script_id: ScriptId,
    pub literal_id: u32,
    /// `None` once V8 has flushed the bytecode, which can happen to a function that runs only inlined.
    pub bytecode: Option<Object>,
}

pub struct Definition {
    /// `None` for an anonymous function.
    pub name: Option<Object>,
    /// The offset of the function's parameter list in its script.
    pub start: u32,
    pub kind: FunctionKind,
}

impl<M: Memory> Heap<'_, M> {
    pub fn function_of_closure(&mut self, closure: Object) -> Option<Function> {
        if !self.layout.types.functions.contains(&self.type_of(closure)?) {
            return None;
        }
        let shared = self.field(closure, self.layout.function_shared)?;
        self.function(shared)
    }

    /// Returns `None` for a builtin, and for anything that its script does not list as one of its functions.
    pub fn function(&mut self, mut shared: Object) -> Option<Function> {
        let layout = self.layout;
        if self.is(shared, layout.types.shared_wrapper) {
            shared = self.field(shared, 8)?;
        }
        if !self.is(shared, layout.types.shared) {
            return None;
        }
        let mut script = self.field(shared, layout.shared.script)?;
        if self.is(script, layout.types.debug_info) {
            script = self.field(script, DEBUG_INFO_SCRIPT)?;
        }
        let (script_id, literal_id) = (self.script_id(script)?, self.u32(shared, layout.shared.flags + 4)?);
        let listed = self.field(script, script::FUNCTIONS)?;
        if self.element_object(listed, literal_id.into())? != shared {
            return None;
        }
        Some(Function { shared, script, script_id, literal_id, bytecode: self.bytecode_of(shared) })
    }

    pub fn bytecode_of(&mut self, shared: Object) -> Option<Object> {
        self.field(shared, SHARED_DATA).and_then(|data| self.bytecode_in(data))
    }

    /// Returns `None` if the object is not a script.
    pub fn script_id(&mut self, script: Object) -> Option<ScriptId> {
        let id = self.is(script, self.layout.types.script).then(|| self.smi(script, script::ID))??;
        let length = self.field(script, script::SOURCE).and_then(|source| self.string_length(source));
        Some(ScriptId(u64::try_from(id).ok()? << 32 | u64::from(length.unwrap_or(0))))
    }

    /// `data` is the bytecode itself, or the Sparkplug code or interpreter data that holds it.
    pub fn bytecode_in(&mut self, mut data: Object) -> Option<Object> {
        let layout = self.layout;
        if self.is(data, layout.types.code) {
            data = self.field(data, layout.code.data)?;
        }
        if self.is(data, layout.types.interpreter_data) {
            data = self.field(data, INTERPRETER_DATA_BYTECODE)?;
        }
        self.is(data, layout.types.bytecode).then_some(data)
    }

    /// Whether `array` is the function's bytecode, or the copy of it in which a debugger sets breakpoints.
    pub fn is_bytecode_of(&mut self, array: Object, function: &Function) -> bool {
        function.bytecode.is_some_and(|own| {
            own == array
                || (self.is(array, self.layout.types.bytecode)
                    && self.length(own) == self.length(array)
                    && self.bytecode_positions(own) == self.bytecode_positions(array))
        })
    }

    pub fn bytecode(&mut self, array: Object) -> Option<Bytes> {
        Some(Bytes { address: array.0 + self.layout.bytecode_data, length: self.length(array)? as usize })
    }

    pub fn bytecode_positions(&mut self, array: Object) -> Bytes {
        self.table(array, self.layout.bytecode_positions)
    }

    /// Returns V8's `BailoutReason` if optimization is disabled for the function.
    pub fn optimization_disabled(&mut self, shared: Object) -> Option<u32> {
        Some(self.u32(shared, self.layout.shared.flags)? >> DISABLED_REASON_SHIFT & 15)
            .filter(|&reason| reason > 0)
    }

    /// Returns `None` for a function that has never been compiled, which has no `ScopeInfo`.
    pub fn definition(&mut self, function: &Function) -> Option<Definition> {
        let layout = self.layout;
        let scope =
            self.typed_field(function.shared, layout.shared.name_or_scope_info, layout.types.scope_info)?;
        let has_fixed_start = layout.version.node >= 23;
        let flags = if has_fixed_start {
            self.u32(scope, SCOPE_FLAGS)?
        } else {
            self.smi(scope, SCOPE_FLAGS)? as u32
        };
        let locals = u64::try_from(self.smi(scope, SCOPE_LOCALS)?).ok()?;

        // The optional fields are contiguous. This skips one that has `words` words if it is present, and returns its
        // offset.
        let mut offset = layout.scope_variables;
        let mut pass = |is_present: bool, words: u64| {
            let start = offset;
            offset += 8 * words * u64::from(is_present);
            is_present.then_some(start)
        };
        pass(has_fixed_start && flags & SCOPE_TYPE_MASK == MODULE_SCOPE, 1);
        pass(true, locals + if locals < MAX_INLINED_LOCALS { locals } else { 1 });
        pass(flags & HAS_SAVED_CLASS_VARIABLE != 0, 1);
        let names = [pass(flags & HAS_FUNCTION_VARIABLE != 0, 2), pass(flags & HAS_INFERRED_NAME != 0, 1)];
        let start = self.smi(scope, pass(!has_fixed_start, 2).unwrap_or(SCOPE_START))?;

        Some(Definition {
            name: names.into_iter().flatten().find_map(|offset| self.string_field(scope, offset)),
            // A function that the embedder wraps around a module begins before the text.
            start: start.max(0) as u32,
            kind: self.function_kind(function)?,
        })
    }

    fn function_kind(&mut self, function: &Function) -> Option<FunctionKind> {
        let flags = self.u32(function.shared, self.layout.shared.flags)?;
        let kinds_of_each = if self.layout.version.node >= 26 { 2 } else { 1 };
        Some(match (flags & KIND_MASK).checked_sub(FIRST_INITIALIZER_KIND) {
            Some(index) if index < kinds_of_each => FunctionKind::MemberInitializer,
            Some(_) => FunctionKind::StaticInitializer,
            None if function.literal_id == 0 || flags >> SYNTAX_SHIFT & 7 == WRAPPED_SYNTAX => {
                FunctionKind::TopLevel
            }
            None => FunctionKind::Ordinary,
        })
    }
}
