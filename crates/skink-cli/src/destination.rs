//! A file that a command is to write. It is checked before the work begins, and replaced atomically.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use skink_files::OutputFile;

pub struct Destination {
    path: PathBuf,
    file: OutputFile,
}

impl Destination {
    /// Fails if the path cannot be written or is one of the command's `inputs`. Returns `None` if there is no path.
    pub fn check(path: Option<&PathBuf>, inputs: &[&Path]) -> Result<Option<Self>> {
        let Some(path) = path else { return Ok(None) };
        let is_input = |output: PathBuf| {
            inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == output))
        };
        ensure!(
            !path.canonicalize().is_ok_and(is_input),
            "the output would replace the input, {}. Choose another path",
            path.display()
        );
        let file = OutputFile::check(path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Some(Destination { path: path.clone(), file }))
    }

    pub fn write(&self, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        self.file.write(|out| content(out)).with_context(|| format!("cannot write {}", self.path.display()))
    }
}
