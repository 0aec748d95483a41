//! The adapter for Python 3.12 and later. It turns on Python's perf map, and diverts that to the recorder.
//!
//! A real file would be left behind. Worse, Python keeps it open, and in a program that closes every descriptor
//! it goes on writing to whichever file gets that number next.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::sync::atomic::{AtomicBool, Ordering};
use core::{ptr, slice};
use std::fs;

use libc::{FILE, pthread_attr_t};
use skink_wire::record::{Incident, Notice, PerfMapLines};

use crate::cookie;
use crate::environment::Environment;
use crate::next::{next, original};

/// Python reads this variable as it starts.
const SWITCH: &CStr = c"PYTHONPERFSUPPORT";

/// With the map on, each Python call uses C stack, and Python's recursion limit assumes this much of it.
const THREAD_STACK_BYTES: usize = 8 << 20;

static IS_TURNED_ON: AtomicBool = AtomicBool::new(false);

/// Sets the variable for Python without changing the environment, so that nothing else sees it or passes it on.
#[unsafe(no_mangle)]
unsafe extern "C" fn getenv(name: *const c_char) -> *const c_char {
    // SAFETY: the name is a C string.
    let (name, real) =
        (unsafe { CStr::from_ptr(name) }, || next!(getenv: fn(*const c_char) -> *const c_char));
    let value = if original::getenv.is_found() {
        // SAFETY: the caller's argument.
        unsafe { real()(name.as_ptr()) }
    } else {
        // An allocator may call this before any constructor has run, and `dlsym` would call the allocator back.
        Environment::current().values(name).next().map_or(ptr::null(), |value| value.as_ptr().cast())
    };
    let notice = Notice { incident: Incident::PerfMapTurnedOn as u32 };
    if value.is_null() && name == SWITCH && !has_own_settings() && skink_sampler::send(&notice, &[]) {
        IS_TURNED_ON.store(true, Ordering::Relaxed);
        return c"1".as_ptr();
    }
    value
}

/// Whether the user has asked for a file, or for Python's JIT, which the map would turn off.
fn has_own_settings() -> bool {
    let is_set = |name| Environment::current().get(name).is_some_and(|value| value != b"0");
    let command = fs::read("/proc/self/cmdline").unwrap_or_default();
    let mut words = command.split(|&byte| byte == 0).skip(1);
    // Python's own options end at the script, or at `-c` or `-m`.
    while let Some(letters) = words.next().and_then(|word| word.strip_prefix(b"-")) {
        let Some(index) =
            letters.iter().position(|letter| b"cmWX".contains(letter)).filter(|_| !letters.starts_with(b"-"))
        else {
            continue;
        };
        let value = Some(&letters[index + 1..]).filter(|rest| !rest.is_empty()).or_else(|| words.next());
        match (letters[index], value) {
            (b'X', Some(b"perf" | b"perf_jit")) => return true,
            (b'c' | b'm', _) => break,
            _ => {}
        }
    }
    is_set(c"PYTHON_JIT") || is_set(c"PYTHON_PERF_JIT_SUPPORT")
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fdopen(descriptor: c_int, mode: *const c_char) -> *mut FILE {
    let real = next!(fdopen: fn(c_int, *const c_char) -> *mut FILE);
    let map = || {
        let path = fs::read_link(format!("/proc/self/fd/{descriptor}")).ok()?;
        (path == format!("/tmp/perf-{}.map", std::process::id())).then_some(path)
    };
    let Some(map) = IS_TURNED_ON.load(Ordering::Relaxed).then(map).flatten() else {
        // SAFETY: the caller's arguments.
        return unsafe { real(descriptor, mode) };
    };
    // Python has just created the file, unless an earlier process with this id left it.
    if fs::metadata(&map).is_ok_and(|status| status.len() == 0) {
        _ = fs::remove_file(map);
    }
    // SAFETY: the caller has handed the descriptor over. The stream needs no cookie.
    unsafe {
        libc::close(descriptor);
        cookie::open(ptr::null_mut(), write, None)
    }
}

/// Python flushes each line before the code that it names can run.
unsafe extern "C" fn write(_: *mut c_void, text: *const u8, length: usize) -> isize {
    // SAFETY: glibc passes `length` readable bytes.
    skink_sampler::send(&PerfMapLines {}, unsafe { slice::from_raw_parts(text, length) });
    length as isize
}

/// Returns attributes with a larger stack for a new thread, or `None` if the requested stack will do.
///
/// # Safety
/// `attributes` must be null or valid, and outlive the result, which must not be destroyed.
pub unsafe fn with_room_to_recurse(attributes: *const pthread_attr_t) -> Option<pthread_attr_t> {
    // SAFETY: the caller vouches for the attributes. Unless the caller supplies a stack, glibc reports one that ends at
    // address 0.
    unsafe {
        let mut copy = *attributes.as_ref().filter(|_| IS_TURNED_ON.load(Ordering::Relaxed))?;
        let (mut start, mut bytes) = (ptr::null_mut(), 0);
        libc::pthread_attr_getstack(&copy, &mut start, &mut bytes);
        let is_small = (1..THREAD_STACK_BYTES).contains(&bytes) && start.addr().wrapping_add(bytes) == 0;
        (is_small && libc::pthread_attr_setstacksize(&mut copy, THREAD_STACK_BYTES) == 0).then_some(copy)
    }
}
