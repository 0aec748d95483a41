//! Reconciles the samples that were taken during a trace with the traced functions.

use rustc_hash::FxHashMap;
use skink_profile::analysis::function_weights;
use skink_profile::{Category, Frame, Function, FunctionKind, Id, Inlining, Profile, Run, Stack, Tier};
use skink_trace_memory::records::Language;
use skink_trace_memory::{LOADER_SCRIPT, PROBES_SCRIPT, REWRITER_THREAD};

use crate::functions::Functions;

/// A timed trace takes its times from the probes alone. So this discards the samples, and returns each function's
/// main tier.
pub fn keep_tiers(profile: &mut Profile) -> FxHashMap<Id<Function>, Id<Tier>> {
    let tiers = function_weights(profile)
        .into_iter()
        .filter_map(|time| Some((time.function, time.tiers.first()?.0)))
        .collect();
    let Profile { run, libraries, functions, tiers: tier_names, .. } = std::mem::take(profile);
    *profile = Profile {
        run: Run { pauses: Vec::new(), ..run },
        libraries,
        functions,
        tiers: tier_names,
        ..Profile::default()
    };
    tiers
}

/// What happens to a sampled function.
#[derive(Clone, Copy)]
enum Fate {
    Becomes(Id<Function>),
    /// The function only forwards a call, so its frames are removed.
    Hidden,
    /// The function is a probe or other work of the trace agent, so its samples are removed.
    Subtracted,
}

/// Merges each sampled function with its traced counterpart, and removes the samples in probes. Returns the time of
/// those samples in nanoseconds.
pub fn join(profile: &mut Profile, functions: &Functions) -> u64 {
    let fates = fates(profile, functions);
    let joined = |id: Id<Function>| if let Fate::Becomes(id) = fates[id.index()] { id } else { id };
    // For each old stack: its parent, and whether it is inside a probe.
    let parents = Vec::from_iter(profile.stacks.values().map(|stack| stack.parent));
    let mut is_in_probe: Vec<bool> = Vec::with_capacity(parents.len());
    let remains = profile.stacks.rebuild(|id, stack| {
        let frame = profile.frames[stack.frame];
        let is_called_by_probe = parents[id.index()].is_some_and(|parent| is_in_probe[parent.index()]);
        let fate = &fates[frame.function.index()];
        let function = match *fate {
            // A probe that relays an iterator calls back into the program.
            Fate::Becomes(function)
                if !is_called_by_probe || profile.functions[function].kind == FunctionKind::Guest =>
            {
                Some(function)
            }
            _ => None,
        };
        is_in_probe.push(matches!(fate, Fate::Subtracted) || (function.is_none() && is_called_by_probe));
        let inlining = frame.inlining.map(|inlining| Inlining { host: joined(inlining.host), ..inlining });
        Some(Stack { frame: profile.frames.add(Frame { function: function?, inlining, ..frame }), ..stack })
    });
    let mut subtracted_us = 0;
    for thread in &mut profile.threads {
        let is_ours = thread.name == REWRITER_THREAD;
        thread.samples.retain_mut(|sample| match remains[sample.stack.index()] {
            Some(stack) if !is_ours && !is_in_probe[sample.stack.index()] => {
                sample.stack = stack;
                true
            }
            _ => {
                subtracted_us += sample.weight;
                false
            }
        });
        for samples in thread.other_samples.values_mut() {
            samples.retain_mut(|sample| {
                remains[sample.stack.index()].map(|stack| sample.stack = stack).is_some()
            });
        }
    }
    profile.threads.retain(|thread| !thread.samples.is_empty() || !thread.markers.is_empty());
    let markers = profile.threads.iter_mut().flat_map(|thread| &mut thread.markers);
    let functions =
        profile.decisions.functions_mut().chain(markers.filter_map(|marker| marker.function_mut()));
    functions.for_each(|function| *function = joined(*function));
    subtracted_us * 1000
}

/// Removes the suffix that a recording gives to a file's later versions. Probes differ between processes, so one text may
/// have several.
fn without_version(file: &str) -> &str {
    let is_hash = |suffix: &str| suffix.len() == 8 && suffix.bytes().all(|byte| byte.is_ascii_hexdigit());
    file.rsplit_once('#').filter(|(_, suffix)| is_hash(suffix)).map_or(file, |(name, _)| name)
}

fn fates(profile: &Profile, functions: &Functions) -> Vec<Fate> {
    let traced = |language| {
        let ids = functions.languages.iter().filter(move |&(_, &own)| own == language).map(|(&id, _)| id);
        let mut by_name = FxHashMap::<&str, Vec<Id<Function>>>::default();
        ids.for_each(|id| by_name.entry(&profile.functions[id].name).or_default().push(id));
        by_name
    };
    let (declared, wasm) = (traced(Language::Declared), traced(Language::WebAssembly));
    let mut is_wasm = vec![false; profile.functions.len()];
    for frame in profile.frames.values().filter(|frame| frame.category == Category::WebAssembly) {
        is_wasm[frame.function.index()] = true;
    }
    let only = |ids: &mut dyn Iterator<Item = Id<Function>>| ids.next().filter(|_| ids.next().is_none());
    let fate = |(id, function): (Id<Function>, &Function)| {
        let (name, file) = (function.name.as_str(), function.file.as_deref().map(without_version));
        let library = function.library.map(|library| profile.libraries[library].path.as_str());
        let is_trace_agent =
            |path: Option<&str>| path.is_some_and(|path| skink_preload::is_tracer(path.as_bytes()));
        if file == Some(PROBES_SCRIPT)
            || is_trace_agent(library)
            || name.starts_with("skink_probe::site::Probe::tell")
        {
            return Fate::Subtracted;
        }
        if file == Some(LOADER_SCRIPT) || is_trace_agent(file) {
            return Fate::Hidden;
        }
        let named = |table: &FxHashMap<&str, Vec<Id<Function>>>| {
            table.get(name).cloned().unwrap_or_default().into_iter()
        };
        let by_location =
            || functions.aliases.get(&(file?.to_owned(), function.line?, function.column?)).copied();
        let as_wasm = || only(&mut named(&wasm).filter(|_| is_wasm[id.index()]));
        // A probe may give a shorter path than the debug information or the JIT does.
        let as_declared = || {
            only(&mut named(&declared).filter(|&other| {
                let other = &profile.functions[other];
                let is_elsewhere =
                    file.zip(other.file.as_deref()).is_some_and(|(own, other)| !own.ends_with(other));
                function.kind != FunctionKind::Note && !is_elsewhere
            }))
        };
        Fate::Becomes(by_location().or_else(as_wasm).or_else(as_declared).unwrap_or(id))
    };
    profile.functions.iter().map(fate).collect()
}
