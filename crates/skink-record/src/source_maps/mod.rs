//! Moves a profile from generated scripts to the sources that their maps name. Only files are read, never the network.

mod locate;
mod mapping;
mod names;
mod rewrite;
mod script_text;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use skink_profile::text::counted;
use skink_profile::{FunctionKind, Profile};

pub use self::locate::reference;
use self::mapping::Mapping;
#[allow(unused_imports)]
pub use self::script_text::{ScriptText, Scripts};
use crate::files::read_script;

/// The text of original sources that maps hold, by file.
pub type Originals = BTreeMap<String, String>;

/// A script that is not what ran has a map that is not either.
pub fn apply(profile: &mut Profile, texts: &Scripts, is_what_ran: &dyn Fn(&str) -> bool) -> Originals {
    let scripts =
        profile.functions.values().filter(|it| it.kind == FunctionKind::Guest && it.column.is_some());
    let scripts = BTreeSet::from_iter(scripts.filter_map(|function| function.file.clone()));
    let (mut mappings, mut failures) = (BTreeMap::new(), Vec::new());
    for file in scripts.into_iter().filter(|file| Path::new(file).is_absolute()) {
        let ran = texts.get(&file);
        let on_disk = if ran.is_none() { read_script(Path::new(&file)) } else { None };
        let Some(script) = ran.map(|ran| &ran.text).or(on_disk.as_ref()) else { continue };
        let Some(reference) = ran.map_or_else(|| reference(script), |ran| ran.map_url.as_deref()) else {
            continue;
        };
        let mapping = match ran.is_some() || is_what_ran(&file) {
            true => locate::read(Path::new(&file), reference).and_then(|map| Mapping::new(script, &map)),
            false => Err("is not for what ran, since the file was changed or a loader rewrote it".to_owned()),
        };
        match mapping {
            Ok(mapping) => drop(mappings.insert(file, mapping)),
            Err(cause) => failures.push((file, cause)),
        }
    }
    profile.run.warnings.extend(warning(failures));
    if !mappings.is_empty() || profile.frames.values().any(|frame| frame.column.is_some()) {
        rewrite::rewrite(profile, &mappings);
    }
    mappings.into_values().flat_map(Mapping::into_originals).collect()
}

/// One for all, since many packages are published without their maps. It names one of the user's own if it can.
fn warning(failures: Vec<(String, String)>) -> Option<String> {
    let (file, cause) = failures.iter().min_by_key(|(file, _)| file.contains("/node_modules/"))?;
    let others = match failures.len() - 1 {
        0 => String::new(),
        more => format!(" So are those of {}.", counted(more, "other script")),
    };
    Some(format!("The source map of {file} {cause}. Its positions are the generated ones.{others}"))
}
