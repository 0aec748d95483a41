//! Serves the npm package, which loads the agent as an addon and gets the script's exports.
//!
//! Under `skink record` the agent is loaded already. In a plain process the package starts a recorder, and passes the address of
//! its memory as `exports.session`. The agent then interposes nothing, so it samples only the threads that come to it: those that
//! load the package, and those of libuv's pool.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::mem;
use core::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use skink_os::{Scope, functions};
use skink_sampler::{process, thread};

use super::{Handle, on_call};
use crate::v8::isolate::{self, Attached};
use crate::v8::{self, V8};
use crate::{event_loop, start};

type Env = *mut c_void;

functions! {
    /// Each function returns a status, which is 0 for success.
    NodeApi {
        get: fn(Env, Handle, *const c_char, *mut Handle) -> c_int = c"napi_get_named_property";
        read_text: fn(Env, Handle, *mut u8, usize, *mut usize) -> c_int = c"napi_get_value_string_utf8";
    }
}

/// Leaves the exports as they are if the thread cannot be recorded.
#[unsafe(no_mangle)]
unsafe extern "C" fn napi_register_module_v1(env: Env, exports: Handle) -> Handle {
    static JOINING: Mutex<()> = Mutex::new(());
    stay_loaded();
    // SAFETY: the arguments are Node's.
    let [to_attach, to_join] = [c"attach", c"session"].map(|name| unsafe { session_in(env, exports, name) });
    if let Some(session) = to_attach {
        // SAFETY: Node.js has ended the text with a NUL. This is how `skink record --inspector` gets here.
        unsafe { crate::attach::skink_attach(session.as_ptr().cast()) };
        return exports;
    }
    if let Some(session) = to_join
        && let _one_at_a_time = JOINING.lock().unwrap_or_else(PoisonError::into_inner)
        && !process::has_joined()
        && start::join_late(CStr::from_bytes_until_nul(&session).unwrap_or_default()).is_some()
    {
        v8::find(&[]);
        event_loop::redirect_libuv();
    }
    let Some((v8, current)) = V8.get().and_then(|v8| Some((v8, v8.api.current()?))) else { return exports };
    thread::register();
    // SAFETY: Node.js calls this on the isolate's thread, with a context and a scope for handles.
    unsafe { isolate::attach(v8, current) };
    let Some(attached) = Attached::of(current) else { return exports };
    if attached.hooks.mailbox.get().is_null() {
        attached.hooks.is_late.set(true);
        attached.hooks.is_in_call.set(false);
        on_call(current);
    }
    Some(attached.hooks.exports.get()).filter(|own| !own.is_null()).unwrap_or(exports)
}

/// # Safety
/// The arguments must be those of a call from Node.js that is under way.
unsafe fn session_in(env: Env, exports: Handle, property: &CStr) -> Option<[u8; 256]> {
    let (api, mut value, mut text) = (NodeApi::find(Scope::GLOBAL)?, null_mut(), [0; 256]);
    // SAFETY: the caller vouches for the arguments, and the buffer has that length.
    let is_read = unsafe {
        (api.get)(env, exports, property.as_ptr(), &mut value) == 0
            && (api.read_text)(env, value, text.as_mut_ptr(), text.len(), null_mut()) == 0
    };
    is_read.then_some(text)
}

/// Node.js unloads a worker's addons when that ends, which would leave the signal handler without its code.
fn stay_loaded() {
    // SAFETY: zeros are a valid result, and the path that it gets is a C string.
    unsafe {
        let mut own: libc::Dl_info = mem::zeroed();
        if libc::dladdr(stay_loaded as *const c_void, &mut own) != 0 {
            libc::dlopen(own.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
    }
}
