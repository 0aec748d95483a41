//! Fills OTLP's dictionary from a pprof message. Rows are added on first use, so none is repeated or unused.

use std::borrow::Cow;
use std::hash::Hash;

use skink_profile::Table;

use super::proto::{
    AnyValue, Function, KeyValueAndUnit, Line, Link, Location, Mapping, ProfilesDictionary, Stack, Value,
};
use crate::pprof::{labels, proto as pprof};

const BUILD_ID: &str = "process.executable.build_id.gnu";

/// A table whose row 0 is the empty value, as OTLP requires.
struct Rows<T>(Table<T>);

impl<T: Default + Hash + Eq> Default for Rows<T> {
    fn default() -> Self {
        let mut table = Table::default();
        table.add(T::default());
        Rows(table)
    }
}

impl<T: Hash + Eq> Rows<T> {
    fn add(&mut self, row: T) -> i32 {
        self.0.add(row).index() as i32
    }

    fn into_vec(self) -> Vec<T> {
        self.0.into_values().collect()
    }
}

#[derive(Default)]
pub struct Dictionary {
    strings: Rows<String>,
    attributes: Rows<KeyValueAndUnit>,
    mappings: Rows<Mapping>,
    functions: Rows<Function>,
    locations: Rows<Location>,
    stacks: Rows<Stack>,
}

/// The file must be one that Skink built, so that its indexes are valid.
fn text_of(file: &pprof::File, index: u64) -> Cow<'_, str> {
    String::from_utf8_lossy(&file.strings[index as usize])
}

impl Dictionary {
    pub fn string(&mut self, text: &str) -> i32 {
        self.strings.add(text.to_owned())
    }

    pub fn stack(&mut self, locations: Vec<i32>) -> i32 {
        self.stacks.add(Stack { locations })
    }

    /// The labels of a thread get the keys and types of OpenTelemetry's semantic conventions. Returns `None` for a tag
    /// that has one of those keys, since a sample must not repeat a key.
    pub fn label(&mut self, file: &pprof::File, label: &pprof::Label) -> Option<i32> {
        let (key, text) = (text_of(file, label.key), text_of(file, label.text));
        let (key, value) = match &*key {
            labels::THREAD => ("thread.name", Value::Text(text.into_owned())),
            labels::TID => ("thread.id", Value::Integer(text.parse().ok()?)),
            labels::PID => ("process.pid", Value::Integer(text.parse().ok()?)),
            "thread.name" | "thread.id" | "process.pid" => return None,
            key => (key, Value::Text(text.into_owned())),
        };
        Some(self.attribute(key, value))
    }

    pub fn location(&mut self, file: &pprof::File, location: &pprof::Location) -> i32 {
        let mapping = location.mapping.checked_sub(1).map(|index| &file.mappings[index as usize]);
        let mapping = mapping.map_or(0, |mapping| self.mapping(file, mapping));
        let line = |line: &pprof::Line| Line {
            function: self.function(file, &file.functions[line.function as usize - 1]),
            line: line.line,
        };
        let lines = location.lines.iter().map(line).collect();
        self.locations.add(Location { mapping, lines })
    }

    fn attribute(&mut self, key: &str, value: Value) -> i32 {
        let key = self.string(key);
        self.attributes.add(KeyValueAndUnit { key, value: Some(AnyValue { value: Some(value) }) })
    }

    fn mapping(&mut self, file: &pprof::File, mapping: &pprof::Mapping) -> i32 {
        let build_id = Some(text_of(file, mapping.build_id)).filter(|id| !id.is_empty());
        let attributes =
            Vec::from_iter(build_id.map(|id| self.attribute(BUILD_ID, Value::Text(id.into_owned()))));
        let path = self.string(&text_of(file, mapping.file));
        self.mappings.add(Mapping { file: path, attributes })
    }

    fn function(&mut self, file: &pprof::File, function: &pprof::Function) -> i32 {
        let [name, system_name, path] = [function.name, function.system_name, function.file]
            .map(|index| self.string(&text_of(file, index)));
        self.functions.add(Function { name, system_name, file: path, start_line: function.start_line })
    }

    pub fn finish(self) -> ProfilesDictionary {
        ProfilesDictionary {
            mappings: self.mappings.into_vec(),
            locations: self.locations.into_vec(),
            functions: self.functions.into_vec(),
            // Some decoders insist on the ids' lengths, even in the empty row.
            links: vec![Link { trace_id: vec![0; 16], span_id: vec![0; 8] }],
            strings: self.strings.into_vec(),
            attributes: self.attributes.into_vec(),
            stacks: self.stacks.into_vec(),
        }
    }
}
