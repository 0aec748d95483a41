//! Where V8 keeps each field that is read. Offsets count from an object's untagged address.
//!
//! V8 exports some of these for debuggers, as `v8dbg_` symbols, and those are used where they exist. The others follow
//! from the class definitions of each version, and are either constants in the module that reads them or listed here.

use core::ffi::CStr;
use core::ops::RangeInclusive;

use crate::Version;

pub struct Layout {
    pub version: Version,
    pub(crate) types: Types,
    pub(crate) function_shared: u64,
    pub(crate) shared: SharedLayout,
    pub(crate) code: CodeLayout,
    pub(crate) deopt_data: DeoptDataLayout,
    pub(crate) bytecode_positions: u64,
    pub(crate) bytecode_data: u64,
    /// The offset of a `ScopeInfo`'s variable part.
    pub(crate) scope_variables: u64,
    /// The frame slots of an interpreted function, from the frame pointer.
    pub(crate) array_slot: i64,
    pub(crate) offset_slot: i64,
    /// The word that stands in place of the context in the frame through which a builtin calls V8's runtime.
    pub(crate) exit_marker: Option<u64>,
    /// `None` if a symbol is missing. Shapes are then not read.
    pub(crate) shape: Option<ShapeLayout>,
}

/// The offsets and bit fields of a `Map`.
pub(crate) struct ShapeLayout {
    /// The types of ordinary objects lie above this.
    pub last_special_type: u16,
    pub bits: u64,
    pub dictionary_shift: u32,
    /// These two give the number of the map's own properties.
    pub count_mask: u32,
    pub count_shift: u32,
    pub prototype: u64,
    /// The previous map, or for a root its constructor.
    pub back_pointer: u64,
    pub descriptors: u64,
    descriptors_header: u64,
}

impl ShapeLayout {
    /// A descriptor has a property's name, its details and its value.
    pub const DESCRIPTOR_WORDS: u64 = 3;

    fn new(constant: impl Fn(&CStr) -> Option<i32>) -> Option<Self> {
        let number = |name| constant(name).and_then(|value| u32::try_from(value).ok());
        let shift = |name| number(name).filter(|&shift| shift < u32::BITS);
        let descriptors = u64::from(number(c"v8dbg_class_Map__instance_descriptors_offset")?);
        let last_special_type = number(c"v8dbg_type_JSGlobalObject__JS_GLOBAL_OBJECT_TYPE")?
            .max(number(c"v8dbg_type_JSGlobalProxy__JS_GLOBAL_PROXY_TYPE")?);
        Some(ShapeLayout {
            last_special_type: last_special_type.try_into().ok()?,
            bits: number(c"v8dbg_class_Map__bit_field3__int")?.into(),
            dictionary_shift: shift(c"v8dbg_bit_field3_is_dictionary_map_shift")?,
            count_mask: number(c"v8dbg_bit_field3_number_of_own_descriptors_mask")?,
            count_shift: shift(c"v8dbg_bit_field3_number_of_own_descriptors_shift")?,
            // The symbols for these two change their names with the fields' types.
            prototype: descriptors.checked_sub(16)?,
            back_pointer: descriptors - 8,
            descriptors,
            descriptors_header: number(c"v8dbg_class_DescriptorArray__header_size__uintptr_t")?.into(),
        })
    }

    /// Returns the offset of a descriptor in its array.
    pub fn descriptor(&self, index: u64) -> u64 {
        self.descriptors_header + 8 * Self::DESCRIPTOR_WORDS * index
    }
}

/// Instance types. One that a version lacks is `NO_TYPE`.
pub(crate) struct Types {
    pub functions: RangeInclusive<u16>,
    pub map: u16,
    pub shared: u16,
    pub shared_wrapper: u16,
    pub scope_info: u16,
    pub script: u16,
    pub debug_info: u16,
    pub bytecode: u16,
    pub interpreter_data: u16,
    pub code: u16,
    pub code_wrapper: u16,
    pub instruction_stream: u16,
    pub byte_arrays: [u16; 2],
    pub weak_array_list: u16,
    pub regexp: u16,
    pub regexp_data: u16,
    pub oddball: u16,
    pub js_map: u16,
    pub promises: PromiseTypes,
}

pub(crate) struct PromiseTypes {
    pub promise: u16,
    pub capability: u16,
    pub reaction: u16,
    pub reaction_tasks: [u16; 2],
    /// The objects of a suspended async function and of an async generator.
    pub generators: [u16; 2],
    pub request: u16,
}

/// The offsets of a `SharedFunctionInfo`'s fields.
pub(crate) struct SharedLayout {
    /// A builtin has its number here, and a function of the program has an object.
    pub builtin_id: u64,
    pub name_or_scope_info: u64,
    pub script: u64,
    /// The function's literal id follows it.
    pub flags: u64,
}

pub(crate) struct CodeLayout {
    /// The deoptimization data, or for Sparkplug's code its bytecode. The position table follows it.
    pub data: u64,
    /// The start of the instructions follows it.
    pub stream: u64,
    pub flags: u64,
    pub bytes: u64,
    /// The 32-bit word that says whether the code is marked for deoptimization, and the bit in it. The next bit says
    /// whether its weak references were cleared.
    pub marked: (u64, u32),
    /// Maglev's kind is one more, and TurboFan's two.
    pub baseline_kind: u32,
    pub stream_header: u64,
}

/// Indexes into `DeoptimizationData`.
pub(crate) struct DeoptDataLayout {
    pub literals: u64,
    /// The function follows it, then the inlined calls, the first exit's offset, the counts of eager and lazy exits, and
    /// three words for each exit.
    pub optimization_id: u64,
}

const NO_TYPE: u16 = u16::MAX;

impl Layout {
    /// `constant` looks up a `v8dbg_` symbol. Returns `None` if one is missing, or pointers are compressed.
    pub fn new(version: Version, constant: impl Fn(&CStr) -> Option<i32>) -> Option<Self> {
        let offset = |name| constant(name).and_then(|value| u64::try_from(value).ok());
        let required = |name| constant(name).and_then(|value| u16::try_from(value).ok());
        let optional = |name| required(name).unwrap_or(NO_TYPE);
        if constant(c"v8dbg_TaggedSize")? != 8 || constant(c"v8dbg_SmiShiftSize")? != 31 {
            return None;
        }
        let first_function = required(c"v8dbg_type_JSFunction__JS_FUNCTION_TYPE")?;
        let types = Types {
            functions: first_function..=required(c"v8dbg_LastJSFunctionType").unwrap_or(first_function + 15),
            map: required(c"v8dbg_type_Map__MAP_TYPE")?,
            shared: required(c"v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE")?,
            shared_wrapper: optional(
                c"v8dbg_type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE",
            ),
            scope_info: required(c"v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE")?,
            script: required(c"v8dbg_type_Script__SCRIPT_TYPE")?,
            debug_info: required(c"v8dbg_type_DebugInfo__DEBUG_INFO_TYPE")?,
            bytecode: required(c"v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE")?,
            interpreter_data: required(c"v8dbg_type_InterpreterData__INTERPRETER_DATA_TYPE")?,
            code: required(c"v8dbg_type_Code__CODE_TYPE")?,
            code_wrapper: optional(c"v8dbg_type_CodeWrapper__CODE_WRAPPER_TYPE"),
            instruction_stream: required(c"v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE")?,
            byte_arrays: [
                required(c"v8dbg_type_ByteArray__BYTE_ARRAY_TYPE")?,
                optional(c"v8dbg_type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE"),
            ],
            weak_array_list: required(c"v8dbg_type_WeakArrayList__WEAK_ARRAY_LIST_TYPE")?,
            regexp: required(c"v8dbg_type_JSRegExp__JS_REG_EXP_TYPE")?,
            regexp_data: optional(c"v8dbg_type_IrRegExpData__IR_REG_EXP_DATA_TYPE"),
            js_map: optional(c"v8dbg_type_JSMap__JS_MAP_TYPE"),
            oddball: optional(c"v8dbg_type_Oddball__ODDBALL_TYPE"),
            promises: PromiseTypes {
                promise: optional(c"v8dbg_type_JSPromise__JS_PROMISE_TYPE"),
                capability: optional(c"v8dbg_type_PromiseCapability__PROMISE_CAPABILITY_TYPE"),
                reaction: optional(c"v8dbg_type_PromiseReaction__PROMISE_REACTION_TYPE"),
                reaction_tasks: [
                    c"v8dbg_type_PromiseFulfillReactionJobTask__PROMISE_FULFILL_REACTION_JOB_TASK_TYPE",
                    c"v8dbg_type_PromiseRejectReactionJobTask__PROMISE_REJECT_REACTION_JOB_TASK_TYPE",
                ]
                .map(optional),
                generators: [
                    c"v8dbg_type_JSAsyncFunctionObject__JS_ASYNC_FUNCTION_OBJECT_TYPE",
                    c"v8dbg_type_JSAsyncGeneratorObject__JS_ASYNC_GENERATOR_OBJECT_TYPE",
                ]
                .map(optional),
                request: optional(c"v8dbg_type_AsyncGeneratorRequest__ASYNC_GENERATOR_REQUEST_TYPE"),
            },
        };
        let (stream, flags, bytes) = match version.node {
            20 => (32, 48, 56),
            21 => (24, 40, 44),
            _ => (
                offset(c"v8dbg_class_Code__instruction_stream__Tagged_InstructionStream_")?,
                offset(c"v8dbg_class_Code__flags__uint32_t")?,
                offset(c"v8dbg_class_Code__instruction_size__int")?,
            ),
        };
        let code = CodeLayout {
            data: if version.node == 20 { 16 } else { 8 },
            stream,
            flags,
            bytes,
            marked: match version.node {
                20 => (52, 16),
                21..=23 => (flags, 29),
                24 | 25 => (flags, 6),
                _ => (flags, 7),
            },
            baseline_kind: required(c"v8dbg_CodeKindBaseline")?.into(),
            stream_header: offset(c"v8dbg_class_InstructionStream__instruction_start__uintptr_t")?,
        };
        let flags = offset(c"v8dbg_class_SharedFunctionInfo__flags__int")?;
        Some(Layout {
            version,
            types,
            function_shared: offset(c"v8dbg_class_JSFunction__shared__SharedFunctionInfo")?,
            // The symbols for these two change their names with the fields' types.
            shared: SharedLayout {
                builtin_id: flags.checked_sub(40)?,
                name_or_scope_info: flags - 32,
                script: flags - 16,
                flags,
            },
            code,
            deopt_data: DeoptDataLayout {
                literals: offset(c"v8dbg_DeoptimizationDataLiteralArrayIndex")?,
                optimization_id: offset(c"v8dbg_DeoptimizationDataOptimizationIdIndex")?,
            },
            bytecode_positions: if version.node < 22 { 32 } else { 24 },
            bytecode_data: offset(c"v8dbg_class_BytecodeArray__data__uintptr_t")?,
            scope_variables: 8 + 8 * offset(c"v8dbg_scopeinfo_idx_first_vars")?,
            array_slot: constant(c"v8dbg_off_fp_bytecode_array")?.into(),
            offset_slot: constant(c"v8dbg_off_fp_bytecode_offset")?.into(),
            exit_marker: offset(c"v8dbg_frametype_ExitFrame").map(|kind| kind << 1),
            shape: ShapeLayout::new(&constant),
        })
    }
}
