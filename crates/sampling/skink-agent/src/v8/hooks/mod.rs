//! Runs the agent's script in each isolate of Node.js, after Node.js has set itself up and before the program begins.
//!
//! The script, in the crate's folder `js`, reports what only JavaScript can see: the program's marks, its tags, and with
//! `--requests` its requests. It goes in through V8's API, so it needs no file, flag or environment variable.

mod addon;
mod mailbox;

use core::cell::Cell;
use core::ffi::{CStr, c_int, c_void};
use core::ptr::{null, null_mut};
use std::sync::OnceLock;

use skink_os::{Scope, functions, keeping_errno};
use skink_sampler::{allocations, process};

use super::api::Isolate;
use super::isolate::Attached;
use super::memory;

/// A `v8::Local`, which is null for an empty `MaybeLocal`. It is also what Node-API calls a value.
type Handle = *mut c_void;

/// Gives a buffer for the mailbox once Node.js has run the last of its bootstrap scripts, which defines `process.cwd`.
const READY: &str =
    "typeof process === 'object' && typeof process.cwd === 'function' && new ArrayBuffer(4224)
//# sourceURL=node:skink/ready";
/// A worker enters V8 a few hundred times as it bootstraps.
const MOST_ATTEMPTS: u32 = 2000;

const ALWAYS: [&str; 3] = [
    include_str!("../../../js/hooks.js"),
    include_str!("../../../js/marks.js"),
    include_str!("../../../js/context.js"),
];
const FOR_REQUESTS: [&str; 3] = [
    include_str!("../../../js/requests.js"),
    include_str!("../../../js/waits.js"),
    include_str!("../../../js/express.js"),
];

/// A snapshot would save the script, without the native function that it calls.
const SNAPSHOT_FLAGS: [&str; 3] = ["--build-snapshot", "--experimental-sea-config", "--build-sea"];

/// The type of the function's data differs between versions.
const NEW_FUNCTION: [&CStr; 2] = [
    c"_ZN2v88Function3NewENS_5LocalINS_7ContextEEEPFvRKNS_20FunctionCallbackInfoINS_5ValueEEEENS1_IS5_EEiNS_19ConstructorBehaviorENS_14SideEffectTypeE",
    c"_ZN2v88Function3NewENS_5LocalINS_7ContextEEEPFvRKNS_20FunctionCallbackInfoINS_5ValueEEEENS1_INS_4DataEEEiNS_19ConstructorBehaviorENS_14SideEffectTypeE",
];

functions! {
    Api {
        add_callback: fn(Isolate, extern "C" fn(Isolate)) = c"_ZN2v87Isolate28AddBeforeCallEnteredCallbackEPFvPS0_E";
        remove_callback: fn(Isolate, extern "C" fn(Isolate)) = c"_ZN2v87Isolate31RemoveBeforeCallEnteredCallbackEPFvPS0_E";
        add_after_callback: fn(Isolate, extern "C" fn(Isolate)) = c"_ZN2v87Isolate24AddCallCompletedCallbackEPFvPS0_E";
        remove_after_callback: fn(Isolate, extern "C" fn(Isolate)) = c"_ZN2v87Isolate27RemoveCallCompletedCallbackEPFvPS0_E";
        context: fn(Isolate) -> Handle = c"_ZN2v87Isolate17GetCurrentContextEv";
        new_string: fn(Isolate, *const u8, c_int, c_int) -> Handle = c"_ZN2v86String11NewFromUtf8EPNS_7IsolateEPKcNS_13NewStringTypeEi";
        compile: fn(Handle, Handle, *const c_void) -> Handle = c"_ZN2v86Script7CompileENS_5LocalINS_7ContextEEENS1_INS_6StringEEEPNS_12ScriptOriginE";
        run: fn(Handle, Handle) -> Handle = c"_ZN2v86Script3RunENS_5LocalINS_7ContextEEE";
        is_buffer: fn(Handle) -> bool = c"_ZNK2v85Value13IsArrayBufferEv";
        data_of: fn(Handle) -> *mut c_void = c"_ZNK2v811ArrayBuffer4DataEv";
        new_function: fn(Handle, extern "C" fn(*const c_void), Handle, c_int, c_int, c_int) -> Handle =
            NEW_FUNCTION.into_iter().find(|name| Scope::GLOBAL.find(name).is_some())?;
        call: fn(Handle, Handle, Handle, c_int, *const Handle) -> Handle = c"_ZN2v88Function4CallENS_5LocalINS_7ContextEEENS1_INS_5ValueEEEiPS5_";
        keep_forever: fn(Isolate, Handle) -> Handle = c"_ZN2v812api_internal10EternalizeEPNS_7IsolateEPNS_5ValueE";
    }
}

static API: OnceLock<Api> = OnceLock::new();

/// The script's state in one isolate.
#[derive(Default)]
pub struct State {
    attempts: Cell<u32>,
    /// Whether a call into V8 is under way. The script is only tried before an outermost one.
    is_in_call: Cell<bool>,
    /// Whether the program is running already.
    is_late: Cell<bool>,
    /// The script's closures keep this memory alive for as long as they can ask anything.
    mailbox: Cell<*mut mailbox::Mailbox>,
    /// The object through which the npm package reaches the script, or null.
    exports: Cell<Handle>,
}

pub fn prepare(arguments: &[&CStr]) {
    let builds_snapshot = arguments.iter().any(|word| {
        let word = word.to_string_lossy().replace('_', "-");
        SNAPSHOT_FLAGS.iter().any(|flag| word.starts_with(flag))
    });
    if let Some(api) = Api::find(Scope::GLOBAL).filter(|_| !builds_snapshot) {
        _ = API.set(api);
    }
}

/// # Safety
/// The calling thread must have entered the isolate.
pub unsafe fn install_before_program(isolate: Isolate) {
    if let Some(api) = API.get() {
        // SAFETY: as the caller promises.
        unsafe {
            (api.add_callback)(isolate, on_call);
            (api.add_after_callback)(isolate, on_outermost_return);
        }
    }
}

/// V8 calls this each time that native code is about to enter it, with a context and a scope for handles.
extern "C" fn on_call(isolate: Isolate) {
    let (Some(api), Some(Attached { hooks: state, .. })) = (API.get(), Attached::of(isolate)) else { return };
    if state.is_in_call.replace(true) {
        return;
    }
    state.attempts.set(state.attempts.get() + 1);
    // SAFETY: V8 may be entered here. Its list of these callbacks has no other entry so early, and so may be changed.
    keeping_errno(|| unsafe {
        install(api, isolate, state);
        if !state.mailbox.get().is_null() || state.attempts.get() >= MOST_ATTEMPTS {
            Attached::current().into_iter().for_each(memory::report_whole_size);
            (api.remove_callback)(isolate, on_call);
            (api.remove_after_callback)(isolate, on_outermost_return);
        }
    });
}

extern "C" fn on_outermost_return(isolate: Isolate) {
    if let Some(attached) = Attached::of(isolate) {
        attached.hooks.is_in_call.set(false);
    }
}

/// Returns `None` if Node.js is not ready, or if the isolate is being terminated. Neither script throws.
///
/// # Safety
/// The thread must be able to run JavaScript in the isolate, and have a scope for handles.
unsafe fn install(api: &Api, isolate: Isolate, state: &State) -> Option<()> {
    let made = |handle: Handle| Some(handle).filter(|handle| !handle.is_null());
    // SAFETY: the caller vouches for the isolate, and each handle is checked before it is used.
    unsafe {
        let context = made((api.context)(isolate))?;
        let evaluate = |source: &str| {
            let source = made((api.new_string)(isolate, source.as_ptr(), 0, source.len() as c_int))?;
            made((api.run)(made((api.compile)(context, source, null()))?, context))
        };
        let buffer = evaluate(READY).filter(|&value| (api.is_buffer)(value))?;
        state.mailbox.set((api.data_of)(buffer).cast());
        let for_requests = if process::wants_requests() { &FOR_REQUESTS[..] } else { &[] };
        let sources = [&ALWAYS[..], for_requests].concat().concat();
        let (is_late, wants_allocations) = (state.is_late.get(), allocations::interval() > 0);
        let script = evaluate(&format!(
            "(function () {{{sources}return install.bind(null, {is_late}, {wants_allocations});}})()\n//# sourceURL=node:skink"
        ))?;
        // The zeros mean: no length, not a constructor, and has side effects.
        let ask = made((api.new_function)(context, mailbox::ask, null_mut(), 0, 0, 0))?;
        let exports = made((api.call)(script, context, buffer, 2, [buffer, ask].as_ptr()))?;
        state.exports.set((api.keep_forever)(isolate, exports));
    }
    Some(())
}
