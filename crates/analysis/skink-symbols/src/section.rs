//! Reads parts of an ELF file when they are needed, and notices if the file was overwritten meanwhile.
//!
//! Reading with `pread` leaves a table in the page cache, as mapping it would. Unlike a mapping, it adds nothing to
//! the recorder's resident memory, and a truncated file is an error instead of a SIGBUS.

use std::borrow::Cow;
use std::cell::Cell;
use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::rc::Rc;
use std::sync::Arc;

use object::{CompressedFileRange, CompressionFormat, ObjectSection};

use crate::elf::{self, Cache, Elf};

/// The limit of DEFLATE, and far beyond what any compressor achieves on DWARF.
const MAX_COMPRESSION_RATIO: u64 = 1032;

/// The metadata that changes when a file is written to.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Version {
    bytes: u64,
    modified: (i64, i64),
    /// Unlike the modification time, this cannot be set back. It also changes when the file is renamed or deleted.
    status_changed: (i64, i64),
}

impl Version {
    fn of(file: &File) -> io::Result<Self> {
        let status = file.metadata()?;
        Ok(Version {
            bytes: status.len(),
            modified: (status.mtime(), status.mtime_nsec()),
            status_changed: (status.ctime(), status.ctime_nsec()),
        })
    }
}

/// An open file, and the content that it must still have.
pub struct CheckedFile {
    file: Arc<File>,
    /// In hexadecimal; empty if the file has none.
    build_id: String,
    version: Cell<Version>,
}

impl CheckedFile {
    pub fn new(file: File, build_id: &str) -> io::Result<Self> {
        let version = Cell::new(Version::of(&file)?);
        Ok(CheckedFile { file: Arc::new(file), build_id: build_id.to_owned(), version })
    }

    pub fn bytes(&self) -> u64 {
        self.version.get().bytes
    }

    /// Returns a reader for parsing. Call [`Self::check`] before trusting what was parsed.
    pub fn cache(&self) -> Cache {
        Cache::new(Arc::clone(&self.file))
    }

    pub fn has_expected_build_id(&self, elf: &Elf) -> bool {
        self.build_id.is_empty() || elf::build_id(elf) == self.build_id
    }

    /// Fails unless everything that has been read so far came from the original content.
    pub fn check(&self) -> io::Result<()> {
        let (old, new) = (self.version.get(), Version::of(&self.file)?);
        if new == old {
            return Ok(());
        }
        let has_same_content = if self.build_id.is_empty() {
            new.modified == old.modified
        } else {
            Elf::parse(&self.cache()).is_ok_and(|elf| self.has_expected_build_id(&elf))
        };
        if new.bytes != old.bytes || !has_same_content {
            return Err(changed());
        }
        self.version.set(new);
        Ok(())
    }

    fn read(&self, offset: u64, bytes: u64) -> io::Result<Vec<u8>> {
        let mut buffer = vec![0; bytes as usize];
        let result = self.file.read_exact_at(&mut buffer, offset);
        self.check().and(result).map(|()| buffer)
    }
}

pub fn changed() -> io::Error {
    io::Error::other("the file has changed since it was loaded")
}

#[derive(Clone)]
enum Storage {
    File(Rc<CheckedFile>),
    Copied(Vec<u8>),
}

/// A section's content. The default is empty.
#[derive(Clone)]
pub struct Section {
    range: CompressedFileRange,
    storage: Storage,
}

impl Default for Section {
    fn default() -> Self {
        Section { range: CompressedFileRange::none(None), storage: Storage::Copied(Vec::new()) }
    }
}

impl Section {
    /// Returns `None` if the section does not lie within the file, or claims a size that it cannot have.
    pub fn new<'a>(file: &Rc<CheckedFile>, section: &impl ObjectSection<'a>) -> Option<Self> {
        let range = section.compressed_file_range().ok()?;
        let end = range.offset.checked_add(range.compressed_size)?;
        let is_plausible = range.uncompressed_size / MAX_COMPRESSION_RATIO <= range.compressed_size;
        (end <= file.bytes() && is_plausible)
            .then(|| Section { range, storage: Storage::File(Rc::clone(file)) })
    }

    pub fn format(&self) -> CompressionFormat {
        self.range.format
    }

    pub fn is_compressed(&self) -> bool {
        self.range.format != CompressionFormat::None
    }

    /// Returns the decompressed size.
    pub fn bytes(&self) -> u64 {
        self.range.uncompressed_size
    }

    /// Reads the bytes as they are stored. Returns fewer if the section ends first.
    pub fn read(&self, offset: u64, bytes: u64) -> io::Result<Cow<'_, [u8]>> {
        let offset = offset.min(self.range.compressed_size);
        let bytes = bytes.min(self.range.compressed_size - offset);
        match &self.storage {
            Storage::File(file) => file.read(self.range.offset + offset, bytes).map(Cow::Owned),
            Storage::Copied(copy) => Ok(Cow::Borrowed(&copy[offset as usize..][..bytes as usize])),
        }
    }

    /// Copies the section into memory, so that it no longer needs the file.
    pub fn detach(&mut self) -> io::Result<()> {
        if let Storage::File(_) = self.storage {
            self.storage = Storage::Copied(self.read(0, u64::MAX)?.into_owned());
        }
        Ok(())
    }
}
