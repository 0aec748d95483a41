//! Determines the original file, name and line of each function, and of each source location in it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use skink_profile::decisions::SourceLocation;
use skink_profile::notes::{ANONYMOUS, OR_INLINED, TOP_LEVEL};
use skink_profile::{Function, FunctionKind, Table};

use crate::downlevel::written_function;
use crate::header::{function_name, inferred_name, is_named_by_helper};
use crate::mapping::{Mapping, Original};
use crate::names::{is_for_header, original_name};
use crate::script::{Lines, Script};
use crate::versions::{Version, Versions};

pub struct Placement<'a, 's> {
    /// Keyed by the file name that their functions have before mapping.
    scripts: &'s BTreeMap<String, Script<'a>>,
    pub versions: Versions<'a>,
    /// The profile's name for a script's own file, and for each source of its map.
    files: FxHashMap<(&'s str, Option<u32>), String>,
    /// Whether a body that a compiler moved into a helper's argument is merged with its function. A trace turns this
    /// off, because the body would count as a call of the function.
    joins_bodies: bool,
    /// The engine's names, by script, line and column. It is filled when it is first needed.
    names: Option<FxHashMap<(&'s str, u32, u32), String>>,
}

/// A function after mapping.
pub struct Placed {
    pub function: Function,
    /// Whether a mapping gave its file.
    pub is_mapped: bool,
    /// The engine's line and column for the function that the author wrote.
    pub start: (Option<u32>, Option<u32>),
}

impl<'a, 's> Placement<'a, 's> {
    pub fn new(scripts: &'s BTreeMap<String, Script<'a>>, joins_bodies: bool) -> Self {
        let (mut versions, mut files) = (Versions::default(), FxHashMap::default());
        for (key, script) in scripts {
            let file = script
                .own_version(key)
                .map_or_else(|| script.file.clone(), |own| versions.add(&script.file, own));
            files.insert((&**key, None), file);
        }
        Placement { scripts, versions, files, joins_bodies, names: None }
    }

    fn script_of(&self, function: &Function) -> Option<(&'s str, &'s Script<'a>)> {
        let file = function.file.as_ref().filter(|_| function.kind == FunctionKind::Guest)?;
        self.scripts.get_key_value(file).map(|(key, script)| (&**key, script))
    }

    /// Returns `None` if the function stays as it is, and so does every position in it. `all` are the profile's functions.
    pub fn function(&mut self, function: &Function, all: &Table<Function>) -> Option<Placed> {
        let (key, script) = self.script_of(function)?;
        let written = self.as_written(function, key, script, all);
        let is_plain = script.mapping.is_none() && script.has_lines() && !script.body.is_shifted();
        if written.is_none() && is_plain && self.files[&(key, None)] == key {
            return None;
        }
        let function = written.as_ref().unwrap_or(function);
        let start = (function.line, function.column);
        if let Some(mapped) =
            script.mapping.as_ref().and_then(|mapping| self.mapped(function, key, script, mapping))
        {
            return Some(Placed { function: mapped, is_mapped: true, start });
        }
        let (line, column) = script.own_position(function.line, function.column);
        let file = Some(self.files[&(key, None)].clone());
        Some(Placed {
            function: Function { file, line, column, ..function.clone() },
            is_mapped: false,
            start,
        })
    }

    /// Sees through a wrapper that a loader or a compiler put around the author's function. Returns `None` if there
    /// is none.
    fn as_written(
        &mut self,
        function: &Function,
        key: &'s str,
        script: &Script,
        all: &Table<Function>,
    ) -> Option<Function> {
        let (body, line, column) = (&script.body, function.line?, function.column?);
        if body.is_wrapper(line, column) {
            let line = Some(body.line_offset + 1);
            return Some(Function { name: TOP_LEVEL.to_owned(), line, column: Some(1), ..function.clone() });
        }
        // TypeScript calls the body of an async generator `name_1`.
        if function.name != ANONYMOUS && !function.name.ends_with("_1") {
            return None;
        }
        let (text, offset) = (body.text.as_str(), script.offset_of(function)?);
        if let Some(outer) = written_function(text, offset).filter(|_| self.joins_bodies) {
            let (line, column) = body.engine_position(outer);
            let name = self.engines_name((key, line, column), all).or_else(|| inferred_name(text, outer));
            let name = name.unwrap_or_else(|| ANONYMOUS.to_owned());
            return Some(Function { name, line: Some(line), column: Some(column), ..function.clone() });
        }
        if !is_named_by_helper(text, offset) {
            return None;
        }
        Some(Function { name: function_name(text, offset)?, ..function.clone() })
    }

    fn engines_name(&mut self, position: (&'s str, u32, u32), all: &Table<Function>) -> Option<String> {
        let entry = |function: &Function| {
            let (key, _) = self.scripts.get_key_value(function.file.as_ref()?)?;
            Some(((&**key, function.line?, function.column?), function.name.clone()))
        };
        let named = all.values().filter(|function| ![ANONYMOUS, TOP_LEVEL].contains(&&*function.name));
        self.names.get_or_insert_with(|| named.filter_map(entry).collect()).get(&position).cloned()
    }

    fn mapped(
        &mut self,
        function: &Function,
        key: &'s str,
        script: &Script,
        mapping: &Mapping,
    ) -> Option<Function> {
        if function.name == TOP_LEVEL {
            return Some(top_level(self.file_of(key, mapping, mapping.only_source()?)));
        }
        let (line, column) = script.body.position(function.line?, function.column)?;
        let (found, offset) = (mapping.original(line, column)?, script.offset_of(function)?);
        // esbuild maps the getters that it adds for exports to the start of the file.
        let first_line = || mapping.text_of(found).and_then(|text| text.line(0));
        if (found.line, found.column) == (0, 0)
            && !is_for_header(offset, found, mapping)
            && first_line()
                .is_some_and(|line| !line.contains('(') && !line.contains("=>") && !line.contains("class"))
        {
            return None;
        }
        let original = |name| original_name(name, offset, found, mapping);
        // In a frame that covers inlined functions, only the host has a position. If the host was renamed, the
        // callees probably were too, so their names are dropped.
        let name = match function.name.strip_prefix('[').and_then(|name| name.split_once(OR_INLINED)) {
            Some((host, _)) if original(host) == host => function.name.clone(),
            Some((host, _)) => format!("[{}{OR_INLINED}functions]", original(host)),
            None => original(&function.name),
        };
        Some(Function {
            file: Some(self.file_of(key, mapping, found)),
            line: found.line.checked_add(1),
            column: found.column.checked_add(1),
            ..Function::named(name, FunctionKind::Guest)
        })
    }

    fn file_of(&mut self, key: &'s str, mapping: &Mapping, original: Original) -> String {
        let add = || {
            let text = mapping.text_of(original).cloned();
            self.versions.add(
                original.file,
                Version { text, line_offset: 0, is_on_disk: false, script: key.to_owned() },
            )
        };
        self.files.entry((key, Some(original.source))).or_insert_with(add).clone()
    }

    /// Maps a location in the function `old`, which has become `placed`. `location` already refers to the new
    /// function.
    ///
    /// A location must be in its function's file, so code that a minifier brought in from another file gets no line.
    /// The exception is a bundle's own top level or closure, which contains the top levels of all its sources.
    pub fn map_location(
        &mut self,
        location: SourceLocation,
        old: &Function,
        placed: &Placed,
        functions: &mut Table<Function>,
    ) -> SourceLocation {
        let Some((key, script)) = self.script_of(old) else { return location };
        let found = script.mapping.as_ref().and_then(|mapping| {
            let (line, column) = script.body.position(location.line?, location.column)?;
            let found = mapping.original(line, column)?;
            Some((self.file_of(key, mapping, found), found, mapping))
        });
        if let Some((file, found, mapping)) = found {
            let (line, column) =
                (found.line.checked_add(1), location.column.and(found.column.checked_add(1)));
            let is_closure =
                old.name == ANONYMOUS && placed.start == (old.line, old.column) && !mapping.is_alignment();
            if !placed.is_mapped && (is_closure || placed.function.name == TOP_LEVEL) {
                return SourceLocation { function: functions.add(top_level(file)), line, column };
            } else if (placed.is_mapped || !script.has_lines()) && placed.function.file == Some(file) {
                return SourceLocation { line, column, ..location };
            }
        }
        let (line, column) =
            if placed.is_mapped { (None, None) } else { script.own_position(location.line, location.column) };
        SourceLocation { line, column, ..location }
    }
}

impl<'a> Script<'a> {
    /// The text that its unmapped lines refer to. Returns `None` if they are hidden.
    pub fn own_version(&self, key: &str) -> Option<Version<'a>> {
        let (text, is_on_disk) = match &self.lines {
            Lines::OfFile(text) => (Some(text.clone()), true),
            Lines::OfBody => (Some(self.body.text.clone()), false),
            Lines::OfLostText => (None, false),
            Lines::Hidden => return None,
        };
        Some(Version { text, line_offset: self.body.line_offset, is_on_disk, script: key.to_owned() })
    }

    fn own_position(&self, line: Option<u32>, column: Option<u32>) -> (Option<u32>, Option<u32>) {
        if self.has_lines() { (line, self.body.unshifted(line, column)) } else { (None, None) }
    }

    fn offset_of(&self, function: &Function) -> Option<usize> {
        let (line, column) = self.body.position(function.line?, function.column)?;
        self.body.text.offset(line, column?)
    }
}

fn top_level(file: String) -> Function {
    Function {
        file: Some(file),
        line: Some(1),
        column: Some(1),
        ..Function::named(TOP_LEVEL, FunctionKind::Guest)
    }
}
