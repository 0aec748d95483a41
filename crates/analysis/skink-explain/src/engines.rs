//! Interprets what the engines report: the ranks of their tiers, and the reasons for their deopts.

use skink_profile::decisions::Deopt;
use skink_profile::{Category, Frame, Function, FunctionKind, Profile, TierRank};

/// V8's `--max-optimized-bytecode-size` and `--max-inlined-bytecode-size`.
pub const V8_MOST_OPTIMIZED_BYTES: u64 = 60 << 10;
pub const V8_MOST_INLINED_BYTES: u64 = 460;

/// The ranks of well-known tiers. Imported and older profiles need them, since they store no ranks.
const USUAL_RANKS: [(TierRank, &[&str]); 3] = [
    (TierRank::Interpreter, &["Ignition", "Interpreter", "Baseline interpreter"]),
    (TierRank::Baseline, &["Sparkplug", "Baseline"]),
    (TierRank::Optimized, &["Maglev", "TurboFan", "Ion"]),
];

/// Files that belong to the runtime, which its user cannot change.
const RUNTIME_FILES: [&str; 3] = ["node:", "<frozen ", "resource:///org/gnome/gjs/"];

/// Returns `None` for what is not a tier of guest code, such as a builtin's.
fn rank_of(profile: &Profile, tier: &str) -> Option<TierRank> {
    let usual = || USUAL_RANKS.iter().find(|(_, names)| names.contains(&tier)).map(|&(rank, _)| rank);
    profile.decisions.tier_ranks.get(tier).copied().or_else(|| {
        match profile.decisions.declared_tiers.get(tier) {
            Some(true) => Some(TierRank::Optimized),
            Some(false) => usual().filter(|&rank| rank == TierRank::Interpreter).or(Some(TierRank::Baseline)),
            None => usual(),
        }
    })
}

pub fn tier_rank(profile: &Profile, frame: &Frame) -> Option<TierRank> {
    rank_of(profile, &profile.tiers[frame.tier?].0)
}

pub fn is_in_lower_tier(profile: &Profile, frame: &Frame) -> bool {
    tier_rank(profile, frame).is_some_and(|rank| rank < TierRank::Optimized)
}

pub fn is_interpreted(profile: &Profile, frame: &Frame) -> bool {
    tier_rank(profile, frame) == Some(TierRank::Interpreter)
}

pub fn is_optimized(profile: &Profile, frame: &Frame) -> bool {
    tier_rank(profile, frame) == Some(TierRank::Optimized)
}

pub fn is_optimizing_tier(profile: &Profile, tier: &str) -> bool {
    rank_of(profile, tier) == Some(TierRank::Optimized)
}

/// Returns whether a JIT declared the tier through the library. Such a JIT's reasons may mean anything.
fn is_declared(profile: &Profile, tier: &str) -> bool {
    profile.decisions.declared_tiers.contains_key(tier)
}

/// Returns whether the deopt's reason is V8's or SpiderMonkey's, so that `REASONS` applies.
pub fn has_known_words(profile: &Profile, deopt: &Deopt) -> bool {
    deopt.compilation.is_none_or(|index| !is_declared(profile, &profile.decisions.compilations[index].tier))
}

/// Returns whether the function is guest code that the user can change.
pub fn is_users(function: &Function) -> bool {
    let is_runtimes = |file: &str| RUNTIME_FILES.iter().any(|start| file.starts_with(start));
    function.kind == FunctionKind::Guest
        && function.line.is_some()
        && !function.file.as_deref().is_some_and(is_runtimes)
}

/// Counts how often the garbage collector paused the program.
pub fn collections(profile: &Profile) -> usize {
    let markers = profile.threads.iter().flat_map(|thread| &thread.markers);
    markers.filter(|marker| marker.category == Category::GarbageCollection && marker.end_us.is_some()).count()
}

/// Returns whether every program has such a deopt as it warms up, or it is a lazy deopt, which only follows from an
/// invalidation that was counted already.
pub fn is_harmless(profile: &Profile, deopt: &Deopt) -> bool {
    let parts = ["Insufficient type feedback", "OSR", "FirstExecution"];
    deopt.kind == "deopt-lazy"
        || (has_known_words(profile, deopt) && parts.iter().any(|part| deopt.reason.contains(part)))
}

/// Returns whether the optimized code survives the deopt. Such deopts matter only in large numbers.
pub fn keeps_the_code(deopt: &Deopt) -> bool {
    deopt.kind == "Bailout"
}

const CHANGED_DEPENDENCY: &str = "a prototype, a shape or a constant that the code relied on was changed";

const SAME_SHAPES: &str = "Make these objects in one way, from a class or a literal that is declared once.";
const SAME_TYPES: &str = "Keep each variable and property to one type, and indexes within their arrays.";
const STABLE_PROTOTYPES: &str = "Set up classes and prototypes once, before the hot code runs, and keep what changes in a Map or in instances.";
const NO_THROWING: &str = "Return a value for what is expected, and throw only for what is rare.";

/// Each row has a part of an engine's reason, its meaning, and the fix for a deopt loop. The first match wins.
const REASONS: &[(&str, &str, &str)] = &[
    ("prototype", "a prototype that the code relied on was changed", STABLE_PROTOTYPES),
    ("weak object", "an object or a shape that the code relied on was collected", SAME_SHAPES),
    ("cleared", "an object or a shape that the code relied on was collected", SAME_SHAPES),
    ("dependenc", CHANGED_DEPENDENCY, STABLE_PROTOTYPES),
    ("field", "a property that the code took to be constant, or of one type, was changed", SAME_TYPES),
    ("Insufficient type feedback", "it reached code that had not run before", SAME_TYPES),
    ("FirstExecution", "it reached code that had not run before", SAME_TYPES),
    ("OSR", "it moved between two optimized versions of a loop", SAME_TYPES),
    ("map", "it met an object of a shape that it was not compiled for", SAME_SHAPES),
    ("call target", "it called another function than before", SAME_SHAPES),
    ("feedback cell", "it called another function than before", SAME_SHAPES),
    ("Smi", "a number stopped being a small integer, or a value stopped being a number", SAME_TYPES),
    ("overflow", "an integer outgrew 32 bits", SAME_TYPES),
    ("precision", "a number stopped being an integer", SAME_TYPES),
    ("minus zero", "a result was -0, which is not an integer", SAME_TYPES),
    ("bounds", "an index lay outside its array", SAME_TYPES),
    ("hole", "it read a hole in an array", SAME_TYPES),
    ("not a", "a value had another type than before", SAME_TYPES),
    ("LICM", "a check that had been moved out of a loop failed", SAME_SHAPES),
    ("DuringVMCall", "it caught an exception, which optimized code cannot do", NO_THROWING),
    ("Exception", "it caught an exception, which optimized code cannot do", NO_THROWING),
    ("TranspiledCacheIR", "it met a shape or a type that it was not compiled for", SAME_SHAPES),
];

/// Returns a deopt's meaning and its fix. An unknown reason gets a general description.
pub fn meaning_of(profile: &Profile, deopt: &Deopt) -> (&'static str, &'static str) {
    const FAILED: &str = "an assumption that it was compiled under failed";
    if !has_known_words(profile, deopt) {
        return (
            FAILED,
            "Keep what the engine names the same from one call to the next, such as a value's type.",
        );
    }
    let found = REASONS.iter().find(|(part, ..)| deopt.reason.contains(part));
    match found {
        Some(&(_, meaning, fix)) => (meaning, fix),
        None if deopt.kind == "dependency-change" && deopt.reason.is_empty() => {
            (CHANGED_DEPENDENCY, STABLE_PROTOTYPES)
        }
        None if deopt.reason.is_empty() || deopt.kind == "deopt-lazy" => {
            ("the code was thrown away", STABLE_PROTOTYPES)
        }
        None => (FAILED, SAME_TYPES),
    }
}

/// Returns `KIND: REASON`, as the engine gave them.
pub fn own_words(deopt: &Deopt) -> String {
    if deopt.reason.is_empty() { deopt.kind.clone() } else { format!("{}: {}", deopt.kind, deopt.reason) }
}
