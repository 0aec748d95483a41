//! Finds libmozjs. A plugin may have loaded it, and then the usual search does not reach it.

use core::ffi::{CStr, c_int, c_void};
use core::ops::Range;
use core::ptr::NonNull;
use core::slice;
use std::ffi::CString;

use crate::next;

pub struct Library {
    handle: NonNull<c_void>,
    pub code: Range<u64>,
}

/// The definition that one of our interposers stands in front of.
pub fn original(name: &CStr) -> *mut c_void {
    let found = next::find(libc::RTLD_NEXT, name).or_else(|| Library::defining(name)?.symbol(name));
    found.map_or(core::ptr::null_mut(), NonNull::as_ptr)
}

impl Library {
    /// It is never unloaded after this.
    pub fn defining(function: &CStr) -> Option<Self> {
        let ours = original as *const () as u64;
        loaded_files().into_iter().filter(|(_, code)| !code.contains(&ours)).find_map(|(path, code)| {
            // SAFETY: the path is a C string, and nothing new is loaded.
            let handle =
                NonNull::new(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) })?;
            let library = Library { handle, code };
            if library
                .symbol(function)
                .is_some_and(|address| library.code.contains(&(address.addr().get() as u64)))
            {
                return Some(library);
            }
            // SAFETY: the handle is the one just opened.
            unsafe { libc::dlclose(handle.as_ptr()) };
            None
        })
    }

    pub fn symbol(&self, name: &CStr) -> Option<NonNull<c_void>> {
        next::find(self.handle.as_ptr(), name)
    }
}

/// Each file's path, and its executable segment.
fn loaded_files() -> Vec<(CString, Range<u64>)> {
    unsafe extern "C" fn note(info: *mut libc::dl_phdr_info, _: usize, files: *mut c_void) -> c_int {
        // SAFETY: the loader describes one file, and passes on the pointer to the list below.
        let (info, path, segments, files) = unsafe {
            let info = &*info;
            let segments = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            (info, CStr::from_ptr(info.dlpi_name), segments, &mut *files.cast::<Vec<(CString, Range<u64>)>>())
        };
        let code = segments
            .iter()
            .filter(|segment| segment.p_type == libc::PT_LOAD && segment.p_flags & libc::PF_X != 0);
        files.extend(code.map(|segment| {
            let start = info.dlpi_addr.wrapping_add(segment.p_vaddr);
            (path.to_owned(), start..start + segment.p_memsz)
        }));
        0
    }
    let mut files = Vec::new();
    // SAFETY: the callback expects this list.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut files).cast()) };
    files
}
