//! What the adapter knows of Node.js, as opposed to V8.
//!
//! V8 has no way to announce a new isolate. But each time that Node.js sets up an environment, for the main thread or for
//! a worker, it asks for the path of its executable. At that moment the isolate is entered and complete, and none of the
//! program's code has run in it.

use core::ffi::{CStr, c_char};
use core::mem;

use super::api::WasmPolicy;
use super::{V8, isolate};
use crate::next::{next, symbol};

#[unsafe(no_mangle)]
unsafe extern "C" fn readlink(path: *const c_char, target: *mut c_char, room: usize) -> isize {
    let real = next!(readlink: fn(*const c_char, *mut c_char, usize) -> isize);
    // SAFETY: the caller's arguments.
    let length = unsafe { real(path, target, room) };
    // SAFETY: the path is a C string unless the kernel has rejected its address.
    let is_own_path = || unsafe {
        (length >= 0 || *libc::__errno_location() != libc::EFAULT)
            && CStr::from_ptr(path) == c"/proc/self/exe"
    };
    if let Some(v8) = V8.get().filter(|_| is_own_path())
        && let Some(current) = v8.api.current()
    {
        // SAFETY: V8 itself never makes this call. So it comes from the embedder or from a program's call into that,
        // on the isolate's own thread.
        skink_os::keeping_errno(|| unsafe { isolate::attach(v8, current) });
    }
    length
}

/// Returns the callback that Node.js has V8 ask before it compiles any WebAssembly.
pub fn wasm_policy() -> Option<WasmPolicy> {
    let name = c"_ZN4node31AllowWasmCodeGenerationCallbackEN2v85LocalINS0_7ContextEEENS1_INS0_6StringEEE";
    // SAFETY: this is the type that the name encodes.
    symbol(name).map(|address| unsafe { mem::transmute::<_, WasmPolicy>(address) })
}

/// Whether V8's flags can still be changed after it has started. Other embedders make them read-only.
pub fn has_writable_flags() -> bool {
    symbol(c"node_module_register").is_some()
}

/// Whether an application, and perhaps its snapshot, is embedded in this copy of Node.js.
pub fn is_single_executable() -> bool {
    symbol(c"_ZN4node3sea18IsSingleExecutableEv").is_some_and(|address| {
        // SAFETY: this is the function's type, and it only reads a constant.
        let ask: extern "C" fn() -> bool = unsafe { mem::transmute(address) };
        ask()
    })
}
