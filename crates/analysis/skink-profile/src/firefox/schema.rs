//! The file's JSON schema, with the Firefox Profiler's names. A table is a set of columns of equal length. Fields
//! that are written but never read exist for the Firefox Profiler.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::decisions::Decisions;
use crate::requests::Route;
use crate::trace::Trace;
use crate::{Context, EventLoop, Measure, Run, ThreadState};

/// The least that must be parsed to tell whether Skink wrote a file, and in which version.
#[derive(Deserialize)]
pub struct Probe {
    pub skink: Option<Version>,
}

#[derive(Deserialize)]
pub struct Version {
    pub version: u32,
}

/// The type parameters let a file that is being written borrow its largest parts from the profile.
#[derive(Serialize, Deserialize)]
pub struct File<Own = Skink, Text = String> {
    pub meta: Meta,
    pub skink: Own,
    pub libs: Vec<Lib>,
    pub shared: Shared<Text>,
    pub threads: Vec<Thread>,
    #[serde(default)]
    pub counters: Vec<Counter>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Skink<D = Decisions, S = crate::Sources, T = Trace> {
    pub version: u32,
    pub run: Run,
    /// The measure of each thread's `samples`. It is missing in version 1.
    pub measure: Option<Measure>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub contexts: Vec<Context>,
    /// The function that each row of `nativeSymbols` stands for.
    pub symbol_functions: Vec<usize>,
    #[serde(default)]
    pub decisions: D,
    /// Pairs of a row of `frameTable` and its index into the decisions' optimizations.
    #[serde(default)]
    pub frame_optimizations: Vec<(usize, u32)>,
    #[serde(default)]
    pub event_loops: Vec<EventLoop>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub routes: Vec<Route>,
    #[serde(default)]
    pub sources: S,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<T>,
}

#[derive(Serialize, Deserialize)]
pub struct Meta {
    pub categories: Vec<Category>,
    #[serde(flatten)]
    pub rest: Value,
}

#[derive(Serialize, Deserialize)]
pub struct Category {
    pub name: String,
    pub color: String,
    pub subcategories: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lib {
    pub arch: String,
    pub name: String,
    pub path: String,
    pub debug_name: String,
    pub debug_path: String,
    pub breakpad_id: String,
    pub code_id: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shared<Text = String> {
    pub string_array: Vec<Text>,
    pub sources: Sources,
    pub func_table: Funcs,
    pub frame_table: Frames,
    pub stack_table: Stacks,
    /// Row N is library N.
    #[serde(skip_deserializing)]
    pub resource_table: Value,
    #[serde(skip_deserializing)]
    pub native_symbols: Value,
    #[serde(skip_deserializing)]
    pub source_location_table: Value,
}

/// A column with the same value in every row.
#[derive(Default)]
pub struct Filled(pub Value, pub usize);

impl Serialize for Filled {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(std::iter::repeat_n(&self.0, self.1))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sources {
    pub length: usize,
    pub filename: Vec<usize>,
    #[serde(skip_deserializing)]
    pub id: Filled,
    #[serde(skip_deserializing)]
    pub start_line: Filled,
    #[serde(skip_deserializing)]
    pub start_column: Filled,
    #[serde(skip_deserializing, rename = "sourceMapURL")]
    pub source_map_url: Filled,
    #[serde(skip_deserializing)]
    pub content: Filled,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Funcs {
    pub length: usize,
    pub name: Vec<usize>,
    #[serde(rename = "isJS")]
    pub is_js: Vec<bool>,
    #[serde(rename = "relevantForJS")]
    pub relevant_for_js: Vec<bool>,
    /// -1 for none.
    pub resource: Vec<i64>,
    pub source: Vec<Option<usize>>,
    pub line_number: Vec<Option<u32>>,
    pub column_number: Vec<Option<u32>>,
    #[serde(skip_deserializing)]
    pub original_location: Filled,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Frames {
    pub length: usize,
    pub func: Vec<usize>,
    pub category: Vec<usize>,
    pub subcategory: Vec<usize>,
    pub line: Vec<Option<u32>>,
    pub inline_depth: Vec<u8>,
    /// For an inlined frame, the symbol of the function that it was inlined into.
    pub native_symbol: Vec<Option<usize>>,
    #[serde(skip_deserializing)]
    pub lib: Vec<i64>,
    #[serde(skip_deserializing)]
    pub address: Filled,
    #[serde(skip_deserializing, rename = "innerWindowID")]
    pub inner_window_id: Filled,
    #[serde(skip_deserializing)]
    pub column: Filled,
    #[serde(skip_deserializing)]
    pub original_location: Filled,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stacks {
    pub length: usize,
    pub frame: Vec<usize>,
    /// How many rows back the parent is; 0 for a root.
    pub prefix_offset: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Thread {
    pub name: String,
    pub process_name: String,
    /// Later programs in the same process get `.1`, `.2` and so on after the number.
    pub pid: String,
    pub tid: String,
    pub register_time: f64,
    pub unregister_time: f64,
    pub samples: Samples,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_samples: Vec<OtherSamples>,
    pub markers: Markers,
    #[serde(flatten)]
    pub rest: Value,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Samples {
    pub length: usize,
    pub stack: Vec<usize>,
    pub time: Vec<f64>,
    pub weight: Vec<f64>,
    pub weight_type: String,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none", rename = "threadCPUDelta")]
    pub thread_cpu_delta: Option<Vec<u64>>,
    /// It is missing if the thread ran in every sample, and in version 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<Vec<ThreadState>>,
    /// Indexes into `skink.contexts`. It is missing if no sample has tags.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<Vec<Option<usize>>>,
}

#[derive(Serialize, Deserialize)]
pub struct OtherSamples {
    pub measure: Measure,
    pub samples: Samples,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Markers {
    pub length: usize,
    pub name: Vec<usize>,
    pub category: Vec<usize>,
    pub start_time: Vec<f64>,
    pub end_time: Vec<Option<f64>>,
    pub data: Vec<MarkerData>,
    /// 0 for an instant, and 1 for an interval.
    #[serde(skip_deserializing)]
    pub phase: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct MarkerData {
    /// The name of its schema.
    #[serde(rename = "type", skip_deserializing)]
    pub schema: String,
    /// The text that is shown, as an index into the strings.
    pub detail: usize,
    /// It is missing for a plain marker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skink: Option<TypedMarker>,
    #[serde(flatten)]
    pub fields: IndexMap<String, Value>,
}

/// `function` is a row of `funcTable`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TypedMarker {
    Optimized { function: usize, tier: String },
    Deopt { function: usize, kind: String, reason: String },
}

#[derive(Serialize, Deserialize)]
pub struct Counter {
    pub name: String,
    pub pid: String,
    pub samples: CounterSamples,
    #[serde(flatten)]
    pub rest: Value,
}

/// The first row has no meaning: the Firefox Profiler ignores its count.
#[derive(Serialize, Deserialize)]
pub struct CounterSamples {
    pub length: usize,
    pub time: Vec<f64>,
    /// The change since the previous row.
    pub count: Vec<i64>,
}
