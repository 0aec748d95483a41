//! The folder that the agent has made for the map or jitdump of a runtime in which it turned that on.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use skink_wire::record::{JIT_FOLDER_PREFIX, JIT_LOG_NAME, ProcessStart};

use crate::proc;

pub struct OwnFolder {
    path: PathBuf,
    process: ProcessStart,
}

impl OwnFolder {
    /// The path comes from the target, so this returns `None` unless it looks like the agent's.
    pub fn new(path: &[u8], process: ProcessStart) -> Option<Self> {
        let path = Path::new(OsStr::from_bytes(path));
        let is_agents =
            path.is_absolute() && path.file_name()?.as_bytes().starts_with(JIT_FOLDER_PREFIX.as_bytes());
        // A process with another root has its folder there.
        let in_its_root = || Some(proc::folder(&process)?.join("root").join(path.strip_prefix("/").ok()?));
        let path = if path.is_dir() { path.to_owned() } else { in_its_root()? };
        is_agents.then_some(OwnFolder { path, process })
    }

    fn is_real(&self) -> bool {
        fs::symlink_metadata(&self.path).is_ok_and(|status| status.is_dir())
    }

    /// Returns the file whose name has this extension, once the runtime has made it.
    pub fn file(&self, extension: &str) -> Option<PathBuf> {
        if !self.is_real() {
            return None;
        }
        let pid = self.process.pid;
        let endings = [format!("perf-{pid}.{extension}"), format!("-{pid}.{extension}")];
        let entries = fs::read_dir(&self.path).ok()?.flatten();
        entries.map(|entry| entry.path()).find(|path| {
            let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
            name == endings[0] || (name.starts_with("jit-") && name.ends_with(&endings[1]))
        })
    }
}

/// A running process keeps its folder until it has made its file, since Bun aborts if it cannot.
impl Drop for OwnFolder {
    fn drop(&mut self) {
        let file = self.file("map").or_else(|| self.file("dump"));
        if file.is_some_and(|file| fs::remove_file(file).is_ok()) || !proc::is_running(&self.process) {
            if self.is_real() {
                _ = fs::remove_file(self.path.join(JIT_LOG_NAME));
            }
            _ = fs::remove_dir(&self.path);
        }
    }
}
