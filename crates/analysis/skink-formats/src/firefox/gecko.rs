//! Reads the Gecko format. It is a tree of processes, whose tables are rows under a schema and whose frames are
//! strings.

use std::collections::HashMap;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use skink_profile::{Frame, Profile};

use super::cell::{Cell, Column};
use super::frames::{self, FrameTable, StackTable};
use super::markers::{MarkerTable, markers};
use super::meta::Meta;
use super::threads::{self, SampleTable, Thread};
use crate::damage::damaged;
use crate::draft::Draft;
use crate::functions::{
    frame, in_library, inferred_function, script_function, split_location, split_parentheses,
};
use crate::json::parse;

/// Before this version, libraries and child processes were JSON inside strings.
const FIRST_WITHOUT_NESTED_TEXT: u32 = 5;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Process {
    meta: Meta,
    libs: Vec<Lib>,
    threads: Vec<GeckoThread>,
    processes: Vec<Process>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lib {
    start: f64,
    end: f64,
    name: String,
    path: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct GeckoThread {
    name: String,
    process_name: Option<String>,
    pid: Value,
    tid: Value,
    string_table: Vec<String>,
    frame_table: Rows<Cell>,
    stack_table: Rows<Cell>,
    samples: Rows<Cell>,
    markers: Rows<Value>,
}

#[derive(Deserialize)]
struct Rows<T> {
    schema: HashMap<String, usize>,
    data: Vec<Vec<T>>,
}

impl<T> Default for Rows<T> {
    fn default() -> Self {
        Rows { schema: HashMap::new(), data: Vec::new() }
    }
}

impl<T> Rows<T> {
    fn cells(&self, name: &str) -> impl Iterator<Item = Option<&T>> {
        let index = self.schema.get(name).copied();
        self.data.iter().map(move |row| row.get(index?))
    }
}

impl Rows<Cell> {
    fn column(&self, name: &str) -> Column {
        Column(self.cells(name).map(|cell| cell.copied().unwrap_or(Cell::EMPTY)).collect())
    }
}

pub fn add(json: &str, meta: &Meta, draft: &mut Draft) -> Result<()> {
    let root = match meta.version {
        FIRST_WITHOUT_NESTED_TEXT.. => parse(json)?,
        _ => serde_json::from_value(unnested(parse(json)?)?).map_err(|error| damaged(error.to_string()))?,
    };
    let mut pending: Vec<Process> = vec![root];
    while let Some(mut process) = pending.pop() {
        process.libs.sort_by(|one, other| one.start.total_cmp(&other.start));
        let offset = process.meta.start_time.zip(meta.start_time).map_or(0.0, |(own, root)| own - root);
        process.meta.interval = meta.interval;
        process.meta.categories = process.meta.categories.take().or_else(|| meta.categories.clone());
        process.threads.iter().try_for_each(|thread| add_thread(thread, &process, offset, draft))?;
        pending.extend(process.processes.into_iter().rev());
    }
    Ok(())
}

/// Parses the JSON that old versions nest in strings. Each level of nesting doubles the backslashes, so the recursion
/// stays shallow.
fn unnested(mut process: Value) -> Result<Value> {
    let Value::Object(fields) = &mut process else { return Err(damaged("a process is not an object")) };
    if let Some(Value::String(libs)) = fields.get("libs") {
        fields["libs"] = parse(libs)?;
    }
    if let Some(Value::Array(threads)) = fields.get_mut("threads") {
        let children = threads.extract_if(.., |thread| thread.is_string());
        let children = children
            .map(|text| unnested(parse(text.as_str().unwrap_or_default())?))
            .collect::<Result<_>>()?;
        fields.insert("processes".to_owned(), children);
    }
    Ok(process)
}

fn add_thread(thread: &GeckoThread, process: &Process, offset: f64, draft: &mut Draft) -> Result<()> {
    let (strings, meta) = (&thread.string_table, &process.meta);
    let [locations, category, subcategory, line, implementation] =
        ["location", "category", "subcategory", "line", "implementation"]
            .map(|name| thread.frame_table.column(name));
    let plain = |row| {
        Ok(parse_frame(locations.require(row, strings, "the strings")?, &process.libs, &mut draft.profile))
    };
    let plain = (0..locations.len()).map(plain).collect::<Result<_>>()?;
    let frames = FrameTable { category, subcategory, line, implementation, ..FrameTable::default() };
    let [frame, prefix] = ["frame", "prefix"].map(|name| thread.stack_table.column(name));
    let stacks = frames::stacks(
        plain,
        (&frames, &StackTable { frame, prefix, ..StackTable::default() }),
        strings,
        meta,
        draft,
    )?;

    let numbers = |name| {
        Column(thread.markers.cells(name).map(|cell| Cell::of(cell.and_then(Value::as_f64))).collect())
    };
    let [name, time, start_time, end_time, phase, category] =
        ["name", "time", "startTime", "endTime", "phase", "category"].map(numbers);
    let data = thread.markers.cells("data").map(|cell| cell.cloned().unwrap_or_default()).collect();
    let markers = markers(
        &MarkerTable { name, time, start_time, end_time, phase, category, data },
        strings,
        meta,
        draft,
    )?;

    let [stack, time, cpu] = ["stack", "time", "threadCPUDelta"].map(|name| thread.samples.column(name));
    let GeckoThread { pid, tid, name, .. } = thread;
    let about = Thread { pid, tid, process: thread.process_name.as_deref(), name, offset, markers };
    threads::add(about, &SampleTable { stack, time, cpu, ..SampleTable::default() }, &stacks, meta, draft)
}

/// Parses a frame: `0xADDRESS`, `NAME (in LIBRARY) + OFFSET`, `NAME (URL:LINE:COLUMN)[SOURCE]`, `URL:LINE:COLUMN`, or
/// a label.
fn parse_frame(text: &str, libs: &[Lib], profile: &mut Profile) -> Frame {
    let has_source =
        |(_, index): &(&str, &str)| index.strip_suffix(']').is_some_and(|it| it.parse::<u32>().is_ok());
    let script = text.rsplit_once('[').filter(has_source).map_or(text, |(script, _)| script);
    let (name, location_text) = split_parentheses(script).unwrap_or(("", script));
    let function = if let Some(address) =
        text.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok())
    {
        let below = libs[..libs.partition_point(|lib| lib.start <= address as f64)].last();
        let lib = below.filter(|lib| (address as f64) < lib.end);
        let name = format!("{:#x}", address.saturating_sub(lib.map_or(0, |lib| lib.start as u64)));
        in_library(
            inferred_function(&name, None, None),
            lib.map_or("", |lib| lib.path.as_ref().unwrap_or(&lib.name)),
            profile,
        )
    } else if let Some((name, rest)) = text.rsplit_once(" (in ")
        && let Some((library, _)) = rest.split_once(')')
    {
        in_library(inferred_function(name, None, None), library, profile)
    } else if let Some((url, line, column)) = split_location(location_text) {
        script_function(name, url, Some(line), column)
    } else {
        inferred_function(text, None, None)
    };
    frame(function, profile)
}
