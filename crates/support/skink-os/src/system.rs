//! Thin wrappers around single calls.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;

pub fn user_id() -> u32 {
    // SAFETY: no arguments.
    unsafe { libc::geteuid() }
}

/// A file that lives in memory and in no folder.
pub fn memory_file(name: &str) -> io::Result<File> {
    let name = CString::new(name)?;
    // SAFETY: the name is a C string, and the descriptor is new.
    unsafe {
        match libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING) {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

/// Where the vDSO is in this process. Every process on the machine has the same one.
pub fn vdso_address() -> u64 {
    // SAFETY: no pointers.
    unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) }
}
