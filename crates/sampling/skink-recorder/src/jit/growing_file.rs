//! Reads a file that another process is still writing, and may truncate, replace or leave unfinished.

use std::fs::{self, File, Metadata};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use skink_files::Owners;

use crate::code::replay::History;
use crate::os;

/// One read is small enough not to delay the draining of the ring.
const CHUNK_BYTES: usize = 2 << 20;
const TAIL_BYTES: usize = 64;

/// How far a parser has got with the bytes that it was given.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub consumed: usize,
    /// How many contiguous bytes the parser needs to continue, or 0 if it does not know.
    pub wanted: usize,
}

pub trait Format {
    /// `rest` is the start of the unconsumed bytes. Returns the history, and what is wrong with the file, if
    /// anything.
    fn finish(self, rest: &[u8]) -> (History, Option<String>);
}

pub struct GrowingFile {
    path: PathBuf,
    file: File,
    owners: Owners,
    /// Everything before this offset has been consumed.
    offset: u64,
    /// The last bytes consumed. If the file no longer has them before `offset`, it has been rewritten.
    tail: Vec<u8>,
    wanted: usize,
    /// For a file that only Skink reads, the length of the part whose blocks have been freed.
    freed: Option<u64>,
}

impl GrowingFile {
    pub fn open(path: PathBuf, owners: Owners) -> Option<Self> {
        Self::open_as(&path.clone(), path, owners)
    }

    pub fn open_as(link: &Path, path: PathBuf, owners: Owners) -> Option<Self> {
        Some(GrowingFile {
            path,
            file: owners.open(link).ok()?,
            owners,
            offset: 0,
            tail: Vec::new(),
            wanted: 0,
            freed: None,
        })
    }

    /// Skips what an earlier process wrote. `old` is the length of that, and its last bytes.
    pub fn after(self, old: Option<(u64, Vec<u8>)>) -> Self {
        let (offset, tail) = old.unwrap_or_default();
        GrowingFile { offset, tail, ..self }
    }

    /// Frees the file's blocks once they have been read, so that a long recording does not fill the disk.
    pub fn discarding(self) -> Self {
        GrowingFile { freed: Some(0), ..self }
    }

    /// Hands `parse` the next bytes and their offset. Returns whether more are waiting.
    pub fn read(&mut self, parse: impl FnOnce(&[u8], u64) -> Progress) -> bool {
        let status = self.file.metadata().ok();
        let is_replaced =
            |own: &Metadata| fs::metadata(&self.path).is_ok_and(|there| there.ino() != own.ino());
        let (is_replaced, length) =
            (status.as_ref().is_some_and(is_replaced), status.map_or(0, |own| own.len()));
        if let Some(new) = (is_replaced && self.offset >= length)
            .then(|| Self::open(self.path.clone(), self.owners))
            .flatten()
        {
            *self = new;
        } else if (self.offset..self.offset + self.wanted as u64).contains(&length) {
            return false;
        }
        let tail_offset = self.offset.saturating_sub(self.tail.len() as u64);
        if self.bytes_at(tail_offset, self.tail.len()) != self.tail {
            (self.offset, self.tail, self.wanted) = Default::default();
            self.freed = self.freed.and(Some(0));
        }
        let room = self.wanted.max(CHUNK_BYTES);
        let bytes = self.bytes_at(self.offset, room);
        let Progress { consumed, wanted } = parse(&bytes, self.offset);
        if consumed > 0 {
            self.tail = bytes[consumed.saturating_sub(TAIL_BYTES)..consumed].to_vec();
        }
        (self.offset, self.wanted) = (self.offset + consumed as u64, wanted);
        if let Some(freed) = self.freed.as_mut().filter(|freed| self.offset > **freed + CHUNK_BYTES as u64) {
            *freed = self.offset - TAIL_BYTES as u64;
            _ = os::free_blocks(&self.file, *freed);
        }
        (bytes.len() == room && (consumed > 0 || wanted > room)) || (is_replaced && consumed > 0)
    }

    pub fn finish(self, format: impl Format) -> (History, Option<String>) {
        let (history, flaw) = format.finish(&self.bytes_at(self.offset, CHUNK_BYTES));
        let flaw = history.limit_reached().or(flaw);
        (history, flaw.map(|flaw| format!("{} {flaw}.", self.path.display())))
    }

    fn bytes_at(&self, offset: u64, most: usize) -> Vec<u8> {
        let left = self.file.metadata().map_or(0, |status| status.len().saturating_sub(offset));
        let mut bytes = vec![0; most.min(left as usize)];
        if self.file.read_exact_at(&mut bytes, offset).is_err() {
            bytes.clear();
        }
        bytes
    }
}
