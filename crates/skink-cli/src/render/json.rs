//! `report --json`. Programs depend on these names: add to them, but never change one.

use std::io::{self, Write};

use serde::Serialize;
use skink_profile::analysis::{FunctionWeight, TreeNode, category_weights, function_weights, marker_totals};
use skink_profile::trace::{CallNode, ranking};
use skink_profile::{Clock, Function, FunctionKind, Profile};

use super::calls_json::{self, Calls, LogRow, ms_of_ns};

/// What a report has beside its functions.
#[derive(Default)]
pub struct Parts {
    pub tree: Option<Vec<TreeNode>>,
    pub calls_tree: Option<Vec<CallNode>>,
    pub has_log: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    command: &'a [String],
    exit_status: i32,
    duration_ms: f64,
    earlier_ms: f64,
    paused_ms: f64,
    cpu_ms: f64,
    total_ms: f64,
    engines: &'a [String],
    imported_from: Option<&'a str>,
    sampling: Sampling,
    warnings: &'a [String],
    categories: Vec<Share<'a>>,
    threads: Vec<ThreadRow<'a>>,
    markers: Vec<MarkerRow<'a>>,
    counters: Vec<CounterRow<'a>>,
    functions: Vec<FunctionRow<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tree: Option<Vec<TreeRow<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trace: Option<calls_json::Summary<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    log: Option<Vec<LogRow<'a>>>,
}

#[derive(Serialize)]
struct Sampling {
    clock: Option<Clock>,
    wall: bool,
    rate_hz: u32,
    achieved_rate_hz: f64,
    cpu_samples: u64,
    wait_samples: u64,
    incomplete_stacks: u64,
    cut_stacks: u64,
    stacks_with_unknown_frames: u64,
    dropped_samples: u64,
    dropped_events: u64,
}

#[derive(Serialize)]
struct Share<'a> {
    name: &'a str,
    ms: f64,
}

#[derive(Serialize)]
struct ThreadRow<'a> {
    pid: u32,
    tid: u32,
    process: &'a str,
    name: &'a str,
    total_ms: f64,
}

#[derive(Serialize)]
struct MarkerRow<'a> {
    name: &'a str,
    category: &'a str,
    count: u64,
    total_ms: f64,
    longest_ms: f64,
}

#[derive(Serialize)]
struct CounterRow<'a> {
    name: &'a str,
    pid: u32,
    min: i64,
    max: i64,
    last: i64,
}

#[derive(Serialize)]
pub struct Identity<'a> {
    name: &'a str,
    file: Option<&'a str>,
    line: Option<u32>,
    column: Option<u32>,
    library: Option<&'a str>,
    kind: &'static str,
}

#[derive(Serialize)]
struct FunctionRow<'a> {
    #[serde(flatten)]
    identity: Identity<'a>,
    self_ms: f64,
    total_ms: f64,
    inlined_ms: f64,
    tiers: Vec<Share<'a>>,
    lines: Vec<LineRow>,
    #[serde(flatten)]
    calls: Option<Calls<'a>>,
}

#[derive(Serialize)]
struct LineRow {
    line: u32,
    self_ms: f64,
}

#[derive(Serialize)]
struct TreeRow<'a> {
    depth: usize,
    #[serde(flatten)]
    identity: Identity<'a>,
    self_ms: f64,
    total_ms: f64,
    inlined: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    calls: Option<u64>,
}

pub fn json(out: &mut impl Write, profile: &Profile, parts: &Parts) -> io::Result<()> {
    let (run, counts) = (&profile.run, &profile.run.counts);
    let threads = profile.threads.iter().map(|thread| ThreadRow {
        pid: thread.pid,
        tid: thread.tid,
        process: &thread.process,
        name: &thread.name,
        total_ms: ms(thread.samples.iter().map(|sample| sample.weight).sum()),
    });
    let markers = marker_totals(profile).into_iter().map(|total| MarkerRow {
        name: total.name,
        category: profile.categories.name(total.category),
        count: total.count,
        total_ms: ms(total.total_weight),
        longest_ms: ms(total.longest_us),
    });
    let counters = profile.counters.iter().filter_map(|counter| {
        let [min, max, last] = counter.extremes_and_last()?;
        Some(CounterRow { name: &counter.name, pid: counter.pid, min, max, last })
    });
    let tree_row = |node: &TreeNode| TreeRow {
        depth: node.depth,
        identity: identity(profile, &profile.functions[node.function]),
        self_ms: ms(node.self_weight),
        total_ms: ms(node.total_weight),
        inlined: node.inlined,
        calls: None,
    };
    let calls_row = |node: &CallNode| TreeRow {
        depth: node.depth,
        identity: identity(profile, &profile.functions[node.function]),
        self_ms: ms_of_ns(node.self_ns),
        total_ms: ms_of_ns(node.total_ns),
        inlined: false,
        calls: Some(node.calls),
    };
    let calls_tree = parts.calls_tree.as_ref().map(|nodes| nodes.iter().map(calls_row).collect());
    let report = Report {
        command: &run.command,
        exit_status: run.exit_status,
        duration_ms: ms(run.duration_us),
        earlier_ms: ms(run.earlier_us),
        paused_ms: ms(run.paused_us()),
        cpu_ms: ms(run.cpu_us),
        total_ms: ms(profile.total_weight()),
        engines: &run.engines,
        imported_from: run.imported_from.as_deref(),
        sampling: Sampling {
            clock: run.imported_from.is_none().then_some(run.clock),
            wall: run.wall,
            rate_hz: run.rate_hz,
            achieved_rate_hz: run.achieved_rate_hz().round(),
            cpu_samples: counts.cpu_samples,
            wait_samples: counts.wait_samples,
            incomplete_stacks: counts.incomplete_stacks,
            cut_stacks: counts.cut_stacks,
            stacks_with_unknown_frames: counts.stacks_with_unknown_frames,
            dropped_samples: counts.dropped_samples,
            dropped_events: counts.dropped_events,
        },
        warnings: &run.warnings,
        categories: category_weights(profile)
            .into_iter()
            .map(|(category, us)| Share { name: profile.categories.name(category), ms: ms(us) })
            .collect(),
        threads: threads.collect(),
        markers: markers.collect(),
        counters: counters.collect(),
        functions: function_rows(profile),
        tree: calls_tree.or_else(|| Some(parts.tree.as_ref()?.iter().map(tree_row).collect())),
        trace: profile.trace.as_ref().map(calls_json::summary),
        log: profile.trace.as_ref().filter(|_| parts.has_log).map(|trace| calls_json::log(profile, trace)),
    };
    serde_json::to_writer_pretty(&mut *out, &report)?;
    writeln!(out)
}

pub fn ms(microseconds: u64) -> f64 {
    microseconds as f64 / 1000.0
}

pub fn identity<'a>(profile: &'a Profile, function: &'a Function) -> Identity<'a> {
    Identity {
        name: &function.name,
        file: function.file.as_deref(),
        line: function.line,
        column: function.column,
        library: function.library.map(|library| profile.libraries[library].path.as_str()),
        kind: match function.kind {
            FunctionKind::Guest => "guest",
            FunctionKind::Native => "native",
            FunctionKind::Note => "note",
        },
    }
}

/// In a trace, every function that was entered is there, with or without samples.
fn function_rows(profile: &Profile) -> Vec<FunctionRow<'_>> {
    let mut times = function_weights(profile);
    let Some(trace) = &profile.trace else {
        return times.iter().map(|time| function_row(profile, time)).collect();
    };
    let (traced, mut is_sampled) = (ranking(profile), vec![false; profile.functions.len()]);
    times.retain(|time| !trace.is_timed || traced.contains_key(&time.function));
    times.iter().for_each(|time| is_sampled[time.function.index()] = true);
    times.extend(
        traced
            .keys()
            .filter(|function| !is_sampled[function.index()])
            .map(|&function| FunctionWeight::none(function)),
    );
    let row = |time: &FunctionWeight| {
        let sampled = FunctionRow { calls: Some(Calls::default()), ..function_row(profile, time) };
        let Some(row) = traced.get(&time.function) else { return sampled };
        let (self_ms, total_ms) = (ms_of_ns(row.sums.self_ns), ms_of_ns(row.sums.total_ns));
        FunctionRow { self_ms, total_ms, calls: Some(calls_json::calls(profile, trace, row)), ..sampled }
    };
    let mut rows: Vec<_> = times.iter().map(row).collect();
    rows.sort_by(|one, other| other.self_ms.total_cmp(&one.self_ms));
    rows
}

fn function_row<'a>(profile: &'a Profile, time: &FunctionWeight) -> FunctionRow<'a> {
    FunctionRow {
        identity: identity(profile, &profile.functions[time.function]),
        self_ms: ms(time.self_weight),
        total_ms: ms(time.total_weight),
        inlined_ms: ms(time.inlined_weight),
        tiers: time
            .tiers
            .iter()
            .map(|&(tier, us)| Share { name: &profile.tiers[tier].0, ms: ms(us) })
            .collect(),
        lines: time.lines.iter().map(|&(line, us)| LineRow { line, self_ms: ms(us) }).collect(),
        calls: None,
    }
}
