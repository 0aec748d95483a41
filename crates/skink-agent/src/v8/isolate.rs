//! Gets from each isolate the two things that its log leaves out.
//!
//! - V8 maps its builtins a second time, next to the isolate's own code. V8 11.3 runs both copies but
//!   logs only the first.
//! - From V8 12, the bytecode in Node's start-up snapshot is never logged. Installing a JIT event handler
//!   that asks for existing code makes V8 report it to every listener, the log among them.

use core::ffi::{c_int, c_void};
use core::{mem, ptr};
use std::sync::OnceLock;

use skink_runtime::Log;

use crate::next::symbol;

const FIRST_WITH_SNAPSHOT_BYTECODE: (u32, u32) = (12, 0);
const ENUMERATE_EXISTING: c_int = 1;

type Isolate = *mut c_void;

/// Members of `v8::Isolate`, with `this` first.
struct Api {
    try_get_current: extern "C" fn() -> Isolate,
    /// Not public, and not exported by the versions that do not need it.
    embedded_blob_code: Option<unsafe extern "C" fn(Isolate) -> usize>,
    request_interrupt: unsafe extern "C" fn(Isolate, extern "C" fn(Isolate, *mut c_void), *mut c_void),
    set_jit_handler: unsafe extern "C" fn(Isolate, c_int, Option<extern "C" fn(*const c_void)>),
    has_snapshot_bytecode: bool,
}

static API: OnceLock<Api> = OnceLock::new();

pub fn prepare(version: (u32, u32)) -> Option<()> {
    // SAFETY: each field has the type that its symbol's name encodes.
    #[allow(clippy::missing_transmute_annotations, reason = "the fields give the types")]
    let api = unsafe {
        Api {
            try_get_current: mem::transmute(symbol(c"_ZN2v87Isolate13TryGetCurrentEv")?),
            embedded_blob_code: mem::transmute(symbol(c"_ZNK2v88internal7Isolate18embedded_blob_codeEv")),
            request_interrupt: mem::transmute(symbol(c"_ZN2v87Isolate16RequestInterruptEPFvPS0_PvES2_")?),
            set_jit_handler: mem::transmute(symbol(
                c"_ZN2v87Isolate22SetJitCodeEventHandlerENS_19JitCodeEventOptionsEPFvPKNS_12JitCodeEventEE",
            )?),
            has_snapshot_bytecode: version >= FIRST_WITH_SNAPSHOT_BYTECODE,
        }
    };
    API.set(api).ok()
}

/// Completes the log of the calling thread's isolate. Nothing means that the thread has none.
pub fn complete(log: &mut Log) -> Option<()> {
    let api = API.get()?;
    let isolate = Some((api.try_get_current)()).filter(|isolate| !isolate.is_null())?;
    // SAFETY: the isolate is this thread's, and neither call touches its heap.
    unsafe {
        if let Some(embedded_blob_code) = api.embedded_blob_code {
            log.write(format!("builtins-copy,{:#x}\n", embedded_blob_code(isolate)).as_bytes());
        }
        if api.has_snapshot_bytecode {
            (api.request_interrupt)(isolate, log_existing_code, ptr::null_mut());
        }
    }
    Some(())
}

extern "C" fn log_existing_code(isolate: Isolate, _: *mut c_void) {
    extern "C" fn ignore(_: *const c_void) {}
    let Some(api) = API.get() else { return };
    // SAFETY: an interrupt runs on the isolate's thread, where the heap may be used.
    unsafe {
        (api.set_jit_handler)(isolate, ENUMERATE_EXISTING, Some(ignore));
        (api.set_jit_handler)(isolate, 0, None);
    }
}
