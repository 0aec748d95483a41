//! SpiderMonkey's structs and symbols, and the one table of what differs between its versions. A test
//! compiles this file against the installed headers, so it uses nothing else of this crate.

use core::ffi::{CStr, c_char, c_void};
use core::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    BaselineInterpreter,
    Baseline,
    Ion,
    WasmBaseline,
    WasmIon,
    WasmOther,
    Wasm,
}

pub struct Version {
    pub major: u32,
    /// `JS::ProfilingFrameIterator::FrameKind`, in order.
    pub frame_kinds: &'static [FrameKind],
    /// The number of words in a `JS::ProfilingFrameIterator::RegisterState`. A `Maybe` of one has its flag after them.
    pub register_words: usize,
    /// The `JS::ProfilingCategoryPair`s for parsing and compiling.
    pub compiler_categories: RangeInclusive<u32>,
    /// The `JS::ProfilingCategoryPair`s for the collector.
    pub collector_categories: RangeInclusive<u32>,
    pub first_column: u32,
    /// Whether every JavaScript frame has a frame pointer.
    pub has_frame_chain: bool,
    /// Whether its C++ interpreter pushes a frame for a generator or async function that it resumes.
    pub pushes_resumed_frames: bool,
    /// On x86_64, the stub that enters WebAssembly saves a stack pointer that lies this far below its return address.
    pub wasm_entry_bytes: u64,
    pub pc_to_line_number: &'static CStr,
    /// The function that adds a callback for minor collections or, before version 128, sets the only one.
    pub watch_nursery: &'static CStr,
    /// From version 140 this function takes two callbacks, each with a category first.
    pub register_event_marker: &'static CStr,
}

pub const VERSIONS: [Version; 3] = {
    use FrameKind::*;
    const FROM_128: Version = Version {
        major: 128,
        frame_kinds: &[BaselineInterpreter, Baseline, Ion, WasmBaseline, WasmIon, WasmOther],
        register_words: 5,
        compiler_categories: 14..=16,
        collector_categories: 25..=37,
        first_column: 1,
        has_frame_chain: true,
        pushes_resumed_frames: true,
        wasm_entry_bytes: 48,
        pc_to_line_number: c"_Z17JS_PCToLineNumberP8JSScriptPhPN2JS28LimitedColumnNumberOneOriginE",
        watch_nursery:
            c"_ZN2JS30AddGCNurseryCollectionCallbackEP9JSContextPFvS1_NS_17GCNurseryProgressENS_8GCReasonEPvES4_",
        register_event_marker: REGISTER_EVENT_MARKER,
    };
    [
        Version {
            major: 102,
            frame_kinds: &[BaselineInterpreter, Baseline, Ion, Wasm],
            register_words: 4,
            compiler_categories: 12..=14,
            collector_categories: 19..=31,
            first_column: 0,
            has_frame_chain: false,
            pushes_resumed_frames: false,
            wasm_entry_bytes: 64,
            pc_to_line_number: c"_Z17JS_PCToLineNumberP8JSScriptPhPj",
            watch_nursery: SET_NURSERY_CALLBACK,
            register_event_marker: REGISTER_EVENT_MARKER,
        },
        FROM_128,
        Version { major: 140, register_event_marker: REGISTER_EVENT_MARKERS, ..FROM_128 },
    ]
};

pub const SET_NURSERY_CALLBACK: &CStr =
    c"_ZN2JS30SetGCNurseryCollectionCallbackEP9JSContextPFvS1_NS_17GCNurseryProgressENS_8GCReasonEE";
pub const REGISTER_EVENT_MARKER: &CStr = c"_ZN2js35RegisterContextProfilingEventMarkerEP9JSContextPFvPKcS3_E";
pub const REGISTER_EVENT_MARKERS: &CStr = c"_ZN2js35RegisterContextProfilingEventMarkerEP9JSContextPFvN7mozilla14MarkerCategoryEPKcS5_EPFvS3_S5_NS2_9TimeStampES5_E";

/// Room for any version's `JS::ProfilingFrameIterator`.
#[repr(C)]
pub struct FrameIterator {
    pub before: [u64; 3],
    /// Null when the iterator is done.
    pub activation: *const c_void,
    pub after: [u64; 12],
}

/// `JS::ProfilingFrameIterator::Frame`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct JitFrame {
    pub kind: u32,
    pub stack_address: u64,
    /// An address in bytecode for the Baseline interpreter, and otherwise in machine code.
    pub pc: u64,
    pub activation: u64,
    pub end_stack_address: u64,
    pub label: *const c_char,
    pub script: *const c_void,
    pub realm: u64,
}

/// Room for any version's `RegisterState`, or a `Maybe` of one. It begins with pc, sp and fp.
pub type RegisterState = [u64; 6];

/// `mozilla::Maybe<uint64_t>`
pub type MaybeWord = [u64; 2];

#[repr(C)]
pub struct ProfilingStack {
    pub capacity: u32,
    pub frames: *const PushedFrame,
    pub depth: u32,
}

/// `js::ProfilingStackFrame`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PushedFrame {
    pub label: *const c_char,
    pub dynamic_string: *const c_char,
    pub stack_address_or_script: u64,
    pub realm: u64,
    pub pc_offset: i32,
    /// The high half is the category pair.
    pub flags: u32,
}

impl PushedFrame {
    pub const IS_LABEL_FRAME: u32 = 1 << 0;
    pub const IS_JS_FRAME: u32 = 1 << 2;
    pub const JS_OSR: u32 = 1 << 3;
    pub const STRING_TEMPLATE_METHOD: u32 = 1 << 4;
    pub const STRING_TEMPLATE_GETTER: u32 = 1 << 5;
    pub const STRING_TEMPLATE_SETTER: u32 = 1 << 6;
    pub const LABEL_DETERMINED_BY_CATEGORY_PAIR: u32 = 1 << 8;
    pub const FLAGS_BITCOUNT: u32 = 16;
}

/// `JS::ProfilingCategoryPairInfo`
#[repr(C)]
pub struct CategoryInfo {
    pub category: u32,
    pub subcategory: u32,
    pub label: *const c_char,
}

#[repr(C)]
pub struct GcDescription {
    pub before: [u32; 2],
    pub reason: u32,
}

pub const GC_SLICE_BEGIN: u32 = 1;
pub const GC_SLICE_END: u32 = 2;
pub const GC_NURSERY_COLLECTION_START: u32 = 0;
