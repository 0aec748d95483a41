//! Puts the time to load each ES module under the modules that imported it.
//!
//! `require` is a call, so a stack shows who required what. An ES module is compiled and run by the loader, with nothing of its
//! importer's on the stack. So this reads the modules' import declarations, and adds a frame for each importer.

use std::collections::VecDeque;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use skink_files::open_regular;
use skink_profile::text::split_shell_words;
use skink_profile::{Category, Frame, Function, Id, Profile, Stack, Thread};

use crate::disk::is_unmodified;
use crate::{packages, tokens};

/// With less time than this in modules, the files are not worth reading.
const NOTABLE_US: u64 = 20_000;
const MAX_FILES: usize = 20_000;
/// Imports stand at the start of a file.
const START_BYTES: u64 = 16 << 10;

/// `folder` is what the processes' arguments are relative to. A file that was modified after `started` is not read.
pub fn nest(profile: &mut Profile, folder: Option<&Path>, started: SystemTime) {
    // The outermost module of each stack.
    let mut outermost: Vec<Option<Id<Function>>> = Vec::with_capacity(profile.stacks.len());
    for (id, stack) in profile.stacks.iter() {
        let (own, function) = (profile.leaf(id).function, &profile.functions[profile.leaf(id).function]);
        let is_module = (function.marks_loading() || function.is_top_level())
            && function.file.as_ref().is_some_and(|file| file.starts_with('/'));
        outermost
            .push(stack.parent.and_then(|parent| outermost[parent.index()]).or(is_module.then_some(own)));
    }
    let file_of = |function: Id<Function>| profile.functions[function].file.clone().unwrap_or_default();
    let mut weights = IndexMap::<_, u64>::new();
    for (function, weight) in
        profile.samples().filter_map(|sample| Some((outermost[sample.stack.index()]?, sample.weight)))
    {
        *weights.entry(function).or_default() += weight;
    }
    if weights.values().sum::<u64>() < NOTABLE_US {
        return;
    }
    // A process's main module may have had no sample.
    let arguments = profile
        .threads
        .iter()
        .filter(|thread| thread.tid == thread.pid)
        .flat_map(|thread| split_shell_words(&thread.process).into_iter().skip(1));
    let scripts =
        arguments.filter(|word| word.ends_with("js") || word.ends_with("ts") || word.contains("bin/"));
    let mains = scripts.filter_map(|word| folder?.join(word).canonicalize().ok());
    let importers = importers(mains.chain(weights.keys().map(|&function| file_of(function).into())), started);
    let chains = FxHashMap::from_iter(weights.keys().map(|&function| {
        let file = PathBuf::from(file_of(function));
        let chain = std::iter::successors(importers.get_index_of(&file), |&index| importers[index]);
        let mut chain = Vec::from_iter(chain.filter_map(|index| importers.get_index(index)?.0.to_str()));
        chain.reverse();
        (function, chain)
    }));

    let (old, mut moved) = (std::mem::take(&mut profile.stacks), Vec::<Id<Stack>>::new());
    for stack in old.values() {
        let (mut parent, function) =
            (stack.parent.map(|parent| moved[parent.index()]), profile.frames[stack.frame].function);
        if let Some(chain) = chains
            .get(&function)
            .filter(|_| stack.parent.is_none_or(|parent| outermost[parent.index()].is_none()))
        {
            let has_own_note = profile.functions[function].marks_loading();
            for file in &chain[..chain.len().saturating_sub(has_own_note.into())] {
                let frame = Frame::new(profile.functions.add(Function::loading(file)), Category::JavaScript);
                parent = Some(profile.push_frame(parent, frame));
            }
        }
        moved.push(profile.stacks.add(Stack { parent, ..*stack }));
    }
    for sample in profile.threads.iter_mut().flat_map(Thread::all_samples_mut) {
        sample.stack = moved[sample.stack.index()];
    }
}

/// Returns each file that the roots lead to, with the index of the one that imports it first as they are run.
fn importers(roots: impl Iterator<Item = PathBuf>, started: SystemTime) -> IndexMap<PathBuf, Option<usize>> {
    let mut found = IndexMap::<PathBuf, Option<usize>>::new();
    // An `import()` may never have run, so it counts only for a file that no declaration imports.
    let (mut pending, mut lazy) = (Vec::from_iter(roots.map(|root| (root, None))), VecDeque::new());
    pending.reverse();
    while let Some((file, importer)) =
        pending.pop().or_else(|| lazy.pop_front()).filter(|_| found.len() < MAX_FILES)
    {
        if let Some(index) = found.get_index_of(&file) {
            let is_cycle = std::iter::successors(importer, |&above| found[above]).any(|above| above == index);
            found[index] = found[index].or(importer.filter(|_| !is_cycle));
            continue;
        }
        let mut start = Vec::new();
        if is_unmodified(&file, started) {
            _ = open_regular(&file).and_then(|opened| opened.take(START_BYTES).read_to_end(&mut start));
        }
        let start = String::from_utf8_lossy(&start);
        let resolve = |specifier| Some((packages::resolve(&file, specifier)?, Some(found.len())));
        let [declared, called] = specifiers(&start);
        pending.extend(declared.into_iter().rev().filter_map(resolve));
        lazy.extend(called.into_iter().filter_map(resolve));
        found.insert(file, importer);
    }
    found
}

/// Returns what a module's declarations import or export from, apart from types, and what it passes to `import()`.
fn specifiers(text: &str) -> [Vec<&str>; 2] {
    let (mut declared, mut called, mut recent, mut is_type) = (Vec::new(), Vec::new(), [""; 3], false);
    if !text.contains("import") && !text.contains("export ") {
        return Default::default();
    }
    for token in tokens::after(text, 0).map(|token| token.text) {
        let string = token.strip_prefix(['"', '\'']).and_then(|rest| rest.strip_suffix(['"', '\'']));
        match recent {
            [_, ".", "import"] | [".", "import", "("] => {}
            [_, "import", "("] => called.extend(string),
            [.., "import"] if string.is_some() => declared.extend(string),
            [.., "from"] => declared.extend(string.filter(|_| !is_type)),
            [.., "import" | "export"] => is_type = token == "type",
            _ => {}
        }
        recent = [recent[1], recent[2], token];
    }
    [declared, called]
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_what_is_imported_at_run_time_counts() {
        let text = "// import 'no'\nimport a, { b } from './a.js'; import type { T } from 'types'\nimport \"b\"\n\
                    export * from 'c'; Array.from('no'); x.import('no'); const s = \"from 'no'\"; await import('d')";
        assert_eq!(specifiers(text), [vec!["./a.js", "b", "c"], vec!["d"]]);
    }

    #[test]
    fn a_module_belongs_to_the_first_that_imports_it() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        let exports = r#"{"exports": {".": {"require": "./no.js", "import": "./main.js"}, "./parts/*": ["./lib/*.js"]}}"#;
        for (name, text) in [
            ("package.json", r##"{"imports": {"#late": "./late.js"}}"##),
            (
                "app.js",
                "import '@s/p'; import '@s/p/parts/x'; import 'old'; import '#late'; import 'node:fs'; import './app.js'",
            ),
            ("late.js", "import 'old'"),
            ("node_modules/@s/p/package.json", exports),
            ("node_modules/@s/p/main.js", "import 'old'; () => import('./lib/x.js')"),
            ("node_modules/@s/p/lib/x.js", ""),
            ("node_modules/old/package.json", r#"{"main": "./old"}"#),
            ("node_modules/old/old.js", ""),
        ] {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), text).unwrap();
        }
        let found = importers([root.join("app.js")].into_iter(), SystemTime::now());
        let found =
            found.iter().map(|(path, importer)| (path.file_name().unwrap().to_str().unwrap(), *importer));
        assert_eq!(
            Vec::from_iter(found),
            [
                ("app.js", None),
                ("main.js", Some(0)),
                ("old.js", Some(1)),
                ("x.js", Some(0)),
                ("late.js", Some(0))
            ]
        );
    }
}
