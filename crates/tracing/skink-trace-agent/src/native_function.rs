//! Defines a native function by its file and its address there, from which the trace reader later finds its name.

use std::ffi::CStr;

use skink_os::{LoadedFile, find_loaded_file, keeping_errno};
use skink_trace_memory::Ref;
use skink_trace_memory::records::{Function, Language};

use crate::session;

/// Returns `None` if no loaded file contains `address`. It allocates nothing, since a probe may run in an allocator.
pub fn define(address: u64) -> Option<Ref<Function>> {
    let session = session::get()?;
    let describe = |file: &LoadedFile| {
        if !file.contains(address) {
            return None;
        }
        let build_id = session.arena.add_text(file.build_id().unwrap_or_default());
        let path = session.arena.add_text(absolute(file.path, &mut [0; MAX_PATH_BYTES]));
        Some(session.define(Language::Machine, build_id, path, address.wrapping_sub(file.bias)))
    };
    keeping_errno(|| find_loaded_file(describe))
}

/// The buffer is small, since the thread may have little stack.
const MAX_PATH_BYTES: usize = 1024;

/// Returns a loaded file's absolute path. The loader has no name for the program, and keeps a relative name as it was
/// given.
fn absolute<'a>(name: &'a CStr, buffer: &'a mut [u8]) -> &'a [u8] {
    let (name, link) = (name.to_bytes(), if name.is_empty() { c"/proc/self/exe" } else { c"/proc/self/cwd" });
    if name.starts_with(b"/") {
        return name;
    }
    // SAFETY: the path is a C string, and the buffer is writable for its length.
    let length =
        unsafe { libc::readlink(link.as_ptr(), buffer.as_mut_ptr().cast(), buffer.len()) }.max(0) as usize;
    let rest = (!name.is_empty()).then_some(&b'/').into_iter().chain(name);
    let added = buffer[length..].iter_mut().zip(rest).map(|(to, from)| *to = *from).count();
    &buffer[..length + added]
}
