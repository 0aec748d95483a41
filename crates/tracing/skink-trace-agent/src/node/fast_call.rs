//! Exposes the probes' native function as one of V8's *fast API calls*, which optimized code makes as cheaply as C
//! would.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::RangeInclusive;
use std::ptr::null_mut;

use skink_os::{Scope, functions};

use crate::engine::{self, Engine};

/// The V8 versions of Node.js 20 to 26. Other versions go through Node-API, which is slower but stable.
const SUPPORTED: RangeInclusive<(u32, u32)> = (11, 3)..=(14, 6);

/// A `v8::Local`, which is also what Node-API calls a value.
type Handle = *mut c_void;

/// Room for a `v8::CFunctionInfo` or a `v8::CFunction`.
type Description = [u64; 8];

/// `v8::CTypeInfo`: the type, and then zeros for no sequence and no flags.
type TypeInfo = [u8; 8];
static NOTHING: TypeInfo = [0; 8];
static RECEIVER: TypeInfo = [10, 0, 0, 0, 0, 0, 0, 0];

/// The constructor in newer and older versions. The newer takes one more argument, which the older ignores.
const DESCRIBE_TYPES: [&CStr; 2] = [
    c"_ZN2v813CFunctionInfoC1ERKNS_9CTypeInfoEjPS2_NS0_19Int64RepresentationE",
    c"_ZN2v813CFunctionInfoC1ERKNS_9CTypeInfoEjPS2_",
];

functions! {
    V8 {
        version: fn() -> *const c_char = c"_ZN2v82V810GetVersionEv";
        isolate: fn() -> *mut c_void = c"_ZN2v87Isolate10GetCurrentEv";
        context: fn(*mut c_void) -> Handle = c"_ZN2v87Isolate17GetCurrentContextEv";
        describe_types: fn(*mut Description, *const TypeInfo, u32, *const TypeInfo, u8) =
            DESCRIBE_TYPES.into_iter().find(|name| Scope::GLOBAL.find(name).is_some())?;
        describe_function: fn(*mut Description, Callback, *const Description) = c"_ZN2v89CFunctionC1EPKvPKNS_13CFunctionInfoE";
        new_template: fn(*mut c_void, Callback, Handle, Handle, c_int, c_int, c_int, *const Description, u16, u16, u16) -> Handle =
            c"_ZN2v816FunctionTemplate3NewEPNS_7IsolateEPFvRKNS_20FunctionCallbackInfoINS_5ValueEEEENS_5LocalIS4_EENSA_INS_9SignatureEEEiNS_19ConstructorBehaviorENS_14SideEffectTypeEPKNS_9CFunctionEttt";
        function_of: fn(Handle, Handle) -> Handle = c"_ZN2v816FunctionTemplate11GetFunctionENS_5LocalINS_7ContextEEE";
    }
}

/// The callback gets the call's details from unoptimized code and the receiver from optimized code, and needs neither.
type Callback = extern "C" fn(*const c_void);

extern "C" fn ask(_: *const c_void) {
    engine::answer(Engine::Node);
}

/// # Safety
/// The thread must be in a V8 context, with a scope for handles.
pub unsafe fn function() -> Option<Handle> {
    let v8 = V8::find(Scope::GLOBAL)?;
    // SAFETY: the version is a constant, and in supported versions the types are as declared above. V8 keeps pointers
    // to the descriptions, so they are never freed.
    unsafe {
        let mut numbers =
            CStr::from_ptr((v8.version)()).to_str().ok()?.split('.').map(|number| number.parse().ok());
        SUPPORTED.contains(&numbers.next()?.zip(numbers.next()?)?).then_some(())?;
        let [types, fast] = Box::leak(Box::new([Description::default(); 2]));
        (v8.describe_types)(types, &NOTHING, 1, &RECEIVER, 0);
        (v8.describe_function)(fast, ask, types);
        // The zeros mean: no length, not a constructor, has side effects, and any receiver.
        let isolate = (v8.isolate)();
        let template = (v8.new_template)(isolate, ask, null_mut(), null_mut(), 0, 0, 0, fast, 0, 0, 0);
        Some((v8.function_of)(template, (v8.context)(isolate))).filter(|function| !function.is_null())
    }
}
