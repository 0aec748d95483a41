//! `report --json`. Programs depend on these names: add to them, but never change one.

use std::io::{self, Write};

use serde::Serialize;
use skink_profile::analysis::{
    FunctionWeight, Group, TreeNode, category_weights, function_weights, marker_totals,
};
use skink_profile::trace::{CallNode, ranking};
use skink_profile::{Clock, Profile};

use super::calls_json::{self, Calls, LogRow};
use super::json_values::{Amount, Identity, identity, ms};
use super::requests_json;
use crate::measure;

/// The optional parts of a report.
#[derive(Default)]
pub struct Parts {
    pub tree: Option<Vec<TreeNode>>,
    pub calls_tree: Option<Vec<CallNode>>,
    pub has_log: bool,
    pub has_requests: bool,
    /// Whether the functions are sorted by their total weight, and not by their self weight.
    pub is_by_total: bool,
    pub groups: Option<Vec<Group>>,
}

#[derive(Serialize)]
struct Report<'a> {
    command: &'a [String],
    exit_status: i32,
    duration_ms: f64,
    earlier_ms: f64,
    paused_ms: f64,
    runnable_ms: f64,
    throttled_ms: f64,
    measure: &'a str,
    measures: Vec<String>,
    unit: &'static str,
    /// It is null unless the measure is thread time, and so is `sampling`.
    cpu_ms: Option<f64>,
    #[serde(flatten)]
    total: Amount,
    engines: &'a [String],
    imported_from: Option<&'a str>,
    sampling: Option<Sampling>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    requests: Option<Vec<serde_json::Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<Vec<GroupRow<'a>>>,
}

#[derive(Serialize)]
struct GroupRow<'a> {
    name: &'a str,
    depth: usize,
    #[serde(flatten)]
    self_amount: Amount,
    #[serde(flatten)]
    total: Amount,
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
    #[serde(flatten)]
    amount: Amount,
}

#[derive(Serialize)]
struct ThreadRow<'a> {
    pid: u32,
    tid: u32,
    process: &'a str,
    name: &'a str,
    #[serde(flatten)]
    total: Amount,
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
struct FunctionRow<'a> {
    #[serde(flatten)]
    identity: Identity<'a>,
    #[serde(flatten)]
    self_amount: Amount,
    #[serde(flatten)]
    total: Amount,
    #[serde(flatten)]
    inlined: Amount,
    tiers: Vec<Share<'a>>,
    lines: Vec<LineRow>,
    #[serde(flatten)]
    calls: Option<Calls<'a>>,
}

#[derive(Serialize)]
struct LineRow {
    line: u32,
    #[serde(flatten)]
    self_amount: Amount,
}

#[derive(Serialize)]
struct TreeRow<'a> {
    depth: usize,
    #[serde(flatten)]
    identity: Identity<'a>,
    #[serde(flatten)]
    self_amount: Amount,
    #[serde(flatten)]
    total: Amount,
    inlined: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    calls: Option<u64>,
}

pub fn json(out: &mut impl Write, profile: &Profile, parts: &Parts) -> io::Result<()> {
    let (run, counts) = (&profile.run, &profile.run.counts);
    let (unit, is_time) = (profile.measure.unit(), profile.measure.is_thread_time());
    let threads = profile.threads.iter().map(|thread| ThreadRow {
        pid: thread.pid,
        tid: thread.tid,
        process: &thread.process,
        name: &thread.name,
        total: Amount::new("total_", thread.samples.iter().map(|sample| sample.weight).sum(), unit),
    });
    let markers = marker_totals(profile).into_iter().map(|total| MarkerRow {
        name: total.name,
        category: profile.categories.name(total.category),
        count: total.count,
        total_ms: ms(total.total_us),
        longest_ms: ms(total.longest_us),
    });
    let counters = profile.counters.iter().filter_map(|counter| {
        let [min, max, last] = counter.extremes_and_last()?;
        Some(CounterRow { name: &counter.name, pid: counter.pid, min, max, last })
    });
    let tree_row = |node: &TreeNode| TreeRow {
        depth: node.depth,
        identity: identity(profile, &profile.functions[node.function]),
        self_amount: Amount::new("self_", node.self_weight, unit),
        total: Amount::new("total_", node.total_weight, unit),
        inlined: node.inlined,
        calls: None,
    };
    let calls_row = |node: &CallNode| TreeRow {
        depth: node.depth,
        identity: identity(profile, &profile.functions[node.function]),
        self_amount: Amount::of_ns("self_", node.self_ns),
        total: Amount::of_ns("total_", node.total_ns),
        inlined: false,
        calls: Some(node.calls),
    };
    let calls_tree = parts.calls_tree.as_ref().map(|nodes| nodes.iter().map(calls_row).collect());
    let mut functions = function_rows(profile);
    if parts.is_by_total {
        functions.sort_by(|one, other| other.total.value.total_cmp(&one.total.value));
    }
    let report = Report {
        command: &run.command,
        exit_status: run.exit_status,
        duration_ms: ms(run.duration_us),
        earlier_ms: ms(run.earlier_us),
        paused_ms: ms(run.paused_us()),
        runnable_ms: ms(run.runnable_us),
        throttled_ms: ms(run.throttled_us),
        measure: measure::key(&profile.measure),
        measures: profile.measures().iter().map(|measure| measure::key(measure).to_owned()).collect(),
        unit: measure::unit_key(unit),
        cpu_ms: is_time.then(|| ms(run.cpu_us)),
        total: Amount::new("total_", profile.total_weight(), unit),
        engines: &run.engines,
        imported_from: run.imported_from.as_deref(),
        sampling: is_time.then(|| Sampling {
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
        }),
        warnings: &run.warnings,
        categories: category_weights(profile)
            .into_iter()
            .map(|(category, weight)| Share {
                name: profile.categories.name(category),
                amount: Amount::new("", weight, unit),
            })
            .collect(),
        threads: threads.collect(),
        markers: markers.collect(),
        counters: counters.collect(),
        functions,
        tree: calls_tree.or_else(|| Some(parts.tree.as_ref()?.iter().map(tree_row).collect())),
        trace: profile.trace.as_ref().map(calls_json::summary),
        log: profile.trace.as_ref().filter(|_| parts.has_log).map(|trace| calls_json::log(profile, trace)),
        requests: parts.has_requests.then(|| requests_json::requests(profile)),
        groups: parts.groups.as_ref().map(|groups| {
            let rows = groups.iter().map(|group| GroupRow {
                name: &group.name,
                depth: group.depth,
                self_amount: Amount::new("self_", group.self_weight, unit),
                total: Amount::new("total_", group.total_weight, unit),
            });
            rows.collect()
        }),
    };
    serde_json::to_writer_pretty(&mut *out, &report)?;
    writeln!(out)
}

/// For a trace, the rows include every function that was entered, with or without samples.
fn function_rows(profile: &Profile) -> Vec<FunctionRow<'_>> {
    let mut weights = function_weights(profile);
    let Some(trace) = &profile.trace else {
        return weights.iter().map(|weight| function_row(profile, weight)).collect();
    };
    let (traced, mut is_sampled) = (ranking(profile), vec![false; profile.functions.len()]);
    weights.retain(|weight| !trace.is_timed || traced.contains_key(&weight.function));
    weights.iter().for_each(|weight| is_sampled[weight.function.index()] = true);
    weights.extend(
        traced
            .keys()
            .filter(|function| !is_sampled[function.index()])
            .map(|&function| FunctionWeight::none(function)),
    );
    let row = |weight: &FunctionWeight| {
        let sampled = FunctionRow { calls: Some(Calls::default()), ..function_row(profile, weight) };
        let Some(row) = traced.get(&weight.function) else { return sampled };
        let (self_amount, total) =
            (Amount::of_ns("self_", row.sums.self_ns), Amount::of_ns("total_", row.sums.total_ns));
        FunctionRow { self_amount, total, calls: Some(calls_json::calls(profile, trace, row)), ..sampled }
    };
    let mut rows: Vec<_> = weights.iter().map(row).collect();
    rows.sort_by(|one, other| other.self_amount.value.total_cmp(&one.self_amount.value));
    rows
}

fn function_row<'a>(profile: &'a Profile, weight: &FunctionWeight) -> FunctionRow<'a> {
    let unit = profile.measure.unit();
    FunctionRow {
        identity: identity(profile, &profile.functions[weight.function]),
        self_amount: Amount::new("self_", weight.self_weight, unit),
        total: Amount::new("total_", weight.total_weight, unit),
        inlined: Amount::new("inlined_", weight.inlined_weight, unit),
        tiers: weight
            .tiers
            .iter()
            .map(|&(tier, part)| Share { name: &profile.tiers[tier].0, amount: Amount::new("", part, unit) })
            .collect(),
        lines: weight
            .lines
            .iter()
            .map(|&(line, part)| LineRow { line, self_amount: Amount::new("self_", part, unit) })
            .collect(),
        calls: None,
    }
}
