//! Builds and searches paths without allocating.

use core::ffi::CStr;

use crate::file;

/// The buffer is smaller than Linux allows, because a crash handler may call `exec` on a stack of 8 KiB. A program with
/// a longer path is started without being inspected.
pub struct PathBuffer([u8; 1024]);

impl Default for PathBuffer {
    fn default() -> Self {
        PathBuffer([0; _])
    }
}

impl PathBuffer {
    /// Joins the parts into one C string. Returns `None` if they do not fit.
    pub fn join(&mut self, parts: &[&[u8]]) -> Option<&CStr> {
        let mut end = 0;
        for part in parts.iter().chain([&&b"\0"[..]]) {
            self.0.get_mut(end..end + part.len())?.copy_from_slice(part);
            end += part.len();
        }
        CStr::from_bytes_until_nul(&self.0).ok()
    }
}

/// Returns the file that `execvp` would run for `name`, given the value of `PATH`.
pub fn search_path<'a>(name: &CStr, path: Option<&[u8]>, buffer: &'a mut PathBuffer) -> Option<&'a CStr> {
    let name = name.to_bytes();
    if name.contains(&b'/') {
        return buffer.join(&[name]);
    }
    let folder = (path.unwrap_or(b"/bin:/usr/bin").split(|&byte| byte == b':'))
        .map(|folder| if folder.is_empty() { b"." } else { folder })
        .find(|folder| buffer.join(&[folder, b"/", name]).and_then(file::executable).is_some())?;
    buffer.join(&[folder, b"/", name])
}

pub(crate) fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}
