//! A profile as the page reads it: columns of numbers. `page/profile.js` has the same types.

use serde::Serialize;
use skink_profile::notes::MODULE_LOADER;
use skink_profile::text::printable;
use skink_profile::{
    Category, Frame, Function, FunctionKind, Marker, MarkerKind, Measure, NODE_PACKAGE, Profile, Sources,
    Table, Thread, Unit, function_length,
};

use crate::folds::fold_column;
use crate::memory_rows::MemoryRows;
use crate::packed::Packed;
use crate::paints::{Paint, paint_named, paint_of, paints};

/// The page draws no more of a thread's markers than this. It keeps the deopts and then the longest.
const MOST_MARKERS: usize = 50_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tables<'a> {
    unit: Unit,
    /// Whether the weights are thread time, so that the samples lie on a timeline.
    has_timeline: bool,
    /// Whether a sample stands for the interval that begins at its time, so that a range can cut it.
    has_intervals: bool,
    duration: u64,
    /// The weight of one sample. It is 0 if the weights are not thread time, since it is then not known.
    interval: f64,
    paints: Vec<Paint<'a>>,
    tiers: Vec<String>,
    /// The last function, like the last frame, is the note that stands for the folded module loader.
    functions: Vec<FunctionRow<'a>>,
    packages: Vec<String>,
    frames: Frames,
    /// How many rows back each stack's parent is; 0 for a root.
    stack_offsets: Packed,
    stack_frames: Packed,
    stack_folds: Packed,
    threads: Vec<ThreadRow>,
    memory: MemoryRows,
    /// Each is a key and a value.
    tags: Vec<[String; 2]>,
    /// The indexes of each context's tags.
    contexts: Vec<Vec<usize>>,
    sources: &'a Sources,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FunctionRow<'a> {
    name: String,
    place: String,
    kind: &'static str,
    file: Option<&'a str>,
    line: Option<u32>,
    /// How many of the saved lines, from `line` on, belong to the function.
    length: usize,
    package: usize,
    origin: Origin,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Origin {
    Own,
    /// An installed package, or code without a file, which may be anyone's.
    Dependency,
    /// Node's own JavaScript, native code, and notes.
    Runtime,
}

#[derive(Serialize)]
struct Frames {
    func: Vec<usize>,
    paint: Vec<usize>,
    /// Tiers count from 1, and 0 means none. Lines do the same.
    tier: Vec<usize>,
    line: Vec<u32>,
    inlined: Vec<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ThreadRow {
    name: String,
    process: String,
    process_name: String,
    tid: u32,
    stacks: Packed,
    /// Each sample's time since the one before it.
    gaps: Packed,
    weights: Packed,
    /// Contexts count from 1, and 0 means none. The column is empty if the profile has no tags.
    contexts: Packed,
    markers: Vec<MarkerRow>,
}

#[derive(Serialize)]
struct MarkerRow {
    kind: &'static str,
    text: String,
    start: u64,
    end: u64,
}

impl<'a> Tables<'a> {
    /// `place` formats a function's location, and must return printable text.
    pub fn of(profile: &'a Profile, place: &dyn Fn(&Function) -> String) -> Self {
        let mut packages = Table::default();
        let mut row = |function: &'a Function| FunctionRow {
            name: printable(&function.name).into_owned(),
            place: place(function),
            kind: match function.kind {
                FunctionKind::Guest => "guest",
                FunctionKind::Native => "native",
                FunctionKind::Note => "note",
            },
            file: function.file.as_deref(),
            line: function.line,
            length: saved_length(profile, function).unwrap_or(0),
            package: packages.add(profile.package_of(function)).index(),
            origin: origin(function),
        };
        let mut functions = Vec::from_iter(profile.functions.values().map(&mut row));
        functions.push(FunctionRow {
            name: MODULE_LOADER.to_owned(),
            place: String::new(),
            kind: "note",
            file: None,
            line: None,
            length: 0,
            package: packages.add(NODE_PACKAGE).index(),
            origin: Origin::Runtime,
        });
        let column = |cell: &dyn Fn(&Frame) -> usize, of_loader| {
            profile.frames.values().map(cell).chain([of_loader]).collect()
        };
        let offsets =
            profile.stacks.iter().map(|(id, stack)| id.index() - stack.parent.unwrap_or(id).index());
        let has_timeline = profile.measure.is_thread_time();
        let mut tags = Table::default();
        let contexts = profile
            .contexts
            .values()
            .map(|context| context.0.iter().map(|tag| tags.add(tag).index()).collect());
        let contexts = contexts.collect();
        Tables {
            tags: tags
                .values()
                .map(|(key, value)| [key, value].map(|text| printable(text).into_owned()))
                .collect(),
            contexts,
            unit: profile.measure.unit(),
            has_timeline,
            has_intervals: profile.measure == Measure::ElapsedTime,
            duration: profile.run.duration_us,
            interval: if has_timeline { 1e6 / f64::from(profile.run.rate_hz.max(1)) } else { 0.0 },
            paints: paints(profile),
            tiers: profile.tiers.values().map(|tier| printable(&tier.0).into_owned()).collect(),
            functions,
            packages: packages.values().map(|name| printable(name).into_owned()).collect(),
            frames: Frames {
                func: column(&|frame| frame.function.index(), profile.functions.len()),
                paint: column(&|frame| paint_of(profile, frame), paint_named("Guest code")),
                tier: column(&|frame| frame.tier.map_or(0, |tier| tier.index() + 1), 0),
                line: profile.frames.values().map(|frame| frame.line.unwrap_or(0)).chain([0]).collect(),
                inlined: column(&|frame| frame.inlining.is_some().into(), 0),
            },
            stack_offsets: offsets.map(|offset| offset as u64).collect(),
            stack_frames: profile.stacks.values().map(|stack| stack.frame.index() as u64).collect(),
            stack_folds: fold_column(profile),
            threads: profile.threads.iter().map(|one| thread(profile, one)).collect(),
            memory: MemoryRows::of(profile),
            sources: &profile.sources,
        }
    }
}

fn origin(function: &Function) -> Origin {
    if function.is_internal() || !(function.kind == FunctionKind::Guest || function.marks_loading()) {
        Origin::Runtime
    } else if function.is_installed() || function.file.is_none() {
        Origin::Dependency
    } else {
        Origin::Own
    }
}

fn saved_length(profile: &Profile, function: &Function) -> Option<usize> {
    const MOST_LINES: usize = 200;
    let lines = profile.sources.get(function.file.as_ref()?)?;
    let following = (function.line?..u32::MAX).map_while(|number| Some(&*lines.get(&number)?.1));
    Some(function_length(&Vec::from_iter(following.take(MOST_LINES))))
}

fn thread(profile: &Profile, thread: &Thread) -> ThreadRow {
    let mut markers = Vec::from_iter(thread.markers.iter().filter_map(|one| marker(one, profile)));
    markers.sort_by_key(|marker| {
        std::cmp::Reverse((marker.kind == "deopt", marker.end.saturating_sub(marker.start)))
    });
    markers.truncate(MOST_MARKERS);
    let mut last = 0;
    ThreadRow {
        name: printable(&thread.name).into_owned(),
        process: printable(&thread.process).into_owned(),
        process_name: printable(&profile.process_name(thread)).into_owned(),
        tid: thread.tid,
        stacks: thread.samples.iter().map(|sample| sample.stack.index() as u64).collect(),
        gaps: thread
            .samples
            .iter()
            .map(|it| it.time_us.saturating_sub(std::mem::replace(&mut last, it.time_us)))
            .collect(),
        weights: thread.samples.iter().map(|sample| sample.weight).collect(),
        contexts: (thread.samples.iter().filter(|_| !profile.contexts.is_empty()))
            .map(|sample| sample.context.map_or(0, |context| context.index() as u64 + 1))
            .collect(),
        markers,
    }
}

/// Compilations are left out, since they would bury the deopts.
fn marker(marker: &Marker, profile: &Profile) -> Option<MarkerRow> {
    let kind = match (marker.category, &*marker.name) {
        (Category::GarbageCollection, _) => "gc",
        _ if matches!(marker.kind, MarkerKind::Deopt { .. }) => "deopt",
        // Version 1 files and imports have no typed markers.
        (_, "Deopt" | "Bailout" | "Invalidate") => "deopt",
        (Category::Compilation, _) => return None,
        _ => "other",
    };
    let detail = marker.detail(&profile.functions);
    let text = if detail.is_empty() { marker.name.clone() } else { format!("{}: {detail}", marker.name) };
    Some(MarkerRow {
        kind,
        text: printable(&text).into_owned(),
        start: marker.start_us,
        end: marker.end_us.unwrap_or(marker.start_us),
    })
}
