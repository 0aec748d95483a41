//! Looks a path up as a process with another root folder would.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};

/// Returns a handle that names the file, but cannot read it. This needs Linux 5.6.
pub fn find_in_root(root: &File, path: &Path) -> io::Result<File> {
    Ok(openat2(root, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::IN_ROOT)?.into())
}
