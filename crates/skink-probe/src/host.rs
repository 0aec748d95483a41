//! The boundary between a program's own copy of this crate and the library that `skink trace` preloads.
//!
//! They may be of different releases. So [`Host`] never changes: more would need a new symbol beside this one.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

/// An `extern "C" fn() -> *const Host`, which gives null if there is no trace to join.
pub const SYMBOL: &CStr = c"skink_trace_host_v1";

#[repr(C)]
pub struct Host {
    /// Takes a name, a script and a line, and copies them. It gives 0 for a function that is not wanted.
    pub define: unsafe extern "C" fn(*const c_char, *const c_char, u32) -> u64,
    pub enter: extern "C" fn(u64),
    pub leave: extern "C" fn(u64),
    /// Its result is for `resume` alone.
    pub suspend: extern "C" fn(u64) -> i64,
    pub resume: extern "C" fn(u64, i64),
}

static HOST: OnceLock<&'static Host> = OnceLock::new();

#[inline]
pub(crate) fn get() -> Option<&'static Host> {
    HOST.get().copied()
}

pub(crate) fn define(name: &CStr, script: &CStr, line: u32) -> u64 {
    // SAFETY: both are C strings.
    get().map_or(0, |host| unsafe { (host.define)(name.as_ptr(), script.as_ptr(), line) })
}

/// For the host itself, whose probes only feed listeners.
pub fn never_join() {
    crate::gate::start(|| {});
}

#[cfg(target_os = "linux")]
pub(crate) fn find() -> bool {
    // SAFETY: a function of that name has this type, and its result lasts, since a preloaded library is never
    // unloaded. A failed look-up leaves an error that the program must not find.
    let host = unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, SYMBOL.as_ptr());
        libc::dlerror();
        let ask: Option<extern "C" fn() -> *const Host> = std::mem::transmute(address);
        ask.and_then(|ask| ask().as_ref())
    };
    host.is_some_and(|host| HOST.set(host).is_ok())
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn find() -> bool {
    false
}
