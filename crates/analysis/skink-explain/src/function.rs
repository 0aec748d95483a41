//! One function's story: its compilations and deopts in order, and the time and decisions on each line.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use skink_profile::analysis::{FunctionWeight, ranked};
use skink_profile::decisions::{Compilation, Deopt, SourceLocation};
use skink_profile::text::counted;
use skink_profile::{Function, FunctionKind, Id, Profile};

use crate::engines::{has_known_words, is_optimized, is_optimizing_tier, meaning_of, own_words};
use crate::work::Work;

const NEAREST_NAMES: usize = 5;
const FIRST_HOSTS: usize = 3;

pub enum Lookup<'a> {
    /// The functions with exactly that name, the hottest first.
    Found(Vec<&'a FunctionWeight>),
    /// No function has that name. These are the most similar names.
    Missing(Vec<&'a str>),
}

/// Looks a function up by its name, or by the `FILE:LINE` of its definition. A suffix of the file's path will do.
pub fn find_function<'a>(profile: &'a Profile, times: &'a [FunctionWeight], name: &str) -> Lookup<'a> {
    let is_at = |function: &Function| {
        let (file, line) = name.rsplit_once(':')?;
        Some(function.file.as_ref()?.ends_with(file) && function.line? == line.parse::<u32>().ok()?)
    };
    let functions = || times.iter().map(|time| (time, &profile.functions[time.function]));
    let found: Vec<_> = functions()
        .filter(|(_, function)| function.name == name || is_at(function) == Some(true))
        .map(|(time, _)| time)
        .collect();
    if !found.is_empty() {
        return Lookup::Found(found);
    }
    let wanted = name.to_lowercase();
    let likeness = |function: &Function| {
        let lowercase = function.name.to_lowercase();
        let bonus = f64::from(u8::from(lowercase.contains(&wanted)))
            + 0.1 * f64::from(u8::from(function.kind == FunctionKind::Guest));
        strsim::jaro_winkler(&lowercase, &wanted) + bonus
    };
    let mut nearest: Vec<_> =
        functions().map(|(_, function)| (likeness(function), &*function.name)).collect();
    nearest.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    nearest.dedup_by_key(|(_, name)| *name);
    let least = nearest.first().map_or(0.0, |&(best, _)| best.min(1.0) - 0.15);
    Lookup::Missing(
        nearest
            .into_iter()
            .take(NEAREST_NAMES)
            .filter(|&(likeness, _)| likeness >= least)
            .map(|(_, name)| name)
            .collect(),
    )
}

pub struct Event {
    pub time_us: u64,
    pub text: String,
    pub location: Option<SourceLocation>,
}

#[derive(Default)]
pub struct LineStory {
    /// The line's self time, including the builtins and native code that it calls.
    pub self_weight: u64,
    /// The line's time, including everything that it calls.
    pub total_weight: u64,
    /// Indexes into the profile's optimizations.
    pub records: Vec<usize>,
    /// Indexes into the profile's deopts.
    pub deopts: Vec<usize>,
}

pub struct FunctionStory {
    pub history: Vec<Event>,
    /// The functions that it was inlined into, each with the time that was sampled there.
    pub inlined_into: Vec<(Id<Function>, u64)>,
    /// The functions that called it from optimized code without inlining it.
    pub called_from: Vec<(Id<Function>, u64)>,
    pub lines: BTreeMap<u32, LineStory>,
    /// The part of its self time that has no line.
    pub unplaced_us: u64,
}

pub fn story(profile: &Profile, function: Id<Function>) -> FunctionStory {
    let (mut lines, mut unplaced_us) = (BTreeMap::<u32, LineStory>::new(), 0);
    let (mut inlined_into, mut called_from) = (Vec::new(), Vec::new());
    for spent in &Work::new(profile).spent {
        let frames: Vec<_> = profile.frames_of(spent.stack).collect();
        let mut running_lines: Vec<_> =
            frames.iter().filter(|frame| frame.function == function).filter_map(|frame| frame.line).collect();
        running_lines.sort_unstable();
        running_lines.dedup();
        running_lines.into_iter().for_each(|line| lines.entry(line).or_default().total_weight += spent.us);
        let self_frame = [Some(spent.stack), spent.guest]
            .into_iter()
            .flatten()
            .map(|stack| profile.leaf(stack))
            .find(|frame| frame.function == function);
        match self_frame.map(|frame| frame.line) {
            Some(Some(line)) => lines.entry(line).or_default().self_weight += spent.us,
            Some(None) => unplaced_us += spent.us,
            None => {}
        }
        let Some(index) = frames.iter().position(|frame| frame.function == function) else { continue };
        match (frames[index].inlining, frames.get(index + 1)) {
            (Some(inlining), _) => inlined_into.push((inlining.host, spent.us)),
            (None, Some(caller)) if is_optimized(profile, caller) => {
                called_from.push((caller.function, spent.us))
            }
            _ => {}
        }
    }
    for ((_, number), decided) in
        decided_lines(profile).into_iter().filter(|((owner, _), _)| *owner == function)
    {
        let line = lines.entry(number).or_default();
        (line.records, line.deopts) = (decided.records, decided.deopts);
    }
    FunctionStory {
        history: history(profile, function),
        inlined_into: ranked(inlined_into),
        called_from: ranked(called_from),
        lines,
        unplaced_us,
    }
}

/// Returns every function's lines that have records or deopts, without their times.
pub fn decided_lines(profile: &Profile) -> FxHashMap<(Id<Function>, u32), LineStory> {
    let (mut lines, decisions) = (FxHashMap::<_, LineStory>::default(), &profile.decisions);
    let key = |location: &SourceLocation| Some((location.function, location.line?));
    for (index, record) in decisions.optimizations.iter().enumerate() {
        if let Some(key) = key(&record.locations[0]) {
            lines.entry(key).or_default().records.push(index);
        }
    }
    for (index, deopt) in decisions.deopts.iter().enumerate() {
        if let Some(key) = key(&deopt.locations[0]) {
            lines.entry(key).or_default().deopts.push(index);
        }
    }
    lines
}

pub fn history(profile: &Profile, function: Id<Function>) -> Vec<Event> {
    let (decisions, name) = (&profile.decisions, |id| &*profile.functions[id].name);
    // A small helper is inlined in hundreds of places, which would bury its own story.
    let mut hosts = FxHashSet::default();
    let compiled = |Compilation { function: host, tier, time_us, bytes, inlined }: &Compilation| {
        let own = inlined.iter().filter(|_| *host == function);
        let mut callees: Vec<_> = own.map(|call| name(call.callee)).collect();
        callees.sort_unstable();
        callees.dedup();
        let call = inlined.iter().find(|call| call.callee == function).filter(|_| *host != function);
        let text = match (*host == function, callees.is_empty()) {
            (false, _) if call.is_none() || hosts.len() == FIRST_HOSTS || !hosts.insert(*host) => {
                return None;
            }
            (false, _) => format!("inlined into {} by {tier}", name(*host)),
            (true, true) => format!("compiled for {tier}, {bytes} bytes"),
            (true, false) => {
                format!("compiled for {tier}, {bytes} bytes, with {} inlined", callees.join(", "))
            }
        };
        Some(Event { time_us: *time_us, text, location: call.map(|call| call.at) })
    };
    let deoptimized = |deopt: &Deopt| {
        deopt.locations.iter().find(|location| location.function == function)?;
        let tier = deopt.compilation.map_or("optimized", |index| &decisions.compilations[index].tier);
        let whose = if deopt.host() == function {
            format!("its {tier} code")
        } else {
            format!("the {tier} code of {}", name(deopt.host()))
        };
        let times =
            if deopt.count > 1 { format!(" {}", counted(deopt.count, "time")) } else { String::new() };
        let text = if has_known_words(profile, deopt) {
            format!("left {whose}{times}: {} ({})", meaning_of(profile, deopt).0, own_words(deopt))
        } else {
            format!("left {whose}{times} ({})", own_words(deopt))
        };
        Some(Event { time_us: deopt.first_us, text, location: Some(deopt.locations[0]) })
    };
    let disabled = decisions
        .disabled_optimizations
        .iter()
        .filter(|disabled| disabled.may_be_of(&profile.functions[function]));
    let is_optimized_after = |time_us| {
        decisions.compilations.iter().any(|later| {
            later.function == function && later.time_us > time_us && is_optimizing_tier(profile, &later.tier)
        })
    };
    let disabled = disabled.filter(|disabled| !is_optimized_after(disabled.time_us)).map(|disabled| Event {
        time_us: disabled.time_us,
        text: match disabled.file {
            Some(_) => format!("optimization was disabled ({})", disabled.reason),
            None => format!("optimization was disabled for a function of this name ({})", disabled.reason),
        },
        location: None,
    });

    // An engine that does not report its compilations still shows its tiers in samples.
    let mut first_seen = BTreeMap::new();
    if !decisions.compilations.iter().any(|compiled| compiled.function == function) {
        for sample in profile.samples() {
            for tier in profile
                .frames_of(sample.stack)
                .filter(|frame| frame.function == function)
                .filter_map(|frame| frame.tier)
            {
                let seen = first_seen.entry(&profile.tiers[tier].0).or_insert(sample.time_us);
                *seen = sample.time_us.min(*seen);
            }
        }
    }
    let seen = first_seen.into_iter().map(|(tier, time_us)| Event {
        time_us,
        text: format!("first sampled in {tier}"),
        location: None,
    });

    let compilations = decisions.compilations.iter().filter_map(compiled);
    let mut events: Vec<_> = compilations
        .chain(decisions.deopts.iter().filter_map(deoptimized))
        .chain(disabled)
        .chain(seen)
        .collect();
    events.sort_by_key(|event| event.time_us);
    events
}
