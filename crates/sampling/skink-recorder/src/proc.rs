//! What `/proc` says about a profiled process.

use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use skink_wire::record::ProcessStart;

/// Returns the process's folder in `/proc`, or `None` if its id belongs to another PID namespace.
pub fn folder(start: &ProcessStart) -> Option<PathBuf> {
    static OUR_NAMESPACE: LazyLock<Option<u64>> = LazyLock::new(|| {
        let is_our_proc = fs::read_link("/proc/self").ok()?.to_str()? == std::process::id().to_string();
        fs::metadata("/proc/self/ns/pid").ok().filter(|_| is_our_proc).map(|status| status.ino())
    });
    (*OUR_NAMESPACE == Some(start.pid_namespace)).then(|| format!("/proc/{}", start.pid).into())
}

/// Falls back to the recorder's own working directory if the process is gone or in another PID namespace, since most
/// processes never change theirs.
pub fn working_directory(start: &ProcessStart) -> Option<PathBuf> {
    folder(start)
        .and_then(|folder| fs::read_link(folder.join("cwd")).ok())
        .or_else(|| env::current_dir().ok())
}

/// One line's value, from the text of a `status` file.
pub fn status_field<'a>(status: &'a str, name: &str) -> Option<&'a str> {
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

fn read(start: &ProcessStart, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(folder(start)?.join(name)).ok()?).into_owned())
}

/// Returns the process's filesystem user id, which owns the files that it creates.
pub fn user(start: &ProcessStart) -> Option<u32> {
    status_field(&read(start, "status")?, "Uid")?.split_whitespace().last()?.parse().ok()
}

/// Returns `false` also if the process is in another PID namespace.
pub fn is_running(start: &ProcessStart) -> bool {
    read(start, "status").is_some_and(|status| {
        status_field(&status, "State").is_some_and(|state| !state.starts_with(['Z', 'X']))
    })
}

/// Returns the mapped address ranges, sorted. Address space that is only reserved is left out.
pub fn usable_memory(start: &ProcessStart) -> Option<Vec<Range<u64>>> {
    let mappings = skink_files::mappings(&folder(start)?).ok()?;
    Some(
        mappings
            .into_iter()
            .filter(|mapping| mapping.is_accessible)
            .map(|mapping| mapping.addresses)
            .collect(),
    )
}
