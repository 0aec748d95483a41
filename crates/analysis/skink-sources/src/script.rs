//! Decides what a script's positions refer to: its file, only the text that ran, or nothing useful without a source
//! map.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use indexmap::IndexSet;
use skink_files::{Owners, read_script};

use crate::body::Body;
use crate::disk::{self, Comparison};
use crate::locate::{self, reference, webpack_files};
use crate::mapping::{DecodedMap, Mapping, SourceSearch};
use crate::script_text::{ScriptText, Scripts, Tool};
use crate::text::Text;

const CHANGED: &str = "is not for what ran, since the file was changed or a loader rewrote it";

pub struct Script<'a> {
    pub body: Body<'a>,
    /// The file of the functions that no mapping covers.
    pub file: String,
    /// The text that the line numbers of those functions refer to.
    pub lines: Lines<'a>,
    pub mapping: Option<Mapping<'a>>,
    /// Why the script's map is not used. It continues the sentence "The source map of FILE".
    pub map_error: Option<String>,
}

pub enum Lines<'a> {
    /// The lines are the file's, which has this text.
    OfFile(Rc<Text<'a>>),
    /// The lines are those of the text that ran. Either no file has that name, or it has been edited since.
    OfBody,
    /// The lines are those of a text that is no longer known.
    OfLostText,
    /// The lines are not shown, because they would be mistaken for the file's.
    Hidden,
}

impl<'a> Script<'a> {
    /// For a script whose engine gave no text. Returns `None` unless its file names a map.
    pub fn from_disk(file: &str, is_what_ran: bool, recording_started: SystemTime) -> Option<Self> {
        let path = Some(Path::new(file)).filter(|path| path.is_absolute())?;
        let body = Body::of_file(read_script(path)?);
        let (text, owners) = (body.text.clone(), Owners::beside(path));
        let url = reference(text.as_str())?;
        let lines = if is_what_ran { Lines::OfFile(text.clone()) } else { Lines::OfLostText };
        let mut script = Script { body, file: file.to_owned(), lines, mapping: None, map_error: None };
        let search = SourceSearch {
            folders: vec![path.with_file_name("")],
            owners,
            unmodified_since: recording_started,
        };
        script.use_map(url, search, |_| is_what_ran);
        Some(script)
    }

    /// Only compares the text with its file. `key` is the file that its functions have in the profile.
    pub fn without_map(key: &str, ran: &'a ScriptText) -> Self {
        Self::compared(key, ran).0
    }

    /// `bundle_folders` is the result of [`bundle_folders`]. `cached` is the script's map from an earlier profile. It
    /// matched the text that ran, so it stays valid even if the files have been rebuilt since.
    pub fn new(
        key: &str,
        ran: &'a ScriptText,
        bundle_folders: &[PathBuf],
        cached: Option<Rc<DecodedMap>>,
    ) -> Self {
        let (mut script, differing_file) = Self::compared(key, ran);
        if !ran.needs_columns() {
            return script;
        }
        let search = source_search(ran, matches!(script.lines, Lines::OfFile(_)), bundle_folders);
        let (folders, owners) = (search.folders.clone(), search.owners);
        if let Some(decoded) = cached {
            let mapping = Mapping { generated: script.body.text.clone(), decoded };
            if mapping.is_alignment() {
                script.use_alignment(mapping);
                return script;
            }
            script.mapping = Some(mapping);
        } else if let Some(url) = &ran.map_url {
            // A loader that leaves the file's comment in place has not updated the map.
            let is_files_map =
                differing_file.as_ref().is_some_and(|(_, text)| reference(text.as_str()) == Some(url));
            let is_on_disk = matches!(script.lines, Lines::OfFile(_));
            let was_rebuilt = |map: &Path| {
                !is_on_disk
                    && ran.file().is_some()
                    && !disk::is_unmodified(map, disk::loading_began(ran))
                    && differing_file.is_none()
            };
            script.use_map(url, search, |map| !is_files_map && !map.is_some_and(was_rebuilt));
        }
        match (&script.mapping, ran.tool()) {
            (Some(mapping), _) => {
                // A loader gives its output the name of its input.
                let is_own_source = mapping.only_source().is_some_and(|source| source.file == ran.name);
                if is_own_source && matches!(script.lines, Lines::OfBody) {
                    script.lines = Lines::Hidden;
                }
            }
            (None, Some(Tool::Vite)) => {
                if matches!(script.lines, Lines::OfBody) {
                    script.lines = Lines::Hidden;
                }
                script.align_with(differing_file);
            }
            (None, Some(Tool::Webpack)) => {
                let read = |path: PathBuf| {
                    let contents = owners
                        .read_text(&path)
                        .ok()
                        .filter(|_| disk::is_unmodified(&path, disk::loading_began(ran)))?;
                    Some((path, Text::of_file(contents)))
                };
                script.align_with(webpack_files(&ran.name, &folders).filter_map(read));
            }
            (None, None) => {}
        }
        script
    }

    /// Also returns the file, if a loader has transformed it.
    fn compared(key: &str, ran: &'a ScriptText) -> (Self, Option<(PathBuf, Text<'static>)>) {
        let body = Body::of(ran);
        let (mut file, mut lines, mut differing_file) = (key.to_owned(), Lines::OfBody, None);
        if let Some(path) = ran.file() {
            match disk::compare(ran, &body, &path) {
                Some(Comparison::Same) => (file, lines) = (name_of(&path), Lines::OfFile(body.text.clone())),
                Some(Comparison::Stripped(text)) => {
                    (file, lines) = (name_of(&path), Lines::OfFile(Rc::new(text)))
                }
                // A name such as `index.js` may fit a file by chance. Loaders use absolute ones.
                Some(Comparison::Transformed(_)) if !ran.name.starts_with('/') => {}
                Some(Comparison::Transformed(text)) => {
                    (lines, differing_file) = (Lines::Hidden, Some((path, text)))
                }
                Some(Comparison::Edited) | None => {}
            }
        }
        (Script { body, file, lines, mapping: None, map_error: None }, differing_file)
    }

    /// `is_for_text` gets the map's path, unless the URL holds the map itself.
    fn use_map(&mut self, url: &str, mut search: SourceSearch, is_for_text: impl Fn(Option<&Path>) -> bool) {
        let folder = search.folders.first().map(PathBuf::as_path);
        let mapping = locate::read(url, folder, search.owners).and_then(|map| {
            if !is_for_text(map.path.as_deref()) {
                return Err(CHANGED.to_owned());
            }
            search.folders.splice(..0, map.path.map(|path| path.with_file_name("")));
            Mapping::decode(self.body.text.clone(), &map.json, search)
        });
        match mapping {
            Ok(mapping) => self.mapping = Some(mapping),
            Err(error) => self.map_error = Some(error),
        }
    }

    /// Uses the first of the files that the text resembles.
    fn align_with(&mut self, files: impl IntoIterator<Item = (PathBuf, Text<'static>)>) {
        let align =
            |(path, text): (PathBuf, _)| Mapping::by_alignment(self.body.text.clone(), name_of(&path), text);
        if let Some(mapping) = files.into_iter().find_map(align) {
            self.use_alignment(mapping);
        }
    }

    fn use_alignment(&mut self, mapping: Mapping<'a>) {
        if let Some(source) = mapping.only_source() {
            self.file = source.file.to_owned();
        }
        (self.mapping, self.lines, self.map_error) = (Some(mapping), Lines::Hidden, None);
    }

    pub fn has_lines(&self) -> bool {
        !matches!(self.lines, Lines::Hidden)
    }
}

fn name_of(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// The folders of the sampled bundles whose modules webpack passes to `eval`. The engine does not say which script called
/// `eval`, but such a bundle says so in its first comment.
pub fn bundle_folders(scripts: &Scripts) -> Vec<PathBuf> {
    let bundles =
        scripts.values().filter(|it| it.name.starts_with('/') && it.text.starts_with("/*\n * ATTENTION: "));
    IndexSet::<_>::from_iter(bundles.map(|bundle| Path::new(&bundle.name).with_file_name("")))
        .into_iter()
        .collect()
}

fn source_search(ran: &ScriptText, is_on_disk: bool, bundle_folders: &[PathBuf]) -> SourceSearch {
    let own = ran
        .file()
        .or_else(|| [&ran.name, &ran.origin].into_iter().map(PathBuf::from).find(|path| path.is_absolute()));
    let is_webpacks = ran.tool() == Some(Tool::Webpack);
    // Of several projects' bundles, those below the process's own folder are the likeliest.
    let mut bundles = Vec::from_iter(bundle_folders.iter().filter(|_| is_webpacks).cloned());
    bundles.sort_by_key(|bundle| !ran.folder.as_ref().is_some_and(|folder| bundle.starts_with(folder)));
    // The owner of a file is trusted only if that file's code ran. A script can give itself any name.
    let loaded =
        own.as_deref().filter(|_| is_on_disk).or(Some(Path::new(&ran.origin)).filter(|it| it.is_absolute()));
    let owners = loaded.or(bundles.first().map(PathBuf::as_path)).map(Owners::beside).unwrap_or_default();
    SourceSearch {
        folders: own
            .iter()
            .map(|file| file.with_file_name(""))
            .chain(bundles)
            .chain(ran.folder.clone())
            .collect(),
        owners,
        unmodified_since: disk::loading_began(ran),
    }
}
