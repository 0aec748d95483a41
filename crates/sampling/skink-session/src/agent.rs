//! The agent library, which the binary carries.

use std::path::PathBuf;

use crate::{Error, install};

pub struct Agent {
    pub library: &'static [u8],
    pub content_hash: &'static str,
}

impl Agent {
    pub(crate) fn install(&self) -> Result<PathBuf, Error> {
        install(&self.file_name(), self.library)
    }

    pub(crate) fn file_name(&self) -> String {
        format!("{}{}.so", skink_preload::AGENT_FILE_PREFIX, self.content_hash)
    }
}
