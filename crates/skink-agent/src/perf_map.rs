//! For runtimes that describe their code in `/tmp/perf-PID.map`, which the recorder reads.

use core::ffi::{CStr, c_char};
use core::ptr;
use std::io::Write;

use skink_wire::record::{Incident, Notice, OldPerfMap};

use crate::environment::Environment;
use crate::next::{next, original};

/// Python 3.12 and later ask for this as they start.
const PYTHON_SWITCH: &CStr = c"PYTHONPERFSUPPORT";

/// Enough of an old map's end to tell whether a runtime has added to it or replaced it.
const TAIL_BYTES: usize = 64;

/// Answers Python's question without changing the environment, so that nothing else sees it or hands it on.
#[unsafe(no_mangle)]
unsafe extern "C" fn getenv(name: *const c_char) -> *const c_char {
    // SAFETY: the name is a C string.
    let (name, real) =
        (unsafe { CStr::from_ptr(name) }, || next!(getenv: fn(*const c_char) -> *const c_char));
    let value = match original::getenv.is_found() {
        // SAFETY: the caller's argument.
        true => unsafe { real()(name.as_ptr()) },
        // An allocator may ask before any constructor has run, and a look-up would call it back.
        false => {
            Environment::current().values(name).next().map_or(ptr::null(), |value| value.as_ptr().cast())
        }
    };
    let turns_on = value.is_null()
        && name == PYTHON_SWITCH
        && skink_runtime::send(&Notice { incident: Incident::PythonMapTurnedOn as u32 }, &[]);
    if turns_on { c"1".as_ptr() } else { value }
}

/// Process ids come round again, and runtimes leave their maps behind and add to those that they find.
/// It is safe after `fork`.
pub extern "C" fn report_old_map() {
    let (mut path, mut tail) = ([0u8; 32], [0u8; TAIL_BYTES]);
    _ = write!(&mut path[..], "/tmp/perf-{}.map", std::process::id());
    // SAFETY: the path is a C string, the buffer has the stated room, and the descriptor is ours.
    unsafe {
        let errno = *libc::__errno_location();
        let file = libc::open(
            path.as_ptr().cast(),
            libc::O_RDONLY | libc::O_CLOEXEC | libc::O_NONBLOCK | libc::O_NOFOLLOW,
        );
        if file >= 0 {
            let bytes = libc::lseek(file, 0, libc::SEEK_END).max(0);
            let read =
                libc::pread(file, tail.as_mut_ptr().cast(), TAIL_BYTES, (bytes - TAIL_BYTES as i64).max(0));
            libc::close(file);
            skink_runtime::send(&OldPerfMap { bytes: bytes as u64 }, &tail[..read.max(0) as usize]);
        }
        *libc::__errno_location() = errno;
    }
}
