//! The adapter for CPython. It changes nothing in the interpreter, and lists a thread's frames in the signal handler.

mod stack;

use core::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use skink_cpython::{Found, Layout, Symbols};
use skink_os::{Scope, functions};
use skink_sampler::adapter::{Adapter, Approach};
use skink_sampler::engine::{Interrupted, Walk};

use self::stack::Stack;
use crate::heap::Heap;

functions! {
    Api {
        version: fn() -> *const c_char = c"Py_GetVersion";
        // This only reads a thread-specific value, so it is async-signal-safe.
        thread_state: fn() -> *mut c_void = c"PyGILState_GetThisThreadState";
    }
}

struct CPython {
    api: Api,
    layout: Layout,
}

/// The process's Python, once one has been found. It is `None` if that one is not supported.
static FOUND: OnceLock<Option<CPython>> = OnceLock::new();

/// Returns `None` if the scope has no Python.
pub fn attach(scope: Scope) -> Option<()> {
    let api = Api::find(scope)?;
    // SAFETY: Python allows this call before it has started. The result is a static C string.
    let description = unsafe { CStr::from_ptr((api.version)()) }.to_str().ok()?;
    let version = description.split(' ').next()?;
    let python = FOUND.get_or_init(|| Some(CPython { api, layout: layout(scope, version)? }));
    let is_supported = python.as_ref().is_some_and(|python| skink_sampler::process::set_adapter(python));
    skink_sampler::send(&Found { is_supported: is_supported.into() }, version.as_bytes());
    Some(())
}

fn layout(scope: Scope, version: &str) -> Option<Layout> {
    let address = |name| scope.find(name).map(|address| address.as_ptr().expose_provenance() as u64);
    let symbols = Symbols {
        runtime: address(c"_PyRuntime")?,
        code_type: address(c"PyCode_Type")?,
        bytes_type: address(c"PyBytes_Type")?,
        string_type: address(c"PyUnicode_Type")?,
    };
    let minor = version.strip_prefix("3.")?.split('.').next()?.parse().ok()?;
    // SAFETY: `Layout::of` makes only checked reads.
    Layout::of(minor, symbols, &mut unsafe { Heap::new() })
}

impl Adapter for CPython {
    fn approach(&self) -> Approach {
        Approach::Lists
    }

    unsafe fn list_frames(&self, _: Interrupted, walk: Walk) {
        // SAFETY: the call takes no arguments, and is allowed on any thread at any time.
        let thread = unsafe { (self.api.thread_state)() };
        if !thread.is_null() {
            // SAFETY: the sampler guards this call.
            let heap = unsafe { Heap::new() };
            walk(&mut Stack::new(&self.layout, heap, thread.expose_provenance() as u64));
        }
    }
}
