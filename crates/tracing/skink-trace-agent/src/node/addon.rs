//! Implements the `Addon` of `js/types.d.ts` through Node-API.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use skink_instrument::javascript::Goal;
use skink_os::{Scope, functions};
use skink_trace_memory::records::Topic;

use super::fast_call;
use crate::engine::{self, Engine, rewrite};
use crate::session;

type Env = *mut c_void;
type Value = *mut c_void;
type Info = *mut c_void;
type Callback = unsafe extern "C" fn(Env, Info) -> Value;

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
    }
}

/// A call from Node.js that is under way.
#[derive(Clone, Copy)]
struct Node {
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
    unsafe fn serve(env: Env, work: impl FnOnce(Node) -> Option<Value>) -> Value {
        static API: OnceLock<Option<Api>> = OnceLock::new();
        let api = API.get_or_init(|| Api::find(Scope::GLOBAL)).as_ref();
        api.and_then(|api| work(Node { api, env })).unwrap_or_default()
    }

    fn arguments<const N: usize>(self, info: Info) -> [Value; N] {
        let (mut values, mut count) = ([null_mut(); N], N);
        // SAFETY: there is room for `count` values.
        unsafe {
            (self.api.arguments)(self.env, info, &mut count, values.as_mut_ptr(), null_mut(), null_mut())
        };
        values
    }

    fn text_of(self, value: Value) -> Option<String> {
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

    fn bytes_of(self, value: Value) -> Option<Vec<u8>> {
        let (mut start, mut length) = (null_mut(), 0);
        // SAFETY: the buffer's bytes stay in place while no JavaScript runs.
        unsafe {
            let is_read = (self.api.read_buffer)(self.env, value, &mut start, &mut length) == 0 && length > 0;
            is_read.then(|| std::slice::from_raw_parts(start, length).to_vec())
        }
    }

    fn text(self, text: &str) -> Option<Value> {
        // SAFETY: the text has that length, and is copied.
        made(|value| unsafe { (self.api.new_text)(self.env, text.as_ptr(), text.len(), value) })
    }

    fn buffer(self, bytes: &[u8]) -> Option<Value> {
        let mut start = null_mut();
        // SAFETY: a new buffer has the length that was asked for.
        unsafe {
            let buffer = made(|value| (self.api.new_buffer)(self.env, bytes.len(), &mut start, value))?;
            start.copy_from(bytes.as_ptr(), bytes.len());
            Some(buffer)
        }
    }

    /// `memory` must outlive the thread's engine.
    fn lend(self, memory: *mut [u8]) -> Option<Value> {
        // SAFETY: the memory is valid for that long, and Rust only reaches it through atomics.
        made(|value| unsafe {
            (self.api.lend_buffer)(self.env, memory.cast(), memory.len(), null(), null(), value)
        })
    }

    fn function(self, callback: Callback) -> Option<Value> {
        // SAFETY: the name is empty, and the callback needs no data.
        made(|value| unsafe { (self.api.new_function)(self.env, c"".as_ptr(), 0, callback, null(), value) })
    }

    fn set(self, object: Value, name: &CStr, value: Option<Value>) {
        if let Some(value) = value {
            // SAFETY: the name is a C string.
            unsafe { (self.api.set)(self.env, object, name.as_ptr(), value) };
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn napi_register_module_v1(env: Env, exports: Value) -> Value {
    let fill = |node: Node| {
        let session = session::get()?;
        session.process()?.awaits_loader.set(0);
        let slots = engine::edge_slots(session);
        // Without slots, the probes would assume that calls are timed.
        (slots.is_some() || session.is_timed()).then_some(())?;
        node.set(exports, c"mailbox", node.lend(engine::mailbox_memory()));
        node.set(exports, c"slots", slots.and_then(|slots| node.lend(slots)));
        // SAFETY: Node.js has called, so there is a context and a scope for handles.
        node.set(exports, c"ask", unsafe { fast_call::function() }.or_else(|| node.function(ask)));
        node.set(exports, c"rewrite", node.function(rewrite_javascript));
        node.set(exports, c"rewriteWasm", node.function(rewrite_wasm));
        node.set(exports, c"warn", node.function(warn));
        node.set(exports, c"wasmSource", node.text(engine::WASM_SOURCE));
        node.set(
            exports,
            c"probesSource",
            node.text(&[engine::SOURCE_TEXT_SOURCE, engine::PROBES_SOURCE].concat()),
        );
        Some(exports)
    };
    // SAFETY: the arguments are Node's.
    unsafe { Node::serve(env, fill) }
}

extern "C" fn ask(_: Env, _: Info) -> Value {
    engine::answer(Engine::Node);
    null_mut()
}

unsafe extern "C" fn warn(env: Env, info: Info) -> Value {
    let work = |node: Node| {
        let [text] = node.arguments(info);
        session::get()?.note(Topic::Warning, &node.text_of(text)?);
        None
    };
    // SAFETY: the arguments are Node's.
    unsafe { Node::serve(env, work) }
}

unsafe extern "C" fn rewrite_javascript(env: Env, info: Info) -> Value {
    let work = |node: Node| {
        let [source, path, format] = node.arguments(info).map(|value| node.text_of(value));
        let goals: &[Goal] = match format.as_deref() {
            Some(format) if format.starts_with("module") => &[Goal::Module],
            Some(format) if format.starts_with("commonjs") => &[Goal::CommonJs],
            _ => &[Goal::CommonJs, Goal::Module],
        };
        node.text(&rewrite::javascript(&source?, &path?, goals)?)
    };
    // SAFETY: the arguments are Node's.
    unsafe { Node::serve(env, work) }
}

unsafe extern "C" fn rewrite_wasm(env: Env, info: Info) -> Value {
    let work = |node: Node| {
        let [bytes, loader] = node.arguments(info);
        node.buffer(&rewrite::wasm(&node.bytes_of(bytes)?, &node.text_of(loader)?)?)
    };
    // SAFETY: the arguments are Node's.
    unsafe { Node::serve(env, work) }
}
