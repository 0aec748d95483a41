//! The part of Node-API that the addon uses.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use skink_os::{Scope, functions};

pub type Env = *mut c_void;
pub type Value = *mut c_void;
pub type Info = *mut c_void;
pub type Reference = *mut c_void;
pub type Callback = unsafe extern "C" fn(Env, Info) -> Value;

functions! {
    /// Each function returns a status, which is 0 for success.
    Api {
        arguments: fn(Env, Info, *mut usize, *mut Value, *mut Value, *mut c_void) -> c_int = c"napi_get_cb_info";
        read_text: fn(Env, Value, *mut u8, usize, *mut usize) -> c_int = c"napi_get_value_string_utf8";
        read_buffer: fn(Env, Value, *mut *mut u8, *mut usize) -> c_int = c"napi_get_arraybuffer_info";
        new_text: fn(Env, *const u8, usize, *mut Value) -> c_int = c"napi_create_string_utf8";
        new_buffer: fn(Env, usize, *mut *mut u8, *mut Value) -> c_int = c"napi_create_arraybuffer";
        lend_buffer: fn(Env, *mut u8, usize, *const c_void, *const c_void, *mut Value) -> c_int =
            c"napi_create_external_arraybuffer";
        new_function: fn(Env, *const c_char, usize, Callback, *const c_void, *mut Value) -> c_int = c"napi_create_function";
        set: fn(Env, Value, *const c_char, Value) -> c_int = c"napi_set_named_property";
        read_integer: fn(Env, Value, *mut i32) -> c_int = c"napi_get_value_int32";
        new_integer: fn(Env, u32, *mut Value) -> c_int = c"napi_create_uint32";
        new_object: fn(Env, *mut Value) -> c_int = c"napi_create_object";
        retain: fn(Env, Value, u32, *mut Reference) -> c_int = c"napi_create_reference";
        retained: fn(Env, Reference, *mut Value) -> c_int = c"napi_get_reference_value";
        call: fn(Env, Value, Value, usize, *const Value, *mut Value) -> c_int = c"napi_call_function";
        take_exception: fn(Env, *mut Value) -> c_int = c"napi_get_and_clear_last_exception";
        on_end: fn(Env, extern "C" fn(*mut c_void), *mut c_void) -> c_int = c"napi_add_env_cleanup_hook";
    }
}

/// A call from Node.js that is under way.
#[derive(Clone, Copy)]
pub struct Node {
    api: &'static Api,
    env: Env,
}

/// Returns the value that `make` stores, or `None` if it fails.
fn made(make: impl FnOnce(&mut Value) -> c_int) -> Option<Value> {
    let mut value = null_mut();
    (make(&mut value) == 0).then_some(value)
}

impl Node {
    /// Runs a callback, which returns `undefined` to JavaScript if `work` returns `None`.
    ///
    /// # Safety
    /// Node.js must have called with `env`, and every value that is used must belong to that call.
    pub unsafe fn serve(env: Env, work: impl FnOnce(Node) -> Option<Value>) -> Value {
        static API: OnceLock<Option<Api>> = OnceLock::new();
        let api = API.get_or_init(|| Api::find(Scope::GLOBAL)).as_ref();
        api.and_then(|api| work(Node { api, env })).unwrap_or_default()
    }

    pub fn arguments<const N: usize>(self, info: Info) -> [Value; N] {
        let (mut values, mut count) = ([null_mut(); N], N);
        // SAFETY: there is room for `count` values.
        unsafe {
            (self.api.arguments)(self.env, info, &mut count, values.as_mut_ptr(), null_mut(), null_mut())
        };
        values
    }

    pub fn text_of(self, value: Value) -> Option<String> {
        let mut length = 0;
        // SAFETY: the first call only measures, and the second gets room for that and a NUL.
        unsafe {
            ((self.api.read_text)(self.env, value, null_mut(), 0, &mut length) == 0).then_some(())?;
            let mut bytes = vec![0; length + 1];
            (self.api.read_text)(self.env, value, bytes.as_mut_ptr(), bytes.len(), &mut length);
            bytes.truncate(length);
            String::from_utf8(bytes).ok()
        }
    }

    pub fn integer_of(self, value: Value) -> Option<i32> {
        let mut integer = 0;
        // SAFETY: there is room for the result.
        (unsafe { (self.api.read_integer)(self.env, value, &mut integer) } == 0).then_some(integer)
    }

    pub fn integer(self, integer: u32) -> Option<Value> {
        // SAFETY: there is room for the result.
        made(|value| unsafe { (self.api.new_integer)(self.env, integer, value) })
    }

    pub fn object(self) -> Option<Value> {
        // SAFETY: there is room for the result.
        made(|value| unsafe { (self.api.new_object)(self.env, value) })
    }

    /// Keeps a function alive until the thread's engine ends. `on_end` is called before that, and must be different for
    /// each call on a thread.
    pub fn retain(self, function: Value, on_end: extern "C" fn(*mut c_void)) -> Option<Reference> {
        // SAFETY: there is room for the result, and `on_end` needs no data.
        unsafe {
            ((self.api.on_end)(self.env, on_end, null_mut()) == 0).then_some(())?;
            made(|reference| (self.api.retain)(self.env, function, 1, reference))
        }
    }

    /// Calls a retained function, and discards its result or its exception.
    ///
    /// # Safety
    /// `function` must be from [`retain`](Self::retain) in this environment.
    pub unsafe fn call(self, function: Reference, argument: Value) -> Option<()> {
        // SAFETY: the caller vouches for the reference, and there is one argument.
        unsafe {
            let function = made(|value| (self.api.retained)(self.env, function, value))?;
            if made(|result| (self.api.call)(self.env, function, function, 1, &argument, result)).is_none() {
                made(|exception| (self.api.take_exception)(self.env, exception));
            }
        }
        Some(())
    }

    pub fn bytes_of(self, value: Value) -> Option<Vec<u8>> {
        let (mut start, mut length) = (null_mut(), 0);
        // SAFETY: the buffer's bytes stay in place while no JavaScript runs.
        unsafe {
            let is_read = (self.api.read_buffer)(self.env, value, &mut start, &mut length) == 0 && length > 0;
            is_read.then(|| std::slice::from_raw_parts(start, length).to_vec())
        }
    }

    pub fn text(self, text: &str) -> Option<Value> {
        // SAFETY: the text has that length, and is copied.
        made(|value| unsafe { (self.api.new_text)(self.env, text.as_ptr(), text.len(), value) })
    }

    pub fn buffer(self, bytes: &[u8]) -> Option<Value> {
        let mut start = null_mut();
        // SAFETY: a new buffer has the length that was asked for.
        unsafe {
            let buffer = made(|value| (self.api.new_buffer)(self.env, bytes.len(), &mut start, value))?;
            start.copy_from(bytes.as_ptr(), bytes.len());
            Some(buffer)
        }
    }

    /// `memory` must outlive the thread's engine.
    pub fn lend(self, memory: *mut [u8]) -> Option<Value> {
        // SAFETY: the memory is valid for that long, and Rust only reaches it through atomics.
        made(|value| unsafe {
            (self.api.lend_buffer)(self.env, memory.cast(), memory.len(), null(), null(), value)
        })
    }

    pub fn function(self, callback: Callback) -> Option<Value> {
        // SAFETY: the name is empty, and the callback needs no data.
        made(|value| unsafe { (self.api.new_function)(self.env, c"".as_ptr(), 0, callback, null(), value) })
    }

    pub fn set(self, object: Value, name: &CStr, value: Option<Value>) {
        if let Some(value) = value {
            // SAFETY: the name is a C string.
            unsafe { (self.api.set)(self.env, object, name.as_ptr(), value) };
        }
    }
}
