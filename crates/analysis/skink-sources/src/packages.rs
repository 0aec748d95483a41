//! Reads `package.json` files: for the names of a project's own packages, and to find the file that an import names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;
use skink_files::read_script;
use skink_profile::{FunctionKind, Profile};

/// The conditions of an `exports` map that hold for an import in Node.js, the most specific first.
const CONDITIONS: [&str; 4] = ["node", "module-sync", "import", "default"];

fn manifest(folder: &Path) -> Option<Value> {
    serde_json::from_str(read_script(&folder.join("package.json"))?.trim_start_matches('\u{feff}')).ok()
}

/// Returns the name of each package that holds sampled code, by its folder. An installed package is known by its path.
pub fn names(profile: &Profile) -> BTreeMap<String, String> {
    let files = profile
        .functions
        .values()
        .filter(|function| function.kind != FunctionKind::Native)
        .filter_map(|function| function.file.as_deref());
    let (mut names, mut seen) = (BTreeMap::new(), BTreeSet::new());
    for file in files.filter(|file| file.starts_with('/') && !file.contains("/node_modules/")) {
        let mut folders = Path::new(file).ancestors().skip(1).take_while(|&folder| seen.insert(folder));
        names.extend(folders.find_map(|folder| {
            Some((folder.to_str()?.to_owned(), manifest(folder)?["name"].as_str()?.to_owned()))
        }));
    }
    names
}

/// Returns the real path of the file that `importer` means by `specifier`, or `None` if it finds none.
pub fn resolve(importer: &Path, specifier: &str) -> Option<PathBuf> {
    let mut folders = importer.ancestors().skip(1);
    let path = if specifier.starts_with(['.', '/']) {
        importer.parent()?.join(specifier)
    } else if specifier.starts_with('#') {
        let (folder, manifest) = folders.find_map(|folder| Some((folder, manifest(folder)?)))?;
        folder.join(look_up(&manifest["imports"], specifier)?)
    } else {
        let end = specifier.match_indices('/').nth(usize::from(specifier.starts_with('@')));
        let (name, rest) = specifier.split_at(end.map_or(specifier.len(), |(index, _)| index));
        let installed = |folder: &Path| {
            Some(folder.join("node_modules").join(name)).and_then(|folder| Some((manifest(&folder)?, folder)))
        };
        let (manifest, folder) = folders.find_map(installed).filter(|_| !specifier.contains(':'))?;
        match (&manifest["exports"], rest) {
            (Value::Null, "") => {
                let main = manifest["main"].as_str().unwrap_or("index");
                ["", ".js", "/index.js"]
                    .iter()
                    .map(|ending| folder.join(format!("{main}{ending}")))
                    .find(|path| path.is_file())?
            }
            (Value::Null, _) => folder.join(&rest[1..]),
            (exports, "") if exports.get(".").is_none() => folder.join(target(exports)?),
            (exports, _) => folder.join(look_up(exports, &format!(".{rest}"))?),
        }
    };
    path.canonicalize().ok()
}

/// A key may have a `*`, which stands for the same text in its target.
fn look_up(map: &Value, key: &str) -> Option<String> {
    let matches = map.as_object()?.iter().filter_map(|(pattern, value)| {
        let (start, end) = pattern.split_once('*')?;
        Some((start.len(), target(value)?.replace('*', key.strip_prefix(start)?.strip_suffix(end)?)))
    });
    target(&map[key]).map(str::to_owned).or_else(|| Some(matches.max()?.1))
}

fn target(value: &Value) -> Option<&str> {
    match value {
        Value::Object(conditions) => {
            CONDITIONS.iter().find_map(|&condition| target(conditions.get(condition)?))
        }
        Value::Array(choices) => choices.iter().find_map(target),
        _ => value.as_str(),
    }
}
