//! The agent is the library that `skink record` preloads. It starts the sampler, interposes the few libc functions that
//! the sampler must know about, and has one adapter for each engine.
//!
//! It parses no log and prints nothing. Where it cannot work, the target runs as if it were absent.

#![allow(unsafe_code, reason = "every module here is a C boundary")]

mod attach;
mod cpython;
mod environment;
mod event_loop;
mod exec;
mod handover;
mod heap;
mod hotspot;
mod jit_switches;
mod library;
mod next;
mod origin;
mod perf_map;
mod pool;
mod process_engines;
mod recording;
mod signals;
mod spidermonkey;
mod start;
mod threads;
mod v8;

use core::ffi::{c_char, c_int, c_void};

use crate::next::next;

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    let real = next!(dlclose: fn(*mut c_void) -> c_int);
    // The cache is also invalidated beforehand, since another thread may load a file at the same address before this
    // returns.
    skink_sampler::modules_changed();
    // SAFETY: the caller's argument, unchanged.
    let result = unsafe { real(handle) };
    skink_sampler::modules_changed();
    result
}

/// Without this option, AddressSanitizer refuses to start if any library is preloaded before it.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}
