//! The calls into Linux and libc that several parts of Skink need. Profiled programs load this code too, so it keeps no
//! state and prints nothing.

#![cfg(target_os = "linux")]

mod file_url;
#[allow(unsafe_code)]
mod system;

pub use file_url::script_path;
pub use system::{memory_file, user_id, vdso_address};
