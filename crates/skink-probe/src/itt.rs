//! Each call is a task in the domain `skink`, for Intel VTune or any other ITT collector.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use ittapi_sys::{__itt_domain, __itt_id, __itt_string_handle};
#[cfg(not(windows))]
use ittapi_sys::{
    __itt_domain_create_ptr__3_0 as CREATE_DOMAIN, __itt_string_handle_create_ptr__3_0 as CREATE_NAME,
};
#[cfg(windows)]
use ittapi_sys::{
    __itt_domain_createA_ptr__3_0 as CREATE_DOMAIN, __itt_string_handle_createA_ptr__3_0 as CREATE_NAME,
};

static DOMAIN: OnceLock<AtomicPtr<__itt_domain>> = OnceLock::new();

pub struct TaskName(AtomicPtr<__itt_string_handle>);

/// Loads the collector that `INTEL_LIBITTNOTIFY64` names.
pub fn has_collector() -> bool {
    const ALL_GROUPS: c_int = -1;
    unsafe extern "C" {
        /// ITT would otherwise call this at the first task, and change its pointers while other threads read them.
        fn __itt_init_ittlib(library: *const c_char, groups: c_int) -> c_int;
    }
    // SAFETY: that is its type in the library that `ittapi-sys` links, and the name is a C string.
    let domain = unsafe {
        let is_loaded = __itt_init_ittlib(std::ptr::null(), ALL_GROUPS) != 0;
        CREATE_DOMAIN.filter(|_| is_loaded).map(|create| create(c"skink".as_ptr()))
    };
    domain.is_some_and(|domain| !domain.is_null() && DOMAIN.set(AtomicPtr::new(domain)).is_ok())
}

impl TaskName {
    pub fn new(name: &CStr) -> Self {
        // SAFETY: ITT sets its pointers once, before the domain is made, and copies the C string.
        let handle = DOMAIN.get().and_then(|_| unsafe { CREATE_NAME.map(|create| create(name.as_ptr())) });
        TaskName(AtomicPtr::new(handle.unwrap_or_default()))
    }

    pub fn tell(&self, is_entry: bool) {
        const NO_ID: __itt_id = __itt_id { d1: 0, d2: 0, d3: 0 };
        let Some(domain) = DOMAIN.get().map(|domain| domain.load(Ordering::Relaxed)) else { return };
        // SAFETY: the domain and the name are the collector's own, and last as long as the process.
        unsafe {
            let is_wanted = (&raw const (*domain).flags).read_volatile() != 0;
            match (is_entry, ittapi_sys::__itt_task_begin_ptr__3_0, ittapi_sys::__itt_task_end_ptr__3_0) {
                (true, Some(begin), _) if is_wanted => {
                    begin(domain, NO_ID, NO_ID, self.0.load(Ordering::Relaxed))
                }
                (false, _, Some(end)) if is_wanted => end(domain),
                _ => {}
            }
        }
    }
}
