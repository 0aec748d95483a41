//! Finds a process's perf map and jitdump.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use skink_files::Owners;
use skink_wire::record::ProcessStart;

use super::growing_file::GrowingFile;
use crate::{os, proc};

/// File timestamps come from a coarser clock than the process's start time.
const FILE_TIME_SLACK: Duration = Duration::from_millis(20);

/// Runtimes write perf maps to `/tmp` regardless of `TMPDIR`.
pub fn map_path(pid: u32) -> PathBuf {
    format!("/tmp/perf-{pid}.map").into()
}

/// A jitdump may be in any folder. A live process has it open, or mapped so that `perf` sees it. Failing that, it is
/// looked for in the working directory and in `/tmp`.
pub fn find_dump(start: &ProcessStart, start_ns: u64, owners: Owners) -> Option<GrowingFile> {
    let stem = format!("jit-{}", start.pid);
    let is_dump = |path: &Path| {
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let ids = name
            .trim_end_matches(" (deleted)")
            .strip_prefix("jit-")
            .and_then(|name| name.strip_suffix(".dump"));
        // JavaScriptCore puts a thread's id first.
        ids.is_some_and(|ids| ids.split(['-', '.']).take(2).any(|id| id == start.pid.to_string()))
    };
    let open = || {
        let links = fs::read_dir(proc::folder(start)?.join("fd")).ok()?.flatten().map(|entry| entry.path());
        links.into_iter().find_map(|link| {
            let path = fs::read_link(&link).ok().filter(|path| is_dump(path))?;
            GrowingFile::open_as(&link, path, owners)
        })
    };
    let mapped = || {
        let paths =
            skink_files::mappings(&proc::folder(start)?).ok()?.into_iter().filter_map(|mapping| mapping.file);
        paths.filter(|path| is_dump(path)).find_map(|path| GrowingFile::open(path, owners))
    };
    let left_behind = || {
        let started =
            SystemTime::now() - Duration::from_nanos(os::now_ns().saturating_sub(start_ns)) - FILE_TIME_SLACK;
        let is_new = |path: &PathBuf| {
            fs::metadata(path).and_then(|status| status.modified()).is_ok_and(|time| time >= started)
        };
        let folders = proc::working_directory(start).into_iter().chain(["/tmp".into()]);
        folders
            .map(|folder| folder.join(format!("{stem}.dump")))
            .filter(is_new)
            .find_map(|path| GrowingFile::open(path, owners))
    };
    open().or_else(mapped).or_else(left_behind)
}
