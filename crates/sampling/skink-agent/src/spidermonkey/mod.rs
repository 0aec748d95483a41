//! The adapter for SpiderMonkey. It turns on the engine's own profiling mode in each context, lists the
//! engine's frames for the handler, and reports collections and bailouts as markers.

mod api;
mod context;
mod embedder;
mod entry_stub;
mod jit_frames;
mod markers;
mod snapshot;
mod stack;

use core::ffi::c_void;

use skink_spidermonkey::layout;

use self::api::JsContext;
use self::context::Context;

/// Returns the original of an interposed libmozjs function, with the given type.
macro_rules! original {
    ($name:expr => fn($($argument:ty),*) $(-> $result:ty)?) => {{
        let address = skink_os::next_definition($name, skink_preload::is_agent)
            .map_or(core::ptr::null_mut(), core::ptr::NonNull::as_ptr);
        // SAFETY: a mangled name spells out the arguments. An interposer is only called by code that was
        // linked against its original, so that exists.
        unsafe {
            core::mem::transmute::<*mut core::ffi::c_void, unsafe extern "C" fn($($argument),*) $(-> $result)?>(address)
        }
    }};
}
use original;

#[unsafe(export_name = "_Z13JS_NewContextjP9JSRuntime")]
unsafe extern "C" fn new_context(max_bytes: u32, parent: *mut c_void) -> JsContext {
    let real = original!(api::NEW_CONTEXT => fn(u32, *mut c_void) -> JsContext);
    // SAFETY: the caller's arguments.
    let cx = unsafe { real(max_bytes, parent) };
    crate::start::ensure_started();
    if let Some(api) = (!cx.is_null() && skink_sampler::process::is_recording()).then(api::load).flatten() {
        // SAFETY: the context is new, and this thread's.
        unsafe { Context::attach(api, cx) };
    }
    cx
}

#[unsafe(export_name = "_Z17JS_DestroyContextP9JSContext")]
unsafe extern "C" fn destroy_context(cx: JsContext) {
    let real = original!(c"_Z17JS_DestroyContextP9JSContext" => fn(JsContext));
    // SAFETY: the caller's argument, which it does not use again.
    unsafe { Context::detach(cx, || real(cx)) };
}
