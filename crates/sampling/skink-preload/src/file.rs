//! The few file operations that inspection needs, without `std`.

use core::ffi::CStr;
use core::mem::MaybeUninit;

pub struct File(libc::c_int);

impl File {
    pub fn open(path: &CStr) -> Option<Self> {
        // SAFETY: the path is a C string.
        let descriptor = unsafe { libc::open(path.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC) };
        (descriptor >= 0).then(|| File(descriptor))
    }

    pub fn read_at<'a>(&self, offset: u64, buffer: &'a mut [u8]) -> &'a [u8] {
        // SAFETY: the buffer is writable for its length.
        let count = unsafe { libc::pread(self.0, buffer.as_mut_ptr().cast(), buffer.len(), offset as _) };
        buffer.get(..count as usize).unwrap_or_default()
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours, and is not used again.
        unsafe { libc::close(self.0) };
    }
}

/// Returns the status of `path`, or `None` unless it is a regular file that this process may execute.
pub fn executable(path: &CStr) -> Option<libc::stat> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: the path is a C string, and `stat` fills the status when it succeeds.
    let status = unsafe {
        let found = libc::stat(path.as_ptr(), status.as_mut_ptr()) == 0;
        (found && libc::access(path.as_ptr(), libc::X_OK) == 0).then(|| status.assume_init())?
    };
    (status.st_mode & libc::S_IFMT == libc::S_IFREG).then_some(status)
}

/// Whether running the file puts the loader in its secure mode, which ignores `LD_PRELOAD`.
pub fn gains_privileges(path: &CStr, status: &libc::stat) -> bool {
    // SAFETY: both names are C strings, and a size of 0 asks only whether the attribute exists.
    let (user, group, has_capabilities) = unsafe {
        let size = libc::getxattr(path.as_ptr(), c"security.capability".as_ptr(), core::ptr::null_mut(), 0);
        (libc::getuid(), libc::getgid(), size > 0)
    };
    (status.st_mode & libc::S_ISUID != 0 && status.st_uid != user)
        || (status.st_mode & libc::S_ISGID != 0 && status.st_gid != group)
        || (has_capabilities && user != 0)
}
