//! What `/proc` says about a profiled process.

use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;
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

/// Returns the id under which `/proc` shows the process, which may have another in a PID namespace of its own.
pub fn outer_pid(start: &ProcessStart) -> Option<u32> {
    if folder(start).is_some() {
        return Some(start.pid);
    }
    let is_it = |pid: &u32| {
        fs::metadata(format!("/proc/{pid}/ns/pid")).is_ok_and(|link| link.ino() == start.pid_namespace)
            && inner_id(*pid) == Some(start.pid)
    };
    ids_in("/proc").find(is_it)
}

/// Returns the id under which `/proc` shows a thread of the process that it shows as `pid`.
pub fn outer_tid(pid: u32, inner_tid: u32) -> Option<u32> {
    ids_in(format!("/proc/{pid}/task")).find(|&tid| inner_id(tid) == Some(inner_tid))
}

/// Returns the id that a process or thread has in its own PID namespace.
pub fn inner_id(id: u32) -> Option<u32> {
    let status = fs::read(format!("/proc/{id}/status")).ok()?;
    status_field(&String::from_utf8_lossy(&status), "NSpid")?.split_whitespace().last()?.parse().ok()
}

/// Returns the entries of a folder whose names are numbers.
pub fn ids_in(folder: impl AsRef<Path>) -> impl Iterator<Item = u32> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Returns the time since a process was started.
pub fn age(pid: u32) -> Option<Duration> {
    const TICKS_PER_SECOND: f64 = 100.0;
    let status = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The start is field 22. Field 2 is a name in parentheses, and may have spaces.
    let ticks: f64 =
        String::from_utf8_lossy(&status).rsplit_once(") ")?.1.split(' ').nth(19)?.parse().ok()?;
    let uptime: f64 = fs::read_to_string("/proc/uptime").ok()?.split(' ').next()?.parse().ok()?;
    Duration::try_from_secs_f64(uptime - ticks / TICKS_PER_SECOND).ok()
}

/// Falls back to the recorder's own working directory if the process is gone, since most processes never change theirs.
pub fn working_directory(start: &ProcessStart) -> Option<PathBuf> {
    outer_pid(start)
        .and_then(|pid| fs::read_link(format!("/proc/{pid}/cwd")).ok())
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
