//! The agent library, which the binary carries.

use std::path::PathBuf;

use crate::{Error, install};

pub struct Agent<'a> {
    pub library: &'a [u8],
    pub content_hash: &'a str,
}

impl Agent<'_> {
    pub(crate) fn install(&self) -> Result<PathBuf, Error> {
        install(&format!("{}{}.so", skink_preload::AGENT_FILE_PREFIX, self.content_hash), self.library)
    }
}
