//! The adapter for V8. It changes no flag: `skink-v8` reads what each sampled frame is running from V8's heap.
//!
//! This module finds V8 in the process. The others attach to an isolate, and pass on what a sample cannot see:
//! collections, deopts, new WebAssembly code, the program's marks and requests, and with `--ics` V8's log of its inline caches.

mod api;
mod collections;
mod deopts;
mod feedback;
mod hooks;
mod isolate;
pub mod late;
mod memory;
mod node;
mod wasm;

use core::ffi::{CStr, c_char};
use core::mem;
use core::sync::atomic::Ordering;
use std::sync::OnceLock;

use skink_v8::records::{Found, LayoutMismatch};
use skink_v8::{Layout, Version};

use self::api::Api;
pub use self::isolate::{current_purpose, has_isolate, on_safe_point};
use crate::event_loop::WATCHES_EPOLL;
use crate::next::symbol;

/// This is set if the process has a V8 that the adapter can read.
static V8: OnceLock<V8> = OnceLock::new();

pub struct V8 {
    api: Api,
    layout: Layout,
}

/// Looks for V8 in the process. Call it before the program starts, with the program's arguments.
pub fn find(arguments: &[&CStr]) -> Option<()> {
    let v8 = announce()?;
    crate::pool::watch();
    hooks::prepare(arguments);
    if skink_sampler::process::wants_inline_caches() {
        feedback::turn_on(v8, arguments);
    }
    Some(())
}

/// Tells the recorder of the process's V8. Returns `None` if there is none that the adapter can read.
fn announce() -> Option<&'static V8> {
    let address = symbol(c"_ZN2v82V810GetVersionEv")?;
    // SAFETY: this is the type of `v8::V8::GetVersion`, which returns a constant.
    let text = unsafe {
        let get_version: extern "C" fn() -> *const c_char = mem::transmute(address);
        CStr::from_ptr(get_version())
    };
    skink_sampler::send(&Found { address: address.addr().get() as u64 }, text.to_bytes());

    let version = Version::find(text.to_bytes())?;
    // SAFETY: each `v8dbg_` symbol is an `int`.
    let constant = |name: &CStr| symbol(name).map(|address| unsafe { address.cast::<i32>().read() });
    let Some((api, layout)) = Api::find().zip(Layout::new(version, constant)) else {
        report_mismatch("it compresses pointers, or does not export its layout");
        return None;
    };
    let v8 = V8.get_or_init(|| V8 { api, layout });
    WATCHES_EPOLL.store(true, Ordering::Relaxed);
    Some(v8)
}

fn report_mismatch(cause: &str) {
    skink_sampler::send(&LayoutMismatch {}, cause.as_bytes());
}
