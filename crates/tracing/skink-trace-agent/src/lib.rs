//! The trace agent is the library that `skink trace` preloads beside the agent. It adds up calls in the trace's memory,
//! from three sources: `-finstrument-functions`, a program's own probes, and the probes that it adds to JavaScript and
//! WebAssembly as they load.
//!
//! It prints nothing. Where it cannot work, the target runs untraced and the recorder says so.

#![cfg(target_os = "linux")]
#![allow(unsafe_code, reason = "nearly every module here is a C boundary")]

mod engine;
mod gjs;
mod host;
mod jumps;
mod key;
mod listeners;
mod machine_code;
mod mailbox;
mod native_function;
mod node;
mod session;
mod shortcut;
mod thread;

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;

extern "C" fn on_load() {
    skink_os::keeping_errno(|| {
        if let Some(session) = session::start() {
            machine_code::measure_cost(session);
            // SAFETY: no other thread uses the environment while constructors run.
            unsafe { node::ask_for_loader(session) };
        }
    });
}

extern "C" fn on_exit() {
    if let Some(session) = session::get() {
        machine_code::warn_of_bypasses(session);
        thread::finish();
        session.end_process();
    }
}
