//! The library's one error type.

use std::io;
use std::path::PathBuf;

/// Why a call did nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// [`start`](crate::start) was called again without [`stop`](crate::stop).
    #[error("the profiler has been started already")]
    AlreadyStarted,
    /// There is no recording to act on.
    #[error("the profiler has not been started")]
    NotStarted,
    /// An option or a description of code is invalid. The text says how.
    #[error("{0}")]
    Invalid(String),
    /// The range overlaps code that is still registered, which starts at this address.
    #[error("the range overlaps the code that is registered at {0:#x}")]
    Overlap(usize),
    /// A file could not be written.
    #[error("cannot write {}: {}", .0.display(), .1)]
    Write(PathBuf, io::Error),
    /// This process cannot be sampled. The text says why.
    #[error("cannot sample this process: {0}")]
    Unavailable(String),
}

pub fn ensure(holds: bool, complaint: impl FnOnce() -> String) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Invalid(complaint())) }
}
