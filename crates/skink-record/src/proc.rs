//! What `/proc` says about a profiled process.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use skink_wire::record::ImageStart;

/// Nothing, if the process's id belongs to another PID namespace.
pub fn folder(start: &ImageStart) -> Option<PathBuf> {
    static OUR_NAMESPACE: LazyLock<Option<u64>> = LazyLock::new(|| {
        let is_our_proc = fs::read_link("/proc/self").ok()?.to_str()? == std::process::id().to_string();
        fs::metadata("/proc/self/ns/pid").ok().filter(|_| is_our_proc).map(|status| status.ino())
    });
    (*OUR_NAMESPACE == Some(start.pid_namespace)).then(|| format!("/proc/{}", start.pid).into())
}

/// Ours, if the process is out of sight or gone: most never leave it.
pub fn working_directory(start: &ImageStart) -> Option<PathBuf> {
    folder(start)
        .and_then(|folder| fs::read_link(folder.join("cwd")).ok())
        .or_else(|| env::current_dir().ok())
}
