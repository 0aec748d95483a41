//! Finds the engines that any thread of a process may enter: CPython and HotSpot.
//!
//! A program is either linked with such an engine, or loads it later with `dlopen`, which the agent cannot interpose. Both
//! engines call `pthread_condattr_init` as they start, before they read their options or run any guest code.

use core::ffi::{CStr, c_int, c_void};
use core::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::OnceLock;

use skink_os::{Library, Scope, find_loaded_file};

use crate::next::{next, symbol};
use crate::{cpython, hotspot};

struct Engine {
    /// How the name of its library begins.
    library: &'static [u8],
    /// A function that only it defines.
    function: &'static CStr,
    /// Returns `None` if the scope does not have the engine.
    attach: fn(Scope) -> Option<()>,
    /// Whether the process may still load the engine.
    is_watched: AtomicBool,
}

static ENGINES: [Engine; 2] = [
    Engine {
        library: b"libpython",
        function: c"Py_GetVersion",
        attach: cpython::attach,
        is_watched: AtomicBool::new(false),
    },
    Engine {
        library: b"libjvm.so",
        function: c"JNI_CreateJavaVM",
        attach: hotspot::attach,
        is_watched: AtomicBool::new(false),
    },
];

/// The id of the process that loaded the agent, and glibc's flag for whether a process has only ever had one thread.
static ORIGIN: OnceLock<(u32, Option<&AtomicU8>)> = OnceLock::new();

/// Attaches to the engines that the program was linked with, and watches for the others.
pub fn find() {
    // SAFETY: the symbol is a `char` that lives as long as the process.
    let flag =
        symbol(c"__libc_single_threaded").map(|flag| unsafe { AtomicU8::from_ptr(flag.as_ptr().cast()) });
    _ = ORIGIN.set((std::process::id(), flag));
    for engine in &ENGINES {
        engine.is_watched.store((engine.attach)(Scope::GLOBAL).is_none(), Ordering::Relaxed);
    }
}

/// After `fork`, a thread that no longer exists may hold the lock on the loader's list. So a child looks only if its
/// parent had no other thread.
fn may_list_libraries() -> bool {
    ORIGIN.get().is_some_and(|&(process, flag)| {
        flag.is_some_and(|flag| flag.load(Ordering::Relaxed) != 0) || process == std::process::id()
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_condattr_init(attributes: *mut c_void) -> c_int {
    for engine in &ENGINES {
        if engine.is_watched.load(Ordering::Relaxed)
            && may_list_libraries()
            && has_library(engine.library)
            && engine.is_watched.swap(false, Ordering::Relaxed)
        {
            let attach = || (engine.attach)(Library::defining(engine.function, |_| false)?.scope);
            engine.is_watched.store(skink_os::keeping_errno(attach).is_none(), Ordering::Relaxed);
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
