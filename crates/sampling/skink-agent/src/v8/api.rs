//! The functions of V8's public API that the adapter calls, found by name at run time.

use core::ffi::{c_char, c_int};
use core::mem;
use core::ops::Range;

use skink_v8::Addresses;

use super::wasm::JitEvent;
use crate::next::symbol;

/// A `v8::Isolate *`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Isolate(pub u64);

type GetRange = unsafe extern "C" fn(Isolate, &mut u64, &mut u64);
type AddCollectionHandler = unsafe extern "C" fn(Isolate, extern "C" fn(Isolate, c_int, c_int), c_int);
type RemoveCollectionHandler = unsafe extern "C" fn(Isolate, extern "C" fn(Isolate, c_int, c_int));
/// Takes a `Local<Context>` and a `Local<String>`.
pub type WasmPolicy = extern "C" fn(usize, usize) -> bool;

/// A function that takes an isolate may be called only on that isolate's thread, while it is entered.
pub struct Api {
    pub set_flags: extern "C" fn(*const c_char),
    pub before_collections: AddCollectionHandler,
    pub after_collections: AddCollectionHandler,
    pub not_before_collections: RemoveCollectionHandler,
    pub not_after_collections: RemoveCollectionHandler,
    pub set_jit_handler: unsafe extern "C" fn(Isolate, c_int, extern "C" fn(&JitEvent)),
    pub set_use_counter: unsafe extern "C" fn(Isolate, extern "C" fn(Isolate, c_int)),
    pub set_wasm_policy: unsafe extern "C" fn(Isolate, WasmPolicy),
    try_get_current: extern "C" fn() -> Isolate,
    get_code_range: GetRange,
    get_builtins: GetRange,
}

impl Api {
    pub fn find() -> Option<Self> {
        // SAFETY: each field has the type that its symbol's name encodes, with `this` first.
        #[allow(clippy::missing_transmute_annotations, reason = "the fields give the types")]
        Some(unsafe {
            Api {
                set_flags: mem::transmute(symbol(c"_ZN2v82V818SetFlagsFromStringEPKc")?),
                before_collections: mem::transmute(symbol(
                    c"_ZN2v87Isolate21AddGCPrologueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEES2_",
                )?),
                after_collections: mem::transmute(symbol(
                    c"_ZN2v87Isolate21AddGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEES2_",
                )?),
                not_before_collections: mem::transmute(symbol(
                    c"_ZN2v87Isolate24RemoveGCPrologueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEE",
                )?),
                not_after_collections: mem::transmute(symbol(
                    c"_ZN2v87Isolate24RemoveGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEE",
                )?),
                set_jit_handler: mem::transmute(symbol(
                    c"_ZN2v87Isolate22SetJitCodeEventHandlerENS_19JitCodeEventOptionsEPFvPKNS_12JitCodeEventEE",
                )?),
                set_use_counter: mem::transmute(symbol(
                    c"_ZN2v87Isolate21SetUseCounterCallbackEPFvPS0_NS0_17UseCounterFeatureEE",
                )?),
                set_wasm_policy: mem::transmute(symbol(
                    c"_ZN2v87Isolate34SetAllowWasmCodeGenerationCallbackEPFbNS_5LocalINS_7ContextEEENS1_INS_6StringEEEE",
                )?),
                try_get_current: mem::transmute(symbol(c"_ZN2v87Isolate13TryGetCurrentEv")?),
                get_code_range: mem::transmute(symbol(c"_ZN2v87Isolate12GetCodeRangeEPPvPm")?),
                get_builtins: mem::transmute(symbol(c"_ZN2v87Isolate20GetEmbeddedCodeRangeEPPKvPm")?),
            }
        })
    }

    /// Returns the isolate that the calling thread has entered, or is working for. This is not async-signal-safe.
    pub fn current(&self) -> Option<Isolate> {
        Some((self.try_get_current)()).filter(|isolate| isolate.0 != 0)
    }

    /// # Safety
    /// The isolate must be alive.
    pub unsafe fn addresses(&self, isolate: Isolate) -> Addresses {
        let range = |get: GetRange| -> Range<u64> {
            let (mut start, mut bytes) = (0, 0);
            // SAFETY: the caller vouches for the isolate, and the call only fills in the two numbers.
            unsafe { get(isolate, &mut start, &mut bytes) };
            start..start + bytes
        };
        Addresses {
            isolate: isolate.0,
            code_range: range(self.get_code_range),
            builtins: range(self.get_builtins),
        }
    }
}
