//! The adapter for CPython. It changes nothing in the interpreter, and lists a thread's frames in the signal handler.

mod stack;

use core::ffi::{CStr, c_char, c_int, c_void};
use core::sync::atomic::{AtomicU32, Ordering};
use std::sync::OnceLock;

use skink_cpython::{Found, Layout, Symbols};
use skink_os::{Library, Scope, find_loaded_file, functions};
use skink_sampler::adapter::Adapter;
use skink_sampler::engine::{Interrupted, Walk};

use self::stack::{Heap, Stack};
use crate::next::next;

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
/// The id of the process in which the agent was loaded, if that may still load a Python. Otherwise it is 0.
static WATCHED_PROCESS: AtomicU32 = AtomicU32::new(0);

/// Attaches to a Python that the program was linked with, or else watches for one that it loads later.
pub fn find() {
    if attach(Scope::GLOBAL).is_none() {
        WATCHED_PROCESS.store(std::process::id(), Ordering::Relaxed);
    }
}

/// Python calls this as it starts, which shows a `libpython` that was loaded with `dlopen`.
#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_condattr_setclock(attributes: *mut c_void, clock: c_int) -> c_int {
    // After `fork`, a thread that no longer exists may hold the lock on the loader's list.
    if WATCHED_PROCESS.load(Ordering::Relaxed) == std::process::id() && has_libpython() {
        WATCHED_PROCESS.store(0, Ordering::Relaxed);
        skink_os::keeping_errno(|| attach(Library::defining(c"Py_GetVersion", |_| false)?.scope));
    }
    let real = next!(pthread_condattr_setclock: fn(*mut c_void, c_int) -> c_int);
    // SAFETY: the caller's arguments.
    unsafe { real(attributes, clock) }
}

fn has_libpython() -> bool {
    let is_libpython = |path: &CStr| {
        path.to_bytes().rsplit(|&byte| byte == b'/').next().is_some_and(|name| name.starts_with(b"libpython"))
    };
    find_loaded_file(|file| is_libpython(file.path).then_some(())).is_some()
}

/// Returns `None` if the scope has no Python.
fn attach(scope: Scope) -> Option<()> {
    let api = Api::find(scope)?;
    // SAFETY: Python allows this call before it has started. The result is a static C string.
    let description = unsafe { CStr::from_ptr((api.version)()) }.to_str().ok()?;
    let version = description.split(' ').next()?;
    let python = FOUND.get_or_init(|| Some(CPython { api, layout: layout(scope, version)? }));
    skink_sampler::send(&Found { is_supported: python.is_some().into() }, version.as_bytes());
    if let Some(python) = python {
        skink_sampler::process::set_adapter(python);
    }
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
    fn lists_frames(&self) -> bool {
        true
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
