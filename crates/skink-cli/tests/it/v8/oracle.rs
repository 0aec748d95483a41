//! What Skink reads from the heap, against the log that V8 writes in the same run.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use skink_profile::{Category, Function, FunctionKind, Id, Profile};
use xtask::tools::{self, node};

use crate::support::*;

const LOG_FLAGS: &str = "--log-code --log-deopt --log-source-code --no-logfile-per-isolate --logfile=v8.log";

/// As `log_facts.js` writes it.
fn label(profile: &Profile, function: Id<Function>) -> Option<String> {
    let Function { name, file, line, column, .. } = &profile.functions[function];
    let name = if ["(anonymous)", "(top level)"].contains(&name.as_str()) { "" } else { name };
    let file = file.as_deref().map(|file| if file.starts_with("[eval") { "[eval]" } else { file })?;
    Some(format!("{name} {file}:{}:{}", (*line)?, (*column)?))
}

/// Node.js's own modules come from its snapshot, of which the log has neither text nor positions.
fn is_programs(function: &Function) -> bool {
    let is_own = |file: &str| !file.starts_with("node:") && !file.starts_with("wasm:");
    function.kind == FunctionKind::Guest && function.file.as_deref().is_some_and(is_own)
}

fn inline_stacks(profile: &Profile) -> BTreeSet<String> {
    let stack = |(id, _)| {
        let depth = usize::from(profile.leaf(id).inlining?.depth);
        let frames = profile.frames_of(id).take(depth + 1).map(|frame| {
            let function = Some(frame.function).filter(|&id| is_programs(&profile.functions[id]))?;
            Some(format!("{}@{}", label(profile, function)?, frame.line.unwrap_or(0)))
        });
        Some(frames.collect::<Option<Vec<_>>>()?.join(" < "))
    };
    profile.stacks.iter().filter_map(stack).collect()
}

fn eager_deopts(profile: &Profile) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    for deopt in profile.decisions.deopts.iter().filter(|deopt| deopt.kind == "deopt-eager") {
        let locations = deopt.locations.iter().filter_map(|at| Some(format!("{}:{}", at.line?, at.column?)));
        let key = format!("{} at {}", deopt.reason, Vec::from_iter(locations).join(" "));
        *counts.entry(key).or_default() += deopt.count;
    }
    counts
}

fn agrees_with_the_log(major: u32, arguments: Vec<OsString>) {
    let sandbox = Sandbox::new();
    let mut command = Vec::from_iter([node(major).into()]);
    command.extend(LOG_FLAGS.split(' ').map(OsString::from));
    // The log lacks Maglev's positions in one version and misplaces peeled loops in the later ones, and Skink corrects both.
    match major {
        23 => command.push("--no-maglev".into()),
        24.. => command.push("--no-maglev-loop-peeling".into()),
        _ => {}
    }
    succeed(&mut sandbox.recorder("--quiet", &[command, arguments].concat()));
    let profile = sandbox.profile();
    let read_log = succeed(sandbox.command(node(24)).arg(program("v8/log_facts.js")).arg("v8.log"));
    let facts: BTreeMap<String, Vec<String>> = serde_json::from_slice(&read_log.stdout).unwrap();

    let functions = profile.functions.iter().filter(|(_, function)| is_programs(function));
    let names = BTreeSet::from_iter(functions.map(|(id, it)| label(&profile, id).unwrap_or(it.name.clone())));
    let logged = BTreeSet::from_iter(facts["functions"].iter().cloned());
    assert!(names.len() > 100, "Node {major}: {names:?}");
    assert_eq!(Vec::from_iter(names.difference(&logged)), [""; 0], "Node {major}: names");

    // The log's positions are those of instructions. A caller's own line is that of its inlined call, and a frame in a
    // deopt exit has the exit's, so the innermost line is left out.
    let without_line = |stack: &String| {
        let (innermost, callers) = stack.split_once(" < ")?;
        Some(format!("{} < {callers}", innermost.rsplit_once('@')?.0))
    };
    let mut logged = BTreeSet::new();
    for stack in &facts["stacks"] {
        let suffixes = std::iter::once(0).chain(stack.match_indices(" < ").map(|(at, _)| at + 3));
        logged.extend(suffixes.map(|start| stack[start..].to_owned()));
    }
    let found = inline_stacks(&profile);
    let calls = BTreeSet::from_iter(logged.iter().filter_map(without_line));
    let strange = found.iter().filter(|stack| !calls.contains(&without_line(stack).unwrap()));
    assert!(found.len() > 10, "Node {major}: {found:?}");
    assert_eq!(Vec::from_iter(strange), [""; 0], "Node {major}: inline stacks");
    assert!(found.intersection(&logged).count() * 100 >= found.len() * 95, "Node {major}: innermost lines");

    let mut logged = BTreeMap::new();
    facts["deopts"].iter().for_each(|deopt| *logged.entry(deopt.clone()).or_default() += 1);
    let found = eager_deopts(&profile);
    let differences = logged.keys().chain(found.keys()).filter(|&key| logged.get(key) != found.get(key));
    let differences = Vec::from_iter(differences.map(|key| (key, logged.get(key), found.get(key))));
    assert!(logged.len() > 10 && differences.is_empty(), "Node {major}: logged and found: {differences:?}");

    let (mut javascript, mut unknown) = (0, 0);
    for frame in profile.samples().flat_map(|sample| profile.frames_of(sample.stack)) {
        let function = &profile.functions[frame.function];
        javascript +=
            u32::from(frame.category == Category::JavaScript && function.kind == FunctionKind::Guest);
        unknown += u32::from(function.name == "[unknown]");
    }
    println!(
        "Node {major}: {} names, {} deopts, {unknown} of {javascript} unknown",
        names.len(),
        facts["deopts"].len()
    );
    assert!(unknown * 1000 < javascript, "Node {major}: {unknown} of {javascript} frames are unknown");
}

fn octane() -> Vec<OsString> {
    words![xtask::workspace().join("xtask/programs/octane.js"), tools::octane(), "0.02"].to_vec()
}

#[test]
fn tsc_on_the_oldest_and_newest_versions() {
    [20, 26].into_iter().for_each(|major| agrees_with_the_log(major, tools::tsc_arguments()));
}

#[test]
fn tsc_and_octane_on_node_24() {
    agrees_with_the_log(24, tools::tsc_arguments());
    agrees_with_the_log(24, octane());
}

#[test]
#[ignore = "CI has no time for every version: cargo xtask test -- --ignored"]
fn tsc_and_octane_on_every_version() {
    for major in 20..=26 {
        agrees_with_the_log(major, tools::tsc_arguments());
        // Node.js 20 and 21 report no code for asm.js, so there it has to run as JavaScript.
        let flags = if major < 22 { vec!["--no-validate-asm".into()] } else { Vec::new() };
        agrees_with_the_log(major, [flags, octane()].concat());
    }
}
