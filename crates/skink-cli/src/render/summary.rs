//! The one screen after `record`, and the parts of it that `report` shows too.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use skink_explain::{GROWING_HEAP, UNJUDGED_GROWTH, notes};
use skink_profile::analysis::{Filter, category_weights, function_weights, remove_idle_waits, wait_weights};
use skink_profile::notes::MODULE_LOADER;
use skink_profile::text::{printable, shell_words};
use skink_profile::trace::ranking;
use skink_profile::{Category, FunctionKind, Measure, Profile};

use super::findings::stake;
use super::heading::heading;
use super::layout::{Layout, duration, percent, warnings};
use super::requests::route_table;
use super::table::{self, Section};
use super::{calls, groups, memory};
use crate::DEFAULT_PROFILE;

const TOP_FUNCTIONS: usize = 8;
const TOP_NATIVE_FUNCTIONS: usize = 3;
const MAX_WARNINGS: usize = 5;
const TOP_FINDINGS: usize = 2;
const TOP_ROUTES: usize = 8;
/// Less time in the queue of a thread pool is not mentioned.
const NOTABLE_QUEUED_US: u64 = 100_000;

/// A summary can be prepared while the profile is being saved, since only its last lines depend on the saved path.
pub struct Summary<'a> {
    text: Vec<u8>,
    profile: Cow<'a, Profile>,
    next: Next,
}

/// The command that a summary suggests.
#[derive(Clone, Copy, Default, PartialEq)]
enum Next {
    Explain,
    /// It has the value of `--by`.
    Groups(&'static str),
    #[default]
    Tree,
}

impl<'a> Summary<'a> {
    pub fn new(mut profile: Cow<'a, Profile>, layout: &Layout) -> Self {
        let mut text = Vec::new();
        let next = body(&mut text, &mut profile, layout).unwrap_or_default();
        Summary { text, profile, next }
    }

    pub fn text(&self, saved_as: Option<&Path>) -> Vec<u8> {
        let mut text = self.text.clone();
        if let Some(path) = saved_as {
            _ = next_step(&mut text, &self.profile, path, self.next);
        }
        text
    }
}

fn body(out: &mut impl Write, profile: &mut Cow<Profile>, layout: &Layout) -> io::Result<Next> {
    writeln!(out)?;
    heading(out, profile, layout)?;
    // Findings rely on native frames, so they are found before `top_functions` folds those away.
    let findings = if profile.trace.is_some() { Vec::new() } else { skink_explain::findings(profile) };
    if profile.run.requests {
        route_table(out, profile, TOP_ROUTES, layout)?;
        writeln!(out)?;
    }
    if profile.run.allocation_interval > 0 {
        memory::allocations(out, profile, layout)?;
    }
    let (mut curves, mut grouping) = (Vec::new(), None);
    memory::curves(&mut curves, profile, layout)?;
    for note in notes(profile).into_iter().filter(|note| [GROWING_HEAP, UNJUDGED_GROWTH].contains(note)) {
        writeln!(curves, "{note}")?;
    }
    if profile.trace.is_some() {
        top_calls(out, profile.to_mut(), layout)?;
    } else if profile.samples().next().is_none() {
        if profile.run.paused_us() > profile.run.duration_us / 2 {
            writeln!(out, "Nothing was sampled: the recording was paused.")?
        } else if profile.run.earlier_us > 0 {
            writeln!(out, "This last part of the recording has no samples.")?
        } else {
            writeln!(out, "The program used too little CPU time to be sampled.")?
        }
    } else {
        let idle_us =
            if profile.measure == Measure::ElapsedTime { remove_idle_waits(profile.to_mut()) } else { 0 };
        let sections = top_functions(profile, layout);
        grouping = groups::overview(out, profile, layout)?;
        table::functions(out, &sections, layout)?;
        categories(out, profile)?;
        out.write_all(&curves)?;
        if idle_us > 0 {
            writeln!(out, "These shares leave out {} in which threads were idle.", duration(idle_us))?;
        }
    }
    let queued_us = profile.other_samples(&Measure::QueuedTime).map(|sample| sample.weight).sum();
    if queued_us >= NOTABLE_QUEUED_US {
        writeln!(
            out,
            "Jobs waited at least {} in all for the thread pool. `skink report --measure queued` says whose.",
            duration(queued_us)
        )?;
    }
    for finding in findings.iter().take(TOP_FINDINGS + usize::from(profile.run.requests)) {
        let line = format!(
            "finding: {} [{}] {}",
            printable(&finding.title),
            stake(profile, finding),
            layout.location(profile, finding.location)
        );
        writeln!(out, "{}", layout.fit(&line))?;
    }
    let all = &profile.run.warnings;
    warnings(out, &all[..all.len().min(MAX_WARNINGS)])?;
    if all.len() > MAX_WARNINGS {
        writeln!(out, "warning: ... and {} more, which `skink report` lists.", all.len() - MAX_WARNINGS)?;
    }
    Ok(if findings.is_empty() { grouping.map_or(Next::Tree, Next::Groups) } else { Next::Explain })
}

fn top_calls(out: &mut impl Write, profile: &mut Profile, layout: &Layout) -> io::Result<()> {
    // Time sampled in builtins is attributed to their caller, as it is when calls are timed.
    let is_counted = profile.trace.as_ref().is_some_and(|trace| !trace.is_timed);
    let has_native =
        ranking(profile).keys().any(|&function| profile.functions[function].kind == FunctionKind::Native);
    Filter { guest_only: is_counted && !has_native, ..Default::default() }.apply(profile);
    let Some(trace) = &profile.trace else { return Ok(()) };
    if trace.threads.is_empty() {
        let text = "No function was traced. Skink traces the JavaScript files and WebAssembly that Node.js and gjs load, \
                    C and C++ built with -finstrument-functions, and programs with Skink's probes.";
        layout.paragraph(out, "", text)?;
    } else {
        calls::call_ranking(out, profile, trace, (None, TOP_FUNCTIONS + TOP_NATIVE_FUNCTIONS), layout)?;
    }
    calls::omissions(out, trace, layout)
}

/// In a JavaScript program most self time is in builtins and the engine, which its author cannot change.
/// So there the main list has the JavaScript functions, each with the native code that it calls.
fn top_functions(profile: &mut Cow<Profile>, layout: &Layout) -> Vec<Section> {
    let top = |profile: &Profile, title, kind: Option<FunctionKind>, count| {
        let mut weights = function_weights(profile);
        weights.retain(|weight| {
            // Once native frames are folded away, the pool's note has the time of all its jobs.
            let function = &profile.functions[weight.function];
            let is_work =
                function.marks_pool_job() || function.marks_loading() || function.name == MODULE_LOADER;
            weight.self_weight > 0 && kind.is_none_or(|kind| function.kind == kind || is_work)
        });
        Section::new(title, profile, &weights[..weights.len().min(count)], layout)
    };
    if !has_guest_functions(profile) {
        return vec![top(profile, "Function", None, TOP_FUNCTIONS + TOP_NATIVE_FUNCTIONS)];
    }
    let native = top(profile, "Native and builtins", Some(FunctionKind::Native), TOP_NATIVE_FUNCTIONS);
    if let Cow::Borrowed(whole) = profile {
        *profile = Cow::Owned(samples_of(whole));
    }
    Filter { guest_only: true, fold_internals: true, ..Default::default() }.apply(profile.to_mut());
    let is_javascript = profile.frames.values().any(|frame| frame.category == Category::JavaScript);
    let title = if is_javascript { "JavaScript + builtins" } else { "Guest + native calls" };
    vec![top(profile, title, Some(FunctionKind::Guest), TOP_FUNCTIONS), native]
}

/// Copies the profile without the decisions and the source lines, which are large and which the tables do not show.
fn samples_of(profile: &Profile) -> Profile {
    Profile {
        run: profile.run.clone(),
        measure: profile.measure.clone(),
        categories: profile.categories.clone(),
        libraries: profile.libraries.clone(),
        tiers: profile.tiers.clone(),
        functions: profile.functions.clone(),
        frames: profile.frames.clone(),
        stacks: profile.stacks.clone(),
        contexts: profile.contexts.clone(),
        threads: profile.threads.clone(),
        event_loops: profile.event_loops.clone(),
        ..Default::default()
    }
}

fn has_guest_functions(profile: &Profile) -> bool {
    profile.functions.values().any(|function| function.kind == FunctionKind::Guest)
}

pub fn categories(out: &mut impl Write, profile: &Profile) -> io::Result<()> {
    let total_weight = profile.total_weight();
    let shares = category_weights(profile).into_iter().map(|(category, weight)| {
        (printable(profile.categories.name(category)), percent(weight, total_weight))
    });
    let shares: Vec<_> = shares
        .filter(|&(_, share)| share >= 0.5)
        .map(|(name, share)| format!("{name} {share:.0}%"))
        .collect();
    writeln!(out, "\n{}", shares.join(", "))?;
    let waits = wait_weights(profile)
        .into_iter()
        .map(|(state, weight)| (state.name(), percent(weight, total_weight)));
    let waits = Vec::from_iter(
        waits.filter(|&(_, share)| share >= 0.5).map(|(name, share)| format!("{name} {share:.0}%")),
    );
    if waits.is_empty() { Ok(()) } else { writeln!(out, "Waiting by kind: {}", waits.join(", ")) }
}

fn next_step(out: &mut impl Write, profile: &Profile, path: &Path, next: Next) -> io::Result<()> {
    let run = &profile.run;
    let name = path.to_string_lossy();
    // A name that starts with a dash would be read as an option.
    let argument = if name.starts_with('-') { format!("./{name}") } else { name.clone().into_owned() };
    let mut command = vec!["skink", if next == Next::Explain { "explain" } else { "report" }];
    if name != DEFAULT_PROFILE {
        command.push(&argument);
    }
    // With --wall, most of the time belongs to helper threads that sleep.
    let main_thread = profile.busiest_thread().filter(|_| run.wall && profile.threads.len() > 1);
    let tid = main_thread.map(|index| profile.threads[index].tid.to_string());
    let is_timed = profile.trace.as_ref().is_some_and(|trace| trace.is_timed);
    if let Next::Groups(grouping) = next {
        command.extend(["--by", grouping]);
        command.extend((grouping == "package").then_some("--js-only"));
    } else if next == Next::Tree {
        command.push("--tree");
        if has_guest_functions(profile) && !is_timed {
            command.push("--js-only");
        }
        if let Some(tid) = &tid {
            command.extend(["--thread", tid]);
        }
    }
    writeln!(out, "\nSaved {}, which `skink view` and profiler.firefox.com open.", printable(&name))?;
    if !run.wall && profile.trace.is_none() && run.mostly_waited() {
        writeln!(out, "The program mostly waited. To see where, record it with --wall.")?;
    }
    let is_node = run.engines.iter().any(|engine| engine.starts_with("V8"));
    if run.requests {
        writeln!(out, "`skink report --requests` says what each route waited for.")?;
    } else if is_node && profile.trace.is_none() && profile.event_loops.iter().any(|found| found.is_service) {
        writeln!(
            out,
            "The program listened on a socket. For the time of each HTTP route, record it with --requests."
        )?;
    }
    if let Some(cause) = run.lack_of_cpu() {
        writeln!(out, "{cause}")?;
    }
    writeln!(out, "Next: {}", printable(&shell_words(command)))
}
