//! Replaces a file atomically, so that the old content stays intact until the new content is complete.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use skink_profile::{Profile, firefox};
use tempfile::NamedTempFile;

use crate::Owners;

/// The kernel's own limit on a chain of symbolic links.
const MAX_LINKS: usize = 40;

#[derive(Clone)]
pub struct OutputFile {
    /// An absolute path. Links have been followed, unless it is a stream.
    path: PathBuf,
    /// Whether it is a device or a pipe, which is written to and never replaced.
    is_stream: bool,
    pub compression: Compression,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip,
}

impl Compression {
    pub fn write(self, profile: &Profile, out: impl Write) -> io::Result<()> {
        match self {
            Compression::None => firefox::write(profile, out),
            Compression::Gzip => firefox::write_gzip(profile, out),
        }
    }
}

impl OutputFile {
    /// Checks that `path` can be written, and leaves nothing behind.
    pub fn check(path: &Path) -> io::Result<Self> {
        let existing = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            status => Some(status?),
        };
        if existing.as_ref().is_some_and(fs::Metadata::is_dir) || path.as_os_str().as_bytes().ends_with(b"/")
        {
            return Err(io::Error::other("it is a folder"));
        }
        let is_plain = path.extension().is_some_and(|extension| extension == "json");
        let compression = if is_plain { Compression::None } else { Compression::Gzip };
        let path = std::path::absolute(path)?;
        let linked = |link: &PathBuf| Some(link.with_file_name("").join(fs::read_link(link).ok()?));
        let chain = Vec::from_iter(std::iter::successors(Some(path.clone()), linked).take(MAX_LINKS + 1));
        if chain.iter().any(|path| is_planted(path)) {
            return Err(io::Error::other("another user has put a file of that name into a shared folder"));
        }
        if existing.as_ref().is_some_and(|status| !status.is_file()) {
            return Ok(OutputFile { path, is_stream: true, compression });
        }
        if existing.is_some() {
            File::options().write(true).open(&path)?;
        }
        let path = chain.into_iter().next_back().unwrap_or(path);
        let output = OutputFile { path, is_stream: false, compression };
        // One byte is written, because a full disk still accepts an empty file.
        output.temporary()?.as_file().write_all(b"\0")?;
        Ok(output)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_stream(&self) -> bool {
        self.is_stream
    }

    /// Saves the profile, compressed unless the file's name ends in `.json`.
    pub fn save(&self, profile: &Profile) -> io::Result<()> {
        self.write(|out| self.compression.write(profile, out))
    }

    /// Like [`Self::save`], but it may start a thread. Do not use it in a profiled process, which would notice.
    pub fn save_in_parallel(&self, profile: &Profile) -> io::Result<()> {
        match self.compression {
            Compression::None => self.save(profile),
            Compression::Gzip => self.write(|out| firefox::write_gzip_in_parallel(profile, out)),
        }
    }

    pub fn write(&self, content: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> io::Result<()> {
        let fill = |file: &File| {
            let mut out = BufWriter::new(file);
            content(&mut out).and_then(|()| out.flush())
        };
        if self.is_stream {
            return fill(&File::options().write(true).open(&self.path)?);
        }
        let temporary = self.temporary()?;
        fill(temporary.as_file())?;
        temporary.persist(&self.path)?;
        Ok(())
    }

    /// Creates the temporary file. Only its owner can read it, since a profile holds command lines and source.
    fn temporary(&self) -> io::Result<NamedTempFile> {
        let created = tempfile::Builder::new()
            .prefix(".skink-")
            .permissions(Permissions::from_mode(0o600))
            .tempfile_in(self.path.with_file_name(""));
        // The error leaves out the temporary file's name, which would only confuse the user.
        created.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::other("its folder does not exist"),
            kind => kind.into(),
        })
    }
}

/// Whether another user has put this file into a world-writable folder. Their link or FIFO in `/tmp` could send the
/// profile to them, or over another file.
fn is_planted(path: &Path) -> bool {
    let (Ok(own), Ok(folder)) = (fs::symlink_metadata(path), fs::metadata(path.with_file_name(""))) else {
        return false;
    };
    folder.mode() & 0o002 != 0 && !Owners { other: Some(folder.uid()) }.include(own.uid())
}
