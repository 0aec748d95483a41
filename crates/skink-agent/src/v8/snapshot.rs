//! From V8 12, the bytecode in Node's start-up snapshot is never logged. Installing a JIT event handler
//! that asks for existing code makes V8 report it to every listener, the log among them.

use core::ffi::{c_int, c_void};
use core::{mem, ptr};
use std::sync::OnceLock;

use crate::next::symbol;

const FIRST_AFFECTED: (u32, u32) = (12, 0);
const ENUMERATE_EXISTING: c_int = 1;

type Isolate = *mut c_void;

struct Api {
    try_get_current: extern "C" fn() -> Isolate,
    request_interrupt: unsafe extern "C" fn(Isolate, extern "C" fn(Isolate, *mut c_void), *mut c_void),
    set_jit_handler: unsafe extern "C" fn(Isolate, c_int, Option<extern "C" fn(*const c_void)>),
}

static API: OnceLock<Api> = OnceLock::new();

pub fn prepare(version: (u32, u32)) -> Option<()> {
    if version < FIRST_AFFECTED {
        return None;
    }
    // SAFETY: the types are those of the three members of `v8::Isolate`, with `this` first.
    #[allow(clippy::missing_transmute_annotations)]
    let api = unsafe {
        Api {
            try_get_current: mem::transmute(symbol(c"_ZN2v87Isolate13TryGetCurrentEv")?),
            request_interrupt: mem::transmute(symbol(c"_ZN2v87Isolate16RequestInterruptEPFvPS0_PvES2_")?),
            set_jit_handler: mem::transmute(symbol(
                c"_ZN2v87Isolate22SetJitCodeEventHandlerENS_19JitCodeEventOptionsEPFvPKNS_12JitCodeEventEE",
            )?),
        }
    };
    API.set(api).ok()
}

/// Asks the calling thread's isolate to log its existing code at its next safe point. Returns false if
/// the thread has no isolate.
pub fn request() -> bool {
    let Some(api) = API.get() else { return true };
    let isolate = (api.try_get_current)();
    if !isolate.is_null() {
        // SAFETY: the isolate is this thread's, and interrupts may be requested at any time.
        unsafe { (api.request_interrupt)(isolate, log_existing_code, ptr::null_mut()) };
    }
    !isolate.is_null()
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
