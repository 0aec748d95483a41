//! Notes on what a profile cannot show, so that a reader does not mistake a lack of findings for a lack of problems.

use skink_profile::Profile;

use crate::memory::has_growing_heap;

pub const GROWING_HEAP: &str =
    "The heap kept growing. To see which line's objects stay live, record the program with --alloc.";

pub const UNJUDGED_GROWTH: &str = "The heap kept growing, but no line can be called a leak yet, which takes a few major collections. `skink report --measure live` shows what is in it.";

pub fn notes(profile: &Profile) -> Vec<&'static str> {
    if !profile.measure.is_thread_time() {
        return vec![
            "There is nothing to explain: findings need CPU time or elapsed time, and this profile measures something else. `skink report` and `skink view` show it.",
        ];
    }
    let run = &profile.run;
    let has = |engine: &str| run.engines.iter().any(|known| known.starts_with(engine));
    let notes = [
        (
            run.mostly_waited() && !run.wall,
            "The program mostly waited, and this is only its CPU time. To see where it waited, record it with --wall.",
        ),
        (has("V8") && run.allocation_interval == 0 && has_growing_heap(profile), GROWING_HEAP),
        (
            run.allocation_interval > 0 && has_growing_heap(profile) && !crate::finders::has_leak(profile),
            UNJUDGED_GROWTH,
        ),
        (
            has("V8") && !profile.decisions.has_inline_caches,
            "Shapes come from samples. With `skink record --ics`, a megamorphic access also comes with the lines that made its shapes differ.",
        ),
        (
            has("SpiderMonkey"),
            "SpiderMonkey says nothing of its inline caches, so megamorphic accesses cannot be found. Nor does it give lines in compiled code.",
        ),
        (
            run.imported_from.is_some(),
            "Another tool made this profile, so it has none of the JIT's decisions. `skink record` keeps them.",
        ),
        (
            run.imported_from.is_none()
                && !has("V8")
                && !has("SpiderMonkey")
                && profile.decisions.declared_tiers.is_empty(),
            "Only V8, SpiderMonkey and JITs that use Skink's library report what they decide, and this program ran none.",
        ),
    ];
    notes.into_iter().filter(|&(is_due, _)| is_due).map(|(_, note)| note).collect()
}
