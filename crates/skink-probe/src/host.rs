//! The interface between a program's own copy of this crate and the trace agent, which `skink trace` preloads.
//!
//! The two may be of different releases, and work together only if they have the same [`VERSION`]. Otherwise the
//! program's probes stay silent, and the trace has a warning that names both versions.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

/// Increase this, and the number in [`SYMBOL`], with any change to the layout or meaning of [`Host`].
pub const VERSION: u32 = 1;

/// The trace agent exports a [`CheckVersion`] by this name.
pub const CHECK_SYMBOL: &CStr = c"skink_trace_check_version";

/// Takes the program's [`VERSION`], and returns whether the trace agent has the same.
pub type CheckVersion = extern "C" fn(u32) -> bool;

/// An `extern "C" fn() -> *const Host`, which gives null if there is no trace to join.
pub const SYMBOL: &CStr = c"skink_trace_host_v1";

#[repr(C)]
pub struct Host {
    /// Takes a name, a script and a line, and copies them. Returns the function's id, or 0 if it is not to be traced.
    pub define: unsafe extern "C" fn(*const c_char, *const c_char, u32) -> u64,
    pub enter: extern "C" fn(u64),
    pub leave: extern "C" fn(u64),
    /// The result is only meaningful as the second argument of `resume`.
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

/// Keeps this copy of the crate from joining a trace. The trace agent calls it, since its own probes only feed
/// listeners.
pub fn never_join() {
    crate::gate::start(|| {});
}

#[cfg(target_os = "linux")]
pub(crate) fn find() -> bool {
    use std::ffi::c_void;
    use std::mem::transmute;

    type GetHost = extern "C" fn() -> *const Host;

    // SAFETY: functions of these names have these types. The table lasts, since a preloaded library is never unloaded.
    let host = unsafe {
        let [check, get_host] =
            [CHECK_SYMBOL, SYMBOL].map(|name| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()));
        // A failed look-up leaves an error that the program must not find.
        libc::dlerror();
        if transmute::<*mut c_void, Option<CheckVersion>>(check).is_some_and(|check| !check(VERSION)) {
            return false;
        }
        transmute::<*mut c_void, Option<GetHost>>(get_host).and_then(|get_host| get_host().as_ref())
    };
    host.is_some_and(|host| HOST.set(host).is_ok())
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn find() -> bool {
    false
}
