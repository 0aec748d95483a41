//! The functions of libmozjs that the adapter calls.

use core::ffi::{CStr, c_char, c_void};
use core::mem;
use core::ops::{Deref, Range};
use std::sync::OnceLock;

use skink_os::{Library, functions};
use skink_spidermonkey::Found;

use super::layout::{
    CategoryInfo, FrameIterator, GcDescription, JitFrame, MaybeWord, ProfilingStack, PushedFrame,
    RegisterState, VERSIONS, Version,
};

pub type JsContext = *mut c_void;
pub type SliceCallback = unsafe extern "C" fn(JsContext, u32, *const GcDescription);
/// From SpiderMonkey 128 this callback gets a fourth argument, which the adapter does not need.
pub type NurseryCallback = unsafe extern "C" fn(JsContext, u32, u32);

pub const NEW_CONTEXT: &CStr = c"_Z13JS_NewContextjP9JSRuntime";
pub const SET_STACK: &CStr = c"_ZN2js24SetContextProfilingStackEP9JSContextP14ProfilingStack";
pub const ENABLE_STACK: &CStr = c"_ZN2js27EnableContextProfilingStackEP9JSContextb";
pub const SET_SLICE_CALLBACK: &CStr =
    c"_ZN2JS18SetGCSliceCallbackEP9JSContextPFvS1_NS_10GCProgressERKNS_13GCDescriptionEE";

/// A `Maybe<RegisterState>` is returned through a hidden pointer, as any struct of this size is.
#[repr(C)]
pub struct MaybeRegisters(pub RegisterState);

functions! {
    pub Functions(version: &Version) {
        set_stack: fn(JsContext, *const ProfilingStack) = SET_STACK;
        enable_stack: fn(JsContext, bool) = ENABLE_STACK;
        free_stack: fn(*mut ProfilingStack) = c"_ZN14ProfilingStackD1Ev";
        is_profiling: fn(JsContext) -> bool = c"_ZN2JS28IsProfilingEnabledForContextEP9JSContext";
        script_of: fn(*const PushedFrame) -> *const c_void = c"_ZNK2js19ProfilingStackFrame6scriptEv";
        pc_of: fn(*const PushedFrame) -> u64 = c"_ZNK2js19ProfilingStackFrame2pcEv";
        line_at: fn(*const c_void, u64, *mut u32) -> u32 = version.pc_to_line_number;
        category_info: fn(u32) -> *const CategoryInfo =
            c"_ZN2JS28GetProfilingCategoryPairInfoENS_21ProfilingCategoryPairE";

        start_iterator: fn(*mut FrameIterator, JsContext, *const RegisterState, *const MaybeWord) =
            c"_ZN2JS22ProfilingFrameIteratorC1EP9JSContextRKNS0_13RegisterStateERKN7mozilla5MaybeImEE";
        advance: fn(*mut FrameIterator) = c"_ZN2JS22ProfilingFrameIteratorppEv";
        stack_address: fn(*const FrameIterator) -> u64 = c"_ZNK2JS22ProfilingFrameIterator12stackAddressEv";
        is_wasm: fn(*const FrameIterator) -> bool = c"_ZNK2JS22ProfilingFrameIterator6isWasmEv";
        extract_frames: fn(*const FrameIterator, *mut JitFrame, u32, u32) -> u32 =
            c"_ZNK2JS22ProfilingFrameIterator12extractStackEPNS0_5FrameEjj";
        entry_registers: fn(*const FrameIterator) -> MaybeRegisters =
            c"_ZNK2JS22ProfilingFrameIterator20getCppEntryRegistersEv";

        set_slice_callback: fn(JsContext, SliceCallback) = SET_SLICE_CALLBACK;
        watch_nursery: fn(JsContext, NurseryCallback, *const c_void) = version.watch_nursery;
        gc_parameter: fn(JsContext, u32) -> u32 = c"_Z17JS_GetGCParameterP9JSContext12JSGCParamKey";
        explain_reason: fn(u32) -> *const c_char = c"_ZN2JS15ExplainGCReasonENS_8GCReasonE";
        register_event_marker: fn(JsContext, *const c_void, *const c_void) = version.register_event_marker;
    }
}

/// The libmozjs of this process. It dereferences to its functions.
pub struct Api {
    pub version: &'static Version,
    /// The addresses of the library's machine code.
    pub code: Range<u64>,
    functions: Functions,
}

impl Deref for Api {
    type Target = Functions;

    fn deref(&self) -> &Functions {
        &self.functions
    }
}

/// Finds libmozjs. Returns `None` if its version is not supported. The first call reports the version to the recorder.
pub fn load() -> Option<&'static Api> {
    static API: OnceLock<Option<Api>> = OnceLock::new();
    let find = || {
        let library = Library::defining(NEW_CONTEXT, skink_preload::is_agent)?;
        // SAFETY: this is the function's type in every version, and it returns a constant.
        let text = unsafe {
            let get: extern "C" fn() -> *const c_char =
                mem::transmute(library.scope.find(c"_Z27JS_GetImplementationVersionv")?);
            CStr::from_ptr(get()).to_str().ok()?
        };
        let number = text.strip_prefix("JavaScript-C").unwrap_or(text);
        let major = number.split('.').next().and_then(|major| major.parse().ok());
        let version = VERSIONS.iter().find(|version| Some(version.major) == major);
        let api = version.and_then(|version| {
            Some(Api { version, code: library.code, functions: Functions::find(library.scope, version)? })
        });
        skink_sampler::send(&Found { is_supported: api.is_some().into() }, number.as_bytes());
        api
    };
    API.get_or_init(find).as_ref()
}
