//! Maps the function records of a trace to the profile's functions. Each process has its own records.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;
use skink_profile::notes::UNKNOWN;
use skink_profile::{Category, Function, FunctionKind, Id, Library, Profile};
use skink_sources::Scripts;
use skink_trace_memory::records::{self, Language, Thread};
use skink_trace_memory::{Arena, Selection};

use crate::scripts::{ScriptReader, engine_position};
use crate::thread;
use crate::time::Timescale;

pub const OUTSIDE_TREE: &str = "[outside the call tree]";
const NATIVE_EXTENSIONS: [&str; 8] = ["rs", "c", "h", "cc", "cpp", "cxx", "hpp", "zig"];

#[derive(Default)]
pub struct Functions {
    /// Keyed by the record's offset in the arena. `None` marks native code that the selection excludes, which can be
    /// decided only here, where its names are known.
    ids: FxHashMap<u32, Option<Id<Function>>>,
    pub languages: FxHashMap<Id<Function>, Language>,
    /// The files, lines and columns at which an engine may report a rewritten function.
    pub aliases: FxHashMap<(String, u32, u32), Id<Function>>,
    /// The texts that were compiled from memory, keyed by their functions' file.
    pub scripts: Scripts,
    pub has_native: bool,
    pub has_script: bool,
    outside_tree: Option<Id<Function>>,
}

fn unpack(position: u64) -> (u32, u32) {
    ((position >> 32) as u32, position as u32)
}

impl Functions {
    pub fn read(
        arena: Arena,
        scale: Timescale,
        threads: &[&Thread],
        selection: &Selection,
        profile: &mut Profile,
        warnings: &mut IndexSet<String>,
    ) -> Self {
        let mut functions = Functions::default();
        let used: IndexSet<u32> =
            threads.iter().flat_map(|thread| thread::function_offsets(arena, thread)).collect();
        let mut addresses = IndexMap::<(Library, u64), Vec<u32>>::new();
        let defined = arena
            .list(&arena.header().functions)
            .into_iter()
            .map(|record| (arena.offset_of(record).0, record));
        let records = Vec::from_iter(defined.filter(|(offset, _)| used.contains(offset)));
        let loaded = records.iter().filter(|(_, record)| record.script.get().0 == 0);
        let loaded_files = loaded.map(|(_, record)| arena.text(record.file.get())).collect();
        let mut scripts = ScriptReader::new(arena, scale, profile.run.started_unix_ms, loaded_files);
        for (offset, record) in records {
            let is = |language: &Language| *language as u32 == record.language.get();
            match [Language::Declared, Language::JavaScript, Language::WebAssembly].into_iter().find(is) {
                Some(language) => functions.add_named(arena, offset, record, language, &mut scripts, profile),
                None => {
                    let build_id =
                        arena.bytes(record.name.get()).iter().map(|byte| format!("{byte:02x}")).collect();
                    let library = Library { path: arena.text(record.file.get()), build_id };
                    addresses.entry((library, record.position.get())).or_default().push(offset);
                }
            }
        }
        functions.scripts = scripts.scripts;

        let (found, symbol_warnings) = skink_symbols::functions_at(addresses.keys(), profile);
        warnings.extend(symbol_warnings);
        for (((library, _), offsets), function) in addresses.into_iter().zip(found) {
            let file = selection.of_file(function.file.as_deref().unwrap_or(&library.path));
            let id = selection
                .wants(file, &function.name)
                .then(|| functions.add(function, Language::Machine, profile));
            functions.ids.extend(offsets.into_iter().map(|offset| (offset, id)));
        }
        functions
    }

    fn add(&mut self, function: Function, language: Language, profile: &mut Profile) -> Id<Function> {
        let id = profile.functions.add(function);
        self.languages.insert(id, language);
        match language {
            Language::Machine | Language::Declared => self.has_native = true,
            Language::JavaScript | Language::WebAssembly => self.has_script = true,
        }
        id
    }

    fn add_named(
        &mut self,
        arena: Arena,
        offset: u32,
        record: &records::Function,
        language: Language,
        scripts: &mut ScriptReader,
        profile: &mut Profile,
    ) {
        let (file, script) = (arena.text(record.file.get()), scripts.get(record.script.get()));
        let [(line, column), aliases @ ..] = [&record.position, &record.first_alias, &record.second_alias]
            .map(|position| unpack(position.get()))
            .map(|position| script.map_or(position, |(_, text)| engine_position(text, position)));
        let extension = Path::new(&file).extension().and_then(|extension| extension.to_str());
        let is_native =
            language == Language::Declared && NATIVE_EXTENSIONS.contains(&extension.unwrap_or_default());
        let function = Function {
            file: Some(script.map_or(&*file, |(file, _)| file).to_owned()).filter(|file| !file.is_empty()),
            line: Some(line).filter(|&line| line > 0),
            column: Some(column).filter(|&column| column > 0),
            ..Function::named(
                arena.text(record.name.get()),
                if is_native { FunctionKind::Native } else { FunctionKind::Guest },
            )
        };
        let id = self.add(function, language, profile);
        self.ids.insert(offset, Some(id));
        if language == Language::JavaScript {
            for (line, column) in aliases {
                self.aliases.insert((file.clone(), line, column), id);
            }
        }
    }

    /// Returns `None` if the function is excluded.
    pub fn get(&mut self, offset: u32, profile: &mut Profile) -> Option<Id<Function>> {
        let unknown = || Some(profile.functions.add(Function::named(UNKNOWN, FunctionKind::Note)));
        *self.ids.entry(offset).or_insert_with(unknown)
    }

    /// Returns the pseudo-function that stands for the callers of calls that did not fit in the tree.
    pub fn outside_tree(&mut self, profile: &mut Profile) -> Id<Function> {
        *self
            .outside_tree
            .get_or_insert_with(|| profile.functions.add(Function::named(OUTSIDE_TREE, FunctionKind::Note)))
    }

    pub fn has_overflow(&self) -> bool {
        self.outside_tree.is_some()
    }

    pub fn category(&self, id: Id<Function>, profile: &Profile) -> Category {
        match (self.languages.get(&id), profile.functions[id].kind) {
            (Some(Language::JavaScript), _) => Category::JavaScript,
            (Some(Language::WebAssembly), _) => Category::WebAssembly,
            (_, FunctionKind::Native) => Category::Native,
            (_, FunctionKind::Guest) => Category::Jit,
            (_, FunctionKind::Note) => Category::Other,
        }
    }
}
