//! Operations that a JIT cannot make fast. They are recognized by the engine's functions that implement them.

use rustc_hash::FxHashSet;
use skink_profile::{Id, Stack};

use crate::finding::{Finding, Kind};
use crate::work::{Spent, Work, grouped, total};

const NOTABLE_PERCENT: u64 = 5;

struct SlowPath {
    kind: Kind,
    /// Parts of the names of V8's functions and of SpiderMonkey's labels.
    signs: &'static [&'static str],
    /// The path must appear in this many separate runs of samples. Compiling once, however long that takes, is no fault.
    /// Throws and deletes have no minimum: each is short, so a loop of them may look like one unbroken run.
    least_episodes: usize,
    title: &'static str,
    explanation: &'static str,
    fix: &'static str,
}

const SLOW_PATHS: [SlowPath; 3] = [
    SlowPath {
        kind: Kind::Exceptions,
        signs: &[
            "ErrorUtils::Construct",
            "Runtime_Throw",
            "Runtime_UnwindAndFind",
            "SavedStacks::saveCurrentStack",
        ],
        least_episodes: 0,
        title: "makes or throws many errors",
        explanation: "Making an Error records the stack, and throwing searches it. Both take microseconds in any tier.",
        fix: "Return a value for what is expected, and throw only for what is rare.",
    },
    SlowPath {
        kind: Kind::Delete,
        signs: &["Builtins_DeleteProperty", "Runtime_DeleteProperty"],
        least_episodes: 0,
        title: "deletes properties",
        explanation: "`delete` turns an object into a hash table, which is slow to make and slower to read from then on.",
        fix: "Set the property to undefined, or build the object without it.",
    },
    SlowPath {
        kind: Kind::Recompilation,
        signs: &[
            "CreateDynamicFunction",
            "Compiler::GetFunctionFrom",
            "Builtin_GlobalEval",
            "script parsing",
            "script emit",
        ],
        least_episodes: 8,
        title: "compiles source text again and again",
        explanation: "Each `eval` or `new Function` parses its text anew, and the result starts cold in the interpreter.",
        fix: "Compile once, keep the function, and pass what varies as arguments.",
    },
];

pub fn find(work: &Work) -> Vec<Finding> {
    let taken = work.by_users().filter_map(|(spent, frame)| {
        let shows = |path: &SlowPath| {
            work.natives(spent).any(|name| path.signs.iter().any(|sign| name.contains(sign)))
        };
        Some(((SLOW_PATHS.iter().position(shows)?, frame.function), ((frame, spent), spent.us)))
    });
    let hot =
        grouped(taken).into_iter().filter(|(_, stacks)| work.is_notable(total(stacks), NOTABLE_PERCENT));
    let repeated = hot.filter(|((path, _), stacks)| {
        episodes(work, stacks.iter().map(|&((_, spent), _)| spent.stack).collect())
            >= SLOW_PATHS[*path].least_episodes
    });
    let finding = |((path, function), stacks): ((usize, _), Vec<((_, &Spent), u64)>)| {
        let SlowPath { kind, title, explanation, fix, .. } = SLOW_PATHS[path];
        let frames: Vec<_> = stacks.iter().map(|&((frame, _), us)| (frame, us)).collect();
        Finding {
            kind,
            title: format!("{} {title}", work.name(function)),
            location: work.hottest_line(function, &frames),
            time_us: total(&frames),
            count: None,
            explanation: explanation.to_owned(),
            growth: None,
            engine_reason: None,
            related: work.called_by(
                &work.callers(stacks.iter().filter_map(|&((_, spent), us)| Some((spent.user?, us)))),
            ),
            fix,
        }
    };
    repeated.map(finding).collect()
}

fn episodes(work: &Work, stacks: FxHashSet<Id<Stack>>) -> usize {
    let pairs = work.profile.threads.iter().flat_map(|thread| thread.samples.array_windows());
    pairs.filter(|[before, after]| !stacks.contains(&before.stack) && stacks.contains(&after.stack)).count()
}
