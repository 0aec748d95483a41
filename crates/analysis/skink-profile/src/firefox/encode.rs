//! Encodes a [`Profile`] as the Firefox Profiler's columns.

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::columns::{Strings, column, milliseconds};
use super::samples::encode_samples;
use super::schema::{self, Filled};
use super::timeline::{Schemas, encode_counter, encode_markers};
use super::{PROCESSED_VERSION, SKINK_VERSION};
use crate::text::shell_words;
use crate::{Category, Function, FunctionKind, Id, Library, Profile, Table, Tier};

/// The Gecko format version that processed version 70 goes with.
const GECKO_VERSION: u32 = 36;
const RESOURCE_TYPE_LIBRARY: u8 = 1;

pub fn encode(profile: &Profile) -> impl Serialize {
    let mut strings = Strings::default();
    strings.reserve(profile.functions.len());
    let mut files = Table::<&str>::default();
    let mut hosts = Table::<Id<Function>>::default();
    let mut subcategories = Subcategories::default();
    let func_table = functions(profile, &mut strings, &mut files);
    let frame_table = frames(profile, &mut hosts, &mut subcategories);

    let mut schemas = Schemas::new();
    let threads = threads(profile, &mut strings, &mut schemas);

    // The Firefox Profiler marks a frame as inlined only if it has a symbol, and a symbol needs a library.
    let jit = Library { path: "JIT".to_owned(), build_id: String::new() };
    let libraries: Vec<_> = profile.libraries.values().chain([&jit]).collect();
    let host_functions = || hosts.values().map(|&host| &profile.functions[host]);
    let native_symbols = json!({
        "length": hosts.len(),
        "libIndex": column(host_functions(), |host| host.library.map_or(profile.libraries.len(), Id::index)),
        "address": column(0..hosts.len(), |row| row),
        "name": column(host_functions(), |host| strings.add((&host.name).into()).index()),
        "functionSize": nulls(hosts.len()),
    });
    let resource_table = json!({
        "length": profile.libraries.len(),
        "name": column(profile.libraries.values(), |library| strings.add(library.name().into()).index()),
        "host": nulls(profile.libraries.len()),
        "type": Filled(RESOURCE_TYPE_LIBRARY.into(), profile.libraries.len()),
    });
    let sources = schema::Sources {
        length: files.len(),
        filename: column(files.values(), |&file| strings.add(file.into()).index()),
        id: nulls(files.len()),
        start_line: Filled(1.into(), files.len()),
        start_column: Filled(1.into(), files.len()),
        source_map_url: nulls(files.len()),
        content: nulls(files.len()),
    };

    schema::File {
        meta: schema::Meta { categories: subcategories.categories(profile), rest: meta(profile, &schemas) },
        skink: schema::Skink {
            version: SKINK_VERSION,
            run: profile.run.clone(),
            measure: Some(profile.measure.clone()),
            contexts: profile.contexts.values().cloned().collect(),
            symbol_functions: column(hosts.values(), |host| host.index()),
            decisions: &profile.decisions,
            frame_optimizations: profile
                .frames
                .iter()
                .filter_map(|(id, frame)| Some((id.index(), frame.optimization?)))
                .collect(),
            event_loops: profile.event_loops.clone(),
            routes: profile.routes.clone(),
            sources: &profile.sources,
            trace: profile.trace.as_ref(),
        },
        libs: column(libraries, |library| lib(library, &profile.run.architecture)),
        shared: schema::Shared {
            string_array: strings.into_values().collect(),
            sources,
            func_table,
            frame_table,
            stack_table: schema::Stacks {
                length: profile.stacks.len(),
                frame: column(profile.stacks.values(), |stack| stack.frame.index()),
                prefix_offset: column(profile.stacks.iter(), |(id, stack)| {
                    stack.parent.map_or(0, |parent| id.index() - parent.index())
                }),
            },
            resource_table,
            native_symbols,
            source_location_table: json!({ "length": 0, "source": [], "line": [], "column": [] }),
        },
        threads,
        counters: column(&profile.counters, |counter| encode_counter(counter, profile)),
    }
}

fn nulls(length: usize) -> Filled {
    Filled(Value::Null, length)
}

fn library_index(function: &Function) -> i64 {
    function.library.map_or(-1, |library| library.index() as i64)
}

fn functions<'a>(
    profile: &'a Profile,
    strings: &mut Strings<'a>,
    files: &mut Table<&'a str>,
) -> schema::Funcs {
    let rows = || profile.functions.values();
    schema::Funcs {
        length: profile.functions.len(),
        name: column(rows(), |function| strings.add((&function.name).into()).index()),
        is_js: column(rows(), |function| function.kind == FunctionKind::Guest),
        relevant_for_js: column(rows(), |function| function.kind == FunctionKind::Note),
        resource: column(rows(), library_index),
        source: column(rows(), |function| function.file.as_deref().map(|file| files.add(file).index())),
        line_number: column(rows(), |function| function.line),
        column_number: column(rows(), |function| function.column),
        original_location: nulls(profile.functions.len()),
    }
}

fn frames(
    profile: &Profile,
    hosts: &mut Table<Id<Function>>,
    subcategories: &mut Subcategories,
) -> schema::Frames {
    let (rows, length) = (|| profile.frames.values(), profile.frames.len());
    schema::Frames {
        length,
        func: column(rows(), |frame| frame.function.index()),
        category: column(rows(), |frame| frame.category.index()),
        subcategory: column(rows(), |frame| {
            frame.tier.map_or(0, |tier| subcategories.index(frame.category, tier))
        }),
        line: column(rows(), |frame| frame.line),
        inline_depth: column(rows(), |frame| frame.inlining.map_or(0, |inlining| inlining.depth)),
        native_symbol: column(rows(), |frame| {
            frame.inlining.map(|inlining| hosts.add(inlining.host).index())
        }),
        lib: column(rows(), |frame| library_index(&profile.functions[frame.function])),
        address: Filled((-1).into(), length),
        inner_window_id: nulls(length),
        column: nulls(length),
        original_location: nulls(length),
    }
}

/// The tiers that occur in each category.
#[derive(Default)]
struct Subcategories(FxHashMap<Category, Table<Id<Tier>>>);

impl Subcategories {
    /// Subcategory 0 is for frames with no tier.
    fn index(&mut self, category: Category, tier: Id<Tier>) -> usize {
        self.0.entry(category).or_default().add(tier).index() + 1
    }

    fn categories(&self, profile: &Profile) -> Vec<schema::Category> {
        column(profile.categories.all(), |(category, name)| {
            let tiers = self.0.get(&category).into_iter().flat_map(Table::values);
            schema::Category {
                name: name.to_owned(),
                color: color(category).to_owned(),
                subcategories: column(
                    ["Other"].into_iter().chain(tiers.map(|&tier| &*profile.tiers[tier].0)),
                    str::to_owned,
                ),
            }
        })
    }
}

fn color(category: Category) -> &'static str {
    match category {
        Category::Other => "grey",
        Category::JavaScript => "yellow",
        Category::WebAssembly => "purple",
        Category::GarbageCollection => "orange",
        Category::Compilation => "green",
        Category::Native => "blue",
        Category::System => "red",
        Category::Waiting => "transparent",
        Category::Profiler => "lightred",
        Category::Jit => "magenta",
        Category::Own(index) => ["lightblue", "brown", "purple", "yellow"][usize::from(index) % 4],
    }
}

fn lib(library: &Library, architecture: &str) -> schema::Lib {
    // Breakpad reads the first 16 bytes as a little-endian GUID, and adds an age of 0.
    let padded = format!("{:0<32}", library.build_id.to_uppercase());
    let byte_order = [3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15];
    let guid = byte_order.into_iter().filter_map(|byte| padded.get(2 * byte..2 * byte + 2));
    schema::Lib {
        arch: architecture.to_owned(),
        name: library.name().to_owned(),
        path: library.path.clone(),
        debug_name: library.name().to_owned(),
        debug_path: library.path.clone(),
        breakpad_id: guid.chain(["0"]).collect(),
        code_id: Some(library.build_id.clone()).filter(|id| !id.is_empty()),
    }
}

fn meta(profile: &Profile, schemas: &Schemas) -> Value {
    let run = &profile.run;
    let entry = |label: &str, value: &str| json!({ "label": label, "format": "string", "value": value });
    let engines = run.engines.iter().map(|engine| entry("Engine", engine));
    let entries: Vec<_> =
        engines.chain(run.warnings.iter().map(|warning| entry("Warning", warning))).collect();
    json!({
        "version": GECKO_VERSION,
        "preprocessedProfileVersion": PROCESSED_VERSION,
        "product": shell_words(&run.command),
        "importedFrom": "Skink",
        "abi": run.architecture,
        "interval": 1000.0 / f64::from(run.rate_hz.max(1)),
        "startTime": run.started_unix_ms,
        "profilingStartTime": 0,
        "profilingEndTime": milliseconds(run.duration_us),
        "processType": 0,
        "stackwalk": 1,
        "symbolicated": true,
        "symbolicationNotSupported": true,
        "sourceCodeIsNotOnSearchfox": true,
        "sampleUnits": { "time": "ms", "eventDelay": "ms", "threadCPUDelta": "µs" },
        "markerSchema": schemas.encode(),
        "initialSelectedThreads": Vec::from_iter(profile.busiest_thread()),
        "extra": [{ "label": "Skink", "entries": entries }],
    })
}

fn threads<'a>(
    profile: &'a Profile,
    strings: &mut Strings<'a>,
    schemas: &mut Schemas<'a>,
) -> Vec<schema::Thread> {
    // The Firefox Profiler needs unique ids, but `exec` keeps them and the kernel reuses them.
    let mut programs = FxHashMap::<u32, Table<&str>>::default();
    let mut uses_of_tid = FxHashMap::<u32, usize>::default();
    let unique =
        |id: u32, earlier: usize| if earlier == 0 { id.to_string() } else { format!("{id}.{earlier}") };
    column(&profile.threads, |thread| {
        let program = programs.entry(thread.pid).or_default().add(&thread.process).index();
        let earlier = *uses_of_tid.entry(thread.tid).and_modify(|uses| *uses += 1).or_default();
        schema::Thread {
            name: thread.name.clone(),
            process_name: thread.process.clone(),
            pid: unique(thread.pid, program),
            tid: unique(thread.tid, earlier),
            register_time: milliseconds(thread.start_us),
            unregister_time: milliseconds(thread.end_us),
            samples: encode_samples(&thread.samples, &profile.measure),
            other_samples: column(&thread.other_samples, |(measure, samples)| schema::OtherSamples {
                measure: measure.clone(),
                samples: encode_samples(samples, measure),
            }),
            markers: encode_markers(&thread.markers, profile, strings, schemas),
            rest: json!({
                "isMainThread": thread.pid == thread.tid,
                "processType": "default",
                "processStartupTime": 0,
                "processShutdownTime": null,
                "pausedRanges": [],
            }),
        }
    })
}
