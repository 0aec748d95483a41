//! Maps a profile from the scripts that ran to the sources that their authors wrote.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;

use rustc_hash::{FxHashMap, FxHashSet};
use skink_profile::{FunctionKind, Profile};

use crate::disk::is_unmodified;
use crate::placement::Placement;
use crate::script::{self, Script};
use crate::versions::Versions;
use crate::{MapCache, Scripts, rewrite, warnings};

/// Returns the texts that the profile's lines now refer to. A file that is not among them has not been looked at.
///
/// A script without a text is read from its file. That must be older than the recording, except in a trace, whose command
/// may have built it.
pub fn apply<'a>(
    profile: &mut Profile,
    texts: &'a Scripts,
    cache: &mut MapCache,
    recording_started: SystemTime,
) -> Versions<'a> {
    let (is_trace, bundle_folders) = (profile.trace.is_some(), script::bundle_folders(texts));
    let script = |(file, has_columns): (&str, bool)| {
        let script = match texts.get(file) {
            Some(ran) => {
                let script = Script::new(file, ran, &bundle_folders, cache.get(ran));
                if let Some(mapping) = &script.mapping {
                    cache.insert(ran, mapping.decoded.clone());
                }
                script
            }
            None if has_columns => {
                let is_what_ran = is_trace || is_unmodified(Path::new(file), recording_started);
                Script::from_disk(file, is_what_ran, recording_started)?
            }
            None => return None,
        };
        Some((file.to_owned(), script))
    };
    let scripts = BTreeMap::from_iter(files(profile).into_iter().filter_map(script));
    let warnings = warnings::about(profile, &scripts);
    profile.run.warnings.extend(warnings);
    let mut placement = Placement::new(&scripts, !is_trace);
    rewrite::rewrite(profile, &mut placement);
    placement.versions
}

/// Prepares a recording whose maps will be applied later, from files. Functions stay as they are. Positions inside them are
/// dropped where the text that ran is not the file's, as it is not when probes were added to it.
pub fn defer<'a>(profile: &mut Profile, texts: &'a Scripts) -> Versions<'a> {
    let (mut versions, mut transformed) = (Versions::default(), FxHashSet::default());
    for (key, ran) in files(profile).into_keys().filter_map(|file| texts.get_key_value(file)) {
        if let Some(version) = Script::without_map(key, ran).own_version(key) {
            versions.add(key, version);
        } else {
            transformed.insert(&**key);
        }
    }
    if !transformed.is_empty() {
        rewrite::drop_positions(profile, &transformed);
    }
    versions
}

/// The files of the profile's guest functions, each with whether any of those has a column.
fn files(profile: &Profile) -> FxHashMap<&str, bool> {
    let mut files = FxHashMap::default();
    for function in profile.functions.values().filter(|function| function.kind == FunctionKind::Guest) {
        if let Some(file) = &function.file {
            *files.entry(&**file).or_default() |= function.column.is_some();
        }
    }
    files
}
