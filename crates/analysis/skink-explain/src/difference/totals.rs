//! One run's weights by category and by function. They are far smaller than its profile, so many runs can be kept.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use skink_profile::analysis::{Filter, ranked, self_weights};
use skink_profile::notes::{NO_CPU, STALLED, UNSAMPLED};
use skink_profile::trace::ranking;
use skink_profile::{Category, Frame, Function, FunctionKind, Id, Measure, Profile, Stack, Unit};

use crate::engines;
use crate::work::users_line;

pub type Map<K, V> = IndexMap<K, V, FxBuildHasher>;

/// The categories of time that says nothing about the program: each one's name, its leaves, and its words.
const UNATTRIBUTED: [(&str, &[&str], &str); 2] = [
    ("Not sampled", &[UNSAMPLED, STALLED], "Time that no sample covers"),
    ("Waiting for a CPU", &[NO_CPU], "Time without a CPU, as on a busy machine,"),
];

/// A function's identity, independent of any profile's tables.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    pub name: String,
    pub kind: FunctionKind,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    /// The library's file name, without its folder.
    pub library: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct FunctionTotals {
    /// Self weight by category. It includes native code that the function calls, since the JIT may inline that.
    pub categories: Map<String, u64>,
    pub tiers: Map<String, u64>,
    pub calls: Option<u64>,
    /// Each deopt's meaning and count, by the engine's kind and reason.
    pub deopts: Map<String, (&'static str, u64)>,
    /// Its first line's text and its main caller's name, which tell it from other functions of the same name.
    pub text: Option<String>,
    pub caller: Option<String>,
    /// Self weight by line, for a measure of bytes.
    pub lines: BTreeMap<u32, LineTotals>,
}

#[derive(Clone, Debug, Default)]
pub struct LineTotals {
    pub weight: u64,
    pub text: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub(super) functions: Map<Definition, FunctionTotals>,
    pub(super) categories: Map<String, u64>,
    pub(super) collections: usize,
    pub(super) measure: Measure,
    /// The weight that one sample stands for. It is 0 if the sampling noise is not known.
    pub(super) interval: f64,
}

impl Definition {
    pub(super) fn of(profile: &Profile, function: Id<Function>) -> Self {
        let Function { name, kind, file, line, column, library } = profile.functions[function].clone();
        let library = library.map(|library| profile.libraries[library].name().to_owned());
        Definition { name, kind, file, line, column, library }
    }

    /// Returns the function whose time includes a stack's, given the stack's innermost guest frame. Returns `None` for
    /// time that says nothing about the program.
    pub(super) fn charged_for(profile: &Profile, stack: Id<Stack>, guest: Option<Id<Stack>>) -> Option<Self> {
        let leaf = profile.leaf(stack);
        let category = category_of(profile, leaf);
        match (guest, leaf.category) {
            _ if unattributed(category).is_some() => None,
            // The names of the engine's internal functions would say no more than their category does.
            (None, Category::GarbageCollection | Category::Compilation) => {
                let (name, kind) = (format!("[{category} outside any function]"), FunctionKind::Note);
                Some(Definition { name, kind, file: None, line: None, column: None, library: None })
            }
            _ => Some(Definition::of(profile, profile.leaf(guest.unwrap_or(stack)).function)),
        }
    }
}

impl Totals {
    /// Returns totals that serve only for matching. They include the functions that have no self weight.
    pub(super) fn of_definitions(runs: &[Profile]) -> Self {
        let mut totals = Totals::default();
        for profile in runs {
            totals.add_samples(profile);
            profile.frames.values().for_each(|frame| _ = totals.function(profile, frame.function));
        }
        totals
    }

    pub fn of(mut profile: Profile, with_waits: bool) -> Self {
        drop_needless_waits(&mut profile, with_waits);
        let counts = &profile.run.counts;
        let interval_us = (counts.sampled_cpu_us as f64 / counts.cpu_samples.max(1) as f64)
            .max(1e6 / f64::from(profile.run.rate_hz.max(1)));
        let interval = match profile.measure.unit() {
            _ if profile.measure.is_thread_time() => interval_us,
            Unit::Bytes => profile.run.allocation_interval as f64,
            _ => 0.0,
        };
        let mut totals = Totals {
            collections: engines::collections(&profile),
            measure: profile.measure.clone(),
            interval,
            ..Totals::default()
        };
        totals.add_samples(&profile);
        for deopt in profile.decisions.deopts.iter().filter(|deopt| !engines::is_harmless(&profile, deopt)) {
            let (meaning, _) = engines::meaning_of(&profile, deopt);
            let deopts = &mut totals.function(&profile, deopt.locations[0].function).deopts;
            deopts.entry(engines::own_words(deopt)).or_insert((meaning, 0)).1 += deopt.count;
        }
        for (function, row) in ranking(&profile) {
            totals.function(&profile, function).calls = Some(row.sums.calls);
        }
        totals
    }

    /// Returns the totals of a measure of bytes, in which what the runtime and libraries allocate belongs to the line of
    /// the user's code that called them.
    pub fn of_users_code(mut profile: Profile, measure: Measure) -> Self {
        Filter { measure: Some(measure), ..Filter::default() }.apply(&mut profile);
        let (mut threads, mut shortened) = (std::mem::take(&mut profile.threads), Map::default());
        for sample in threads.iter_mut().flat_map(|thread| &mut thread.samples) {
            sample.stack = *shortened.entry(sample.stack).or_insert_with_key(|&stack| {
                let function = users_line(&profile, stack).map(|line| line.function);
                let mut ancestors = std::iter::successors(Some(stack), |&it| profile.stacks[it].parent);
                ancestors.find(|&it| Some(profile.leaf(it).function) == function).unwrap_or(stack)
            });
        }
        profile.threads = threads;
        Totals::of(profile, false)
    }

    /// Makes paths under a folder relative to it.
    pub fn strip_folder(&mut self, folder: &str) {
        let relative = |file: String| {
            file.strip_prefix(folder)
                .and_then(|rest| rest.strip_prefix('/'))
                .map(str::to_owned)
                .unwrap_or(file)
        };
        let functions = self
            .functions
            .drain(..)
            .map(|(old, totals)| (Definition { file: old.file.map(relative), ..old }, totals));
        self.functions = functions.collect();
    }

    pub fn total_weight(&self) -> u64 {
        self.categories.values().sum()
    }

    fn add_samples(&mut self, profile: &Profile) {
        let (guests, mut callers) = (innermost_guests(profile), Vec::new());
        for ((stack, _), weight) in profile.stacks.iter().zip(self_weights(profile)) {
            let leaf = profile.leaf(stack);
            if weight == 0 || leaf.category == Category::Profiler {
                continue;
            }
            let (category, owner) = (category_of(profile, leaf), guests[stack.index()]);
            *self.categories.entry(category.to_owned()).or_default() += weight;
            let Some(definition) = Definition::charged_for(profile, stack, owner) else { continue };
            let (frame, function) = (profile.leaf(owner.unwrap_or(stack)), self.entry(profile, definition));
            *function.categories.entry(category.to_owned()).or_default() += weight;
            if let Some(tier) = frame.tier.filter(|_| owner.is_some()) {
                *function.tiers.entry(profile.tiers[tier].0.clone()).or_default() += weight;
            }
            if let Some(line) = frame.line.filter(|_| profile.measure.unit() == Unit::Bytes) {
                let text = || text_at(profile, &profile.functions[frame.function].file, Some(line));
                function
                    .lines
                    .entry(line)
                    .or_insert_with(|| LineTotals { weight: 0, text: text() })
                    .weight += weight;
            }
            let caller = owner.and_then(|owner| guests[profile.stacks[owner].parent?.index()]);
            callers.extend(caller.map(|caller| ((frame.function, profile.leaf(caller).function), weight)));
        }
        for ((function, caller), _) in ranked(callers) {
            self.function(profile, function)
                .caller
                .get_or_insert_with(|| profile.functions[caller].name.clone());
        }
    }

    fn function(&mut self, profile: &Profile, function: Id<Function>) -> &mut FunctionTotals {
        self.entry(profile, Definition::of(profile, function))
    }

    fn entry(&mut self, profile: &Profile, definition: Definition) -> &mut FunctionTotals {
        self.functions.entry(definition).or_insert_with_key(|Definition { file, line, .. }| FunctionTotals {
            text: text_at(profile, file, *line),
            ..FunctionTotals::default()
        })
    }
}

fn text_at(profile: &Profile, file: &Option<String>, line: Option<u32>) -> Option<String> {
    Some(profile.sources.get(file.as_ref()?)?.get(&line?)?.1.trim().to_owned())
}

/// Returns, for each stack, the part of it that ends in its innermost guest frame.
pub(super) fn innermost_guests(profile: &Profile) -> Vec<Option<Id<Stack>>> {
    let mut guests = Vec::with_capacity(profile.stacks.len());
    for (stack, &Stack { parent, .. }) in profile.stacks.iter() {
        let is_guest = profile.functions[profile.leaf(stack).function].kind == FunctionKind::Guest;
        guests.push(if is_guest { Some(stack) } else { parent.and_then(|parent| guests[parent.index()]) });
    }
    guests
}

/// Waits count only on the main thread of the busiest process: other threads wait for as long as that one runs.
pub(super) fn drop_needless_waits(profile: &mut Profile, with_waits: bool) {
    if !profile.measure.is_thread_time() {
        return;
    }
    if !with_waits && profile.measure == Measure::ElapsedTime {
        Filter { measure: Some(Measure::CpuTime), ..Filter::default() }.apply(profile);
    }
    let busiest = profile.busiest_thread().map(|index| profile.threads[index].pid);
    for thread in &mut profile.threads {
        let keeps_waits = with_waits && Some(thread.tid) == busiest;
        thread.samples.retain(|sample| keeps_waits || sample.is_running());
    }
}

/// Returns the frame's category, with guest code's time split by tier. JSON output holds these names: they cannot change.
fn category_of<'a>(profile: &'a Profile, leaf: &Frame) -> &'a str {
    let name = &*profile.functions[leaf.function].name;
    if let Some((category, ..)) = UNATTRIBUTED.iter().find(|(_, leaves, _)| leaves.contains(&name)) {
        return category;
    }
    match leaf.category {
        category if profile.measure.unit() == Unit::Bytes => profile.categories.name(category),
        Category::JavaScript | Category::Jit if engines::is_interpreted(profile, leaf) => "Interpreter",
        Category::JavaScript | Category::Jit if engines::is_in_lower_tier(profile, leaf) => "Baseline",
        Category::JavaScript if profile.functions[leaf.function].kind == FunctionKind::Guest => "JIT",
        Category::JavaScript => profile.categories.name(Category::Native),
        category => profile.categories.name(category),
    }
}

/// Describes a category whose time belongs to no function, and so is never a cause. Returns `None` for any other.
pub fn unattributed(category: &str) -> Option<&'static str> {
    UNATTRIBUTED.iter().find(|(name, ..)| *name == category).map(|&(.., words)| words)
}

/// Names a category as a sentence would.
pub fn in_words(category: &str) -> &str {
    match category {
        "GC" => "garbage collection",
        "Compilation" => "compilation",
        "Interpreter" => "interpreted code",
        "Baseline" => "unoptimized code",
        "JIT" => "JIT code",
        "Native" => "native code",
        "System" => "system calls",
        "Waiting" => "waiting",
        "Other" => "unknown code",
        other => other,
    }
}
