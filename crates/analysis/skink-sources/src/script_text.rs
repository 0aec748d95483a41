//! What an engine reports about the scripts that were sampled.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::SystemTime;

use rustc_hash::FxBuildHasher;

use crate::locate::{has_scheme, is_missing, normalized, webpack_path};
use crate::text::line_starts;

/// A script as the engine ran it.
pub struct ScriptText {
    /// The script's `sourceURL` if it has one, or else its name, with a `file:` URL already converted to a path. It
    /// may be empty, a relative path, a path with a query, or something like `node:fs`, `webpack://app/./a.js` or
    /// `evalmachine.<anonymous>`.
    pub name: String,
    /// The engine's own name for the script, if a `sourceURL` has replaced that. Otherwise it equals `name`.
    pub origin: String,
    pub text: String,
    /// The byte offset of each line, computed on first use.
    pub line_starts: OnceCell<Rc<[u32]>>,
    /// The engine's `sourceMappingURL`, whole.
    pub map_url: Option<String>,
    /// What the engine adds to every line of the text. Lines and columns count from 1, and columns count UTF-16 units.
    pub line_offset: i32,
    /// What the engine adds to columns on the text's first line. The sum is clamped to at least 1.
    pub column_offset: i32,
    pub process_started: SystemTime,
    /// The working directory of its process.
    pub folder: Option<PathBuf>,
}

/// Script texts, keyed by the `file` that their functions have in the profile. That is the plain name for the first
/// text seen under a name, `name#1a2b3c4d` for any other text under it, and `[eval 1a2b3c4d]` for a script without a
/// name.
pub type Scripts = BTreeMap<String, Rc<ScriptText>>;

/// A tool that runs a module without a source map, but leaves the author's code in its order.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tool {
    /// In development mode, webpack passes each module to `eval`.
    Webpack,
    /// Vitest runs modules with Vite's module runner, and keeps their maps to itself.
    Vite,
}

impl ScriptText {
    /// Returns a hash of what makes two texts the same script. A relative name, or one of webpack's, means a different
    /// file in each project.
    pub fn content_hash(&self) -> u64 {
        let is_same_everywhere =
            self.name.is_empty() || self.name.starts_with('/') || self.name.starts_with("node:");
        let project = (!is_same_everywhere).then_some((&self.origin, &self.folder));
        FxBuildHasher.hash_one((&self.name, project, self.line_offset, self.column_offset, &self.text))
    }

    /// Returns `None` if the script's name is not that of a file.
    pub(crate) fn file(&self) -> Option<PathBuf> {
        let name = Some(&*self.name).filter(|name| !name.is_empty() && !has_scheme(name))?;
        let folder = if name.starts_with('/') { None } else { Some(self.folder.as_ref()?) };
        let path = |name: &str| folder.map_or_else(|| name.into(), |folder| normalized(&folder.join(name)));
        [name]
            .into_iter()
            .chain(name.split_once('?').map(|(name, _)| name))
            .map(path)
            .find(|path| skink_files::in_target_root(path).is_file())
    }

    /// Whether mapping the script's lines needs columns, because it has a source map or will be aligned with its
    /// file.
    pub fn needs_columns(&self) -> bool {
        self.map_url.is_some() || self.tool().is_some()
    }

    /// Whether the script is a file that names a source map which does not exist. Many packages are published like
    /// that.
    pub fn lacks_its_map(&self) -> bool {
        let map_of_file = self.map_url.as_ref().filter(|_| self.tool().is_none()).zip(self.file());
        map_of_file.is_some_and(|(url, file)| is_missing(url, file.parent()))
    }

    pub fn line_starts(&self) -> &Rc<[u32]> {
        self.line_starts.get_or_init(|| line_starts(&self.text))
    }

    pub(super) fn tool(&self) -> Option<Tool> {
        if webpack_path(&self.name).is_some() {
            return Some(Tool::Webpack);
        }
        self.text.starts_with("'use strict';async (__vite_ssr_").then_some(Tool::Vite)
    }
}
