//! Lets JavaScript edit an error's call sites before Node.js formats them.
//!
//! `Error.prepareStackTrace` cannot do that, since test runners set their own, and the methods of a call site are
//! read-only. So this stands in front of the callback that Node.js has given to V8.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::OnceLock;

use skink_os::{Scope, functions};

use super::api::{Env, Info, Node, Reference, Value};

/// `v8::PrepareStackTraceCallback`. It gets the context, the error and an array of call sites. A `v8::Local` is what
/// Node-API calls a value.
type Callback = extern "C" fn(Value, Value, Value) -> Value;

functions! {
    #[derive(Clone, Copy)]
    Embedder {
        isolate: fn() -> *mut c_void = c"_ZN2v87Isolate10GetCurrentEv";
        is_terminating: fn(*mut c_void) -> bool = c"_ZN2v87Isolate22IsExecutionTerminatingEv";
        set_callback: fn(*mut c_void, Callback) =
            c"_ZN2v87Isolate28SetPrepareStackTraceCallbackEPFNS_10MaybeLocalINS_5ValueEEENS_5LocalINS_7ContextEEENS4_IS2_EENS4_INS_5ArrayEEEE";
        nodes_callback: fn(Value, Value, Value) -> Value =
            c"_ZN4node25PrepareStackTraceCallbackEN2v85LocalINS0_7ContextEEENS1_INS0_5ValueEEENS1_INS0_5ArrayEEE";
    }
}

static EMBEDDER: OnceLock<Option<Embedder>> = OnceLock::new();

thread_local! {
    /// The function that edits this thread's call sites, for as long as its environment lasts.
    static EDITOR: Cell<Option<(Env, Reference)>> = const { Cell::new(None) };
}

pub unsafe extern "C" fn edit_call_sites(env: Env, info: Info) -> Value {
    let work = |node: Node| {
        let [editor] = node.arguments(info);
        let embedder =
            EMBEDDER.get_or_init(|| Embedder::find(Scope::GLOBAL)).filter(|_| EDITOR.get().is_none())?;
        EDITOR.set(Some((env, node.retain(editor, on_end)?)));
        // SAFETY: Node.js has called, so the thread has an isolate. The symbol's name spells the callback's type.
        unsafe { (embedder.set_callback)((embedder.isolate)(), prepare) };
        node.integer(1)
    };
    // SAFETY: the arguments are Node's.
    unsafe { Node::serve(env, work) }
}

extern "C" fn on_end(_: *mut c_void) {
    EDITOR.set(None);
}

extern "C" fn prepare(context: Value, error: Value, sites: Value) -> Value {
    let Some(Some(embedder)) = EMBEDDER.get() else {
        unreachable!("the symbols are found before this is set")
    };
    if let Some((env, editor)) = EDITOR.get() {
        // SAFETY: the environment is this thread's and has not ended. V8 calls with a scope for handles, and lets the
        // callback run JavaScript.
        unsafe { Node::serve(env, |node| node.call(editor, sites).and(None)) };
    }
    // SAFETY: V8 has called, so the thread has an isolate, and the arguments are V8's.
    unsafe {
        // A timeout or `worker.terminate()` may have interrupted the editor. Running more JavaScript would cancel that,
        // and an empty result passes it on.
        if (embedder.is_terminating)((embedder.isolate)()) {
            return null_mut();
        }
        (embedder.nodes_callback)(context, error, sites)
    }
}
