//! The calls into Linux and libc that several parts of Skink need.
//!
//! Profiled programs load this code too, so it keeps no state and prints nothing. A function is async-signal-safe only
//! if its documentation says so.

#![cfg(target_os = "linux")]

mod build_id;
#[allow(unsafe_code)]
mod errno;
mod file_url;
#[cfg(feature = "recorder")]
mod in_root;
#[allow(unsafe_code)]
mod loaded_files;
#[allow(unsafe_code)]
mod mapping;
#[cfg(feature = "recorder")]
mod memory_file;
mod resident;
#[allow(unsafe_code)]
mod symbols;

pub use build_id::find_build_id;
pub use errno::keeping_errno;
pub use file_url::script_path;
#[cfg(feature = "recorder")]
pub use in_root::find_in_root;
pub use loaded_files::{Library, LoadedFile, find_loaded_file, next_definition, vdso_address};
pub use mapping::SharedMapping;
#[cfg(feature = "recorder")]
pub use memory_file::{memory_file, sealed_memory_file, size_and_seal};
pub use resident::resident_bytes;
pub use symbols::Scope;

/// Returns the effective user id.
#[cfg(feature = "recorder")]
pub fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}
