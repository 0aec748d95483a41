//! Reads the processed format. Its tables are columnar, and newer versions have moved them from each thread into
//! `shared`.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use skink_profile::{Function, FunctionKind, Id, Stack};

use super::cell::Column;
use super::frames::{self, FrameTable, HAS_LIBRARY, StackTable, may_have};
use super::markers::{MarkerTable, markers};
use super::meta::Meta;
use super::threads::{self, SampleTable, Thread};
use crate::damage::{damaged, row};
use crate::draft::Draft;
use crate::functions::{frame, in_library, script_function};

/// The bits of a function's `flags`, from version 75 on.
const IS_JS: usize = 1;
const HAS_RESOURCE: usize = 4;
const HAS_SOURCE: usize = 8;
const HAS_LINE: usize = 16;
const HAS_COLUMN: usize = 32;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct File {
    libs: Vec<Lib>,
    shared: Part,
    threads: Vec<Part>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lib {
    name: Option<String>,
    path: Option<String>,
}

/// The tables of one thread, or those that all threads share.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Part {
    name: String,
    process_name: Option<String>,
    pid: Value,
    tid: Value,
    samples: SampleTable,
    markers: MarkerTable,
    libs: Option<Vec<Lib>>,
    string_array: Option<Vec<String>>,
    sources: Sources,
    resource_table: Resources,
    func_table: Functions,
    frame_table: FrameTable,
    stack_table: Option<StackTable>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sources {
    filename: Column,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    lib: Column,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Functions {
    name: Column,
    #[serde(rename = "isJS")]
    is_js: Column,
    flags: Column,
    resource: Column,
    file_name: Column,
    source: Column,
    line_number: Column,
    column_number: Column,
}

pub fn add(file: File, meta: &Meta, draft: &mut Draft) -> Result<()> {
    let shared = stacks(&file.shared, &file, meta, draft)?;
    for part in &file.threads {
        let own = stacks(part, &file, meta, draft)?;
        let stacks =
            own.as_ref().or(shared.as_ref()).ok_or_else(|| damaged("a thread has no stack table"))?;
        let markers = markers(&part.markers, strings(part, &file), meta, draft)?;
        let Part { pid, tid, name, .. } = part;
        let thread = Thread { pid, tid, process: part.process_name.as_deref(), name, offset: 0.0, markers };
        threads::add(thread, &part.samples, stacks, meta, draft)?;
    }
    Ok(())
}

fn strings<'a>(part: &'a Part, file: &'a File) -> &'a [String] {
    part.string_array.as_deref().or(file.shared.string_array.as_deref()).unwrap_or_default()
}

fn stacks(part: &Part, file: &File, meta: &Meta, draft: &mut Draft) -> Result<Option<Vec<Id<Stack>>>> {
    let Some(table) = &part.stack_table else { return Ok(None) };
    let (frames, libs) = (&part.frame_table, part.libs.as_ref().unwrap_or(&file.libs));
    let functions = (0..part.func_table.name.len()).map(|index| function(index, part, file));
    let functions = functions.collect::<Result<Vec<_>>>()?;
    let plain = |index: usize| {
        let (function, resources_lib) = frames.func.require(index, &functions, "the function table")?;
        let own_lib = frames.lib.at(index).index().filter(|_| may_have(&frames.flags, index, HAS_LIBRARY));
        let lib = own_lib.or(*resources_lib).filter(|_| function.kind == FunctionKind::Native);
        let lib = lib.map(|lib| row(libs, lib, "the list of libraries")).transpose()?;
        let path =
            lib.and_then(|lib| lib.path.as_deref().filter(|path| !path.is_empty()).or(lib.name.as_deref()));
        Ok(frame(
            in_library(function.clone(), path.unwrap_or_default(), &mut draft.profile),
            &mut draft.profile,
        ))
    };
    let plain = (0..frames.func.len()).map(plain).collect::<Result<_>>()?;
    frames::stacks(plain, (frames, table), strings(part, file), meta, draft).map(Some)
}

/// Returns a function and the index of its library.
fn function(index: usize, part: &Part, file: &File) -> Result<(Function, Option<usize>)> {
    let (table, strings) = (&part.func_table, strings(part, file));
    let cell = |column: &Column, flag: usize| {
        column.at(index).index().filter(|_| may_have(&table.flags, index, flag))
    };
    let name = table.name.require(index, strings, "the strings")?;
    let path = match cell(&table.source, HAS_SOURCE) {
        Some(source) => Some(file.shared.sources.filename.require(source, strings, "the strings")?),
        None => table.file_name.find(index, strings, "the strings")?,
    };
    let [line, column] = [(&table.line_number, HAS_LINE), (&table.column_number, HAS_COLUMN)]
        .map(|(numbers, flag)| cell(numbers, flag)?.try_into().ok());
    let is_js =
        table.flags.at(index).index().map_or(table.is_js.at(index).is_true(), |flags| flags & IS_JS != 0);
    let kind = if is_js { FunctionKind::Guest } else { FunctionKind::Native };
    let lib =
        cell(&table.resource, HAS_RESOURCE).and_then(|resource| part.resource_table.lib.at(resource).index());
    Ok((Function { kind, ..script_function(name, path.map_or("", |path| path), line, column) }, lib))
}
