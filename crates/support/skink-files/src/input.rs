//! Opens the files that a target names. Any of them may lie where another user can write.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use crate::in_target_root;

const MAX_TEXT_BYTES: u64 = 256 << 20;

/// Opens a file only if it is a regular one. Opening a FIFO could block for ever, and opening a device may have side
/// effects.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let check = |status: fs::Metadata| {
        status.is_file().then_some(()).ok_or_else(|| io::Error::other("it is not a regular file"))
    };
    check(fs::metadata(path)?)?;
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    check(file.metadata()?).map(|()| file)
}

/// The users whose files are trusted: root, the current user, and optionally one more.
#[derive(Clone, Copy, Default)]
pub struct Owners {
    pub other: Option<u32>,
}

impl Owners {
    /// Returns the owners for files that accompany a script that ran, such as its source map. The script's owner is
    /// trusted: they already control the code that ran.
    pub fn beside(path: &Path) -> Self {
        Owners { other: fs::metadata(in_target_root(path)).ok().map(|status| status.uid()) }
    }

    pub fn include(self, user: u32) -> bool {
        [Some(0), Some(skink_os::user_id()), self.other].contains(&Some(user))
    }

    pub fn open(self, path: &Path) -> io::Result<File> {
        let file = open_regular(path)?;
        if self.include(file.metadata()?.uid()) {
            Ok(file)
        } else {
            Err(io::Error::other("it belongs to another user"))
        }
    }

    pub fn read_text(self, path: &Path) -> io::Result<String> {
        text_of(self.open(&in_target_root(path))?)
    }
}

pub fn read_script(path: &Path) -> Option<String> {
    open_regular(&in_target_root(path)).and_then(text_of).ok()
}

fn text_of(file: File) -> io::Result<String> {
    let length = file.metadata()?.len();
    if length > MAX_TEXT_BYTES {
        return Err(io::Error::other("it is larger than 256 MiB"));
    }
    let mut bytes = Vec::with_capacity(length as usize);
    file.take(MAX_TEXT_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}
