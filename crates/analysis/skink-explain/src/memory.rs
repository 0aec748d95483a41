//! What a profile says of memory, apart from its findings.

use skink_profile::analysis::ranked;
use skink_profile::decisions::SourceLocation;
use skink_profile::memory::{EXTERNAL, HEAP_USED};
use skink_profile::{Counter, Measure, Profile, Thread};

use crate::work::users_line;

/// A heap must grow by this much before that is pointed out.
const NOTABLE_BYTES: i64 = 32 << 20;
const STRETCHES: u64 = 4;

// The exit statuses for SIGABRT and SIGKILL.
pub(crate) const ABORTED: i32 = 128 + 6;
const KILLED: i32 = 128 + 9;

/// Returns the bytes of a measure by the innermost line of the user's code, largest first.
pub fn allocating_lines(profile: &Profile, measure: &Measure) -> Vec<(SourceLocation, u64)> {
    let stacks = ranked(profile.other_samples(measure).map(|sample| (sample.stack, sample.weight)));
    ranked(stacks.into_iter().filter_map(|(stack, bytes)| Some((users_line(profile, stack)?, bytes))))
}

/// Formats a size for a sentence.
pub(crate) fn size(bytes: u64) -> String {
    let mib = bytes as f64 / f64::from(1 << 20);
    if mib < 10.0 { format!("{mib:.1} MiB") } else { format!("{mib:.0} MiB") }
}

/// Whether the memory of a service, or of a program that was aborted, has grown through the whole profile. A batch job's heap is
/// expected to.
pub fn has_growing_heap(profile: &Profile) -> bool {
    let is_watched = |thread: &&Thread| {
        was_aborted(profile)
            || profile
                .event_loops
                .iter()
                .any(|it| it.is_service && (it.pid, it.tid) == (thread.pid, thread.tid))
    };
    let mut threads = profile.threads.iter().filter(is_watched);
    threads.any(|thread| {
        [HEAP_USED, EXTERNAL].iter().filter_map(|name| profile.memory_curve(name, thread)).any(keeps_growing)
    })
}

/// Node.js aborts when its heap is full, and the kernel kills a process that has used up its memory.
pub(crate) fn was_aborted(profile: &Profile) -> bool {
    [ABORTED, KILLED].contains(&profile.run.exit_status)
}

/// A heap swings with each collection, so each stretch of its curve is judged by its lowest point.
fn keeps_growing(curve: &Counter) -> bool {
    let points = &curve.points;
    let lows = points
        .chunks(points.len().div_ceil(STRETCHES as usize).max(1))
        .filter_map(|part| part.iter().map(|&(_, bytes)| bytes).min());
    let lows = Vec::from_iter(lows);
    let steps = || lows.windows(2).map(|pair| pair[1].saturating_sub(pair[0]));
    lows.len() == STRETCHES as usize && steps().all(|step| step >= NOTABLE_BYTES / STRETCHES as i64)
}
