//! Resolves the file names that a program gives for its functions.

use std::path::Path;

use rustc_hash::FxHashMap;
use skink_abi::message;
use skink_profile::{Function, FunctionKind};

/// The cache is bounded because a program may make up a name for each `eval`.
const MAX_REMEMBERED: usize = 4096;

/// Caches the path that each name resolved to.
#[derive(Default)]
pub struct Files(FxHashMap<String, String>);

impl Files {
    /// A relative file name is resolved against `folder`, if such a file exists.
    pub fn function(&mut self, described: message::Function, folder: Option<&Path>) -> Function {
        let name = described.file;
        let file = self.0.get(name).cloned().unwrap_or_else(|| {
            let path = folder
                .and_then(|folder| std::path::absolute(folder.join(name)).ok())
                .filter(|path| path.is_file());
            let file = path.map_or(name.to_owned(), |path| path.to_string_lossy().into_owned());
            if self.0.len() == MAX_REMEMBERED {
                self.0.clear();
            }
            self.0.insert(name.to_owned(), file.clone());
            file
        });
        Function {
            file: Some(file).filter(|file| !file.is_empty()),
            line: Some(described.line).filter(|&line| line > 0),
            column: Some(described.column).filter(|&column| column > 0),
            ..Function::named(described.name, FunctionKind::Guest)
        }
    }
}
