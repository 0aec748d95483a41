//! Finds the engines that any thread of a process may enter: CPython and HotSpot.
//!
//! A program is either linked with such an engine, or loads it later with `dlopen`, which the agent cannot interpose. Both
//! engines call `pthread_condattr_init` as they start, before they read their options or run any guest code.

use core::ffi::{CStr, c_int, c_void};
use core::sync::atomic::{AtomicU32, Ordering};

use skink_os::{Library, Scope, find_loaded_file};

use crate::next::next;
use crate::{cpython, hotspot};

struct Engine {
    /// How the name of its library begins.
    library: &'static [u8],
    /// A function that only it defines.
    function: &'static CStr,
    /// Returns `None` if the scope does not have the engine.
    attach: fn(Scope) -> Option<()>,
    /// The id of the process that may still load the engine, or 0.
    watched_process: AtomicU32,
}

static ENGINES: [Engine; 2] = [
    Engine {
        library: b"libpython",
        function: c"Py_GetVersion",
        attach: cpython::attach,
        watched_process: AtomicU32::new(0),
    },
    Engine {
        library: b"libjvm",
        function: c"JNI_CreateJavaVM",
        attach: hotspot::attach,
        watched_process: AtomicU32::new(0),
    },
];

/// Attaches to the engines that the program was linked with, and watches for the others.
pub fn find() {
    for engine in &ENGINES {
        if (engine.attach)(Scope::GLOBAL).is_none() {
            engine.watched_process.store(std::process::id(), Ordering::Relaxed);
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_condattr_init(attributes: *mut c_void) -> c_int {
    // A forked child is not watched, since a thread that no longer exists may hold the lock on the loader's list.
    let process = std::process::id();
    for engine in &ENGINES {
        if engine.watched_process.load(Ordering::Relaxed) == process
            && has_library(engine.library)
            && engine.watched_process.swap(0, Ordering::Relaxed) != 0
        {
            skink_os::keeping_errno(|| (engine.attach)(Library::defining(engine.function, |_| false)?.scope));
        }
    }
    let real = next!(pthread_condattr_init: fn(*mut c_void) -> c_int);
    // SAFETY: the caller's argument.
    unsafe { real(attributes) }
}

fn has_library(prefix: &[u8]) -> bool {
    let matches = |path: &CStr| {
        path.to_bytes().rsplit(|&byte| byte == b'/').next().is_some_and(|name| name.starts_with(prefix))
    };
    find_loaded_file(|file| matches(file.path).then_some(())).is_some()
}
