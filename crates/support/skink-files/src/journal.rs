//! The file in which a recording keeps its [journal](skink_profile::journal), beside the profile that it will save.
//!
//! The recorder holds a lock on it. So a journal without a lock is one whose recorder was killed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use skink_profile::{Profile, journal};

use crate::{OutputFile, Owners};

/// The journal is begun again once it is this many times as large as its first checkpoint, and `LEAST_BYTES` more.
/// Checkpoints repeat each other's names and stacks, and the growing intervals keep the average cost constant.
const MOST_GROWTH: u64 = 4;
const LEAST_BYTES: u64 = 32 << 20;

/// The file is created by the first checkpoint, so a short recording never has one.
pub struct Journal {
    path: PathBuf,
    open: Mutex<Option<Open>>,
}

struct Open {
    file: File,
    bytes: u64,
    most_bytes: u64,
}

impl Journal {
    pub fn beside(profile: &Path) -> Self {
        Journal { path: profile.with_added_extension("partial"), open: Mutex::new(None) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the next checkpoint can be appended. If not, it must hold the whole recording.
    pub fn can_append(&self) -> bool {
        self.open().as_ref().is_some_and(|open| open.bytes <= open.most_bytes && self.is_in_place(&open.file))
    }

    /// Replaces the journal with one whose only checkpoint is this one.
    pub fn begin(&self, checkpoint: &Profile) -> io::Result<()> {
        let (mut open, bytes) = (self.open(), [journal::MAGIC, &journal::encode(checkpoint)?].concat());
        let mut kept = None;
        OutputFile::check(&self.path)?.write(|out| {
            let file = kept.insert(out.get_ref().try_clone()?);
            // Some network file systems have no locks. A running recording then looks like one that was killed.
            _ = file.try_lock();
            out.write_all(&bytes)
        })?;
        let bytes = bytes.len() as u64;
        *open = kept.map(|file| Open { file, bytes, most_bytes: MOST_GROWTH * bytes + LEAST_BYTES });
        Ok(())
    }

    /// After a failure, nothing more is appended until the journal is begun again.
    pub fn append(&self, checkpoint: &Profile) -> io::Result<()> {
        let mut open = self.open();
        let Some(open) = open.as_mut().filter(|open| open.most_bytes > 0) else { return Ok(()) };
        let result = journal::encode(checkpoint).and_then(|bytes| {
            open.bytes += bytes.len() as u64;
            open.file.write_all(&bytes)
        });
        if result.is_err() {
            open.most_bytes = 0;
        }
        result
    }

    /// Deletes the journal, unless it is that of another recording which is still running.
    pub fn remove(&self) {
        *self.open() = None;
        if self.abandoned().is_some() {
            _ = fs::remove_file(&self.path);
        }
    }

    /// Opens the journal if there is one, and no recording is writing it.
    pub fn abandoned(&self) -> Option<File> {
        let file = Owners::beside(&self.path.with_file_name(".")).open(&self.path).ok()?;
        (!matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock))).then_some(file)
    }

    /// A build that cleans its folder may delete the journal.
    fn is_in_place(&self, file: &File) -> bool {
        let inode = |status: io::Result<fs::Metadata>| status.ok().map(|status| (status.dev(), status.ino()));
        inode(file.metadata()) == inode(fs::metadata(&self.path))
    }

    fn open(&self) -> MutexGuard<'_, Option<Open>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
