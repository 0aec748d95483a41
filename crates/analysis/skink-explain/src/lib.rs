//! Finds in a profile why its code is slow, and says so in plain words. It also compares profiles, in [`difference`].
//!
//! It works on a [`Profile`] alone, and does no I/O. The text that it returns holds names from the profiled program
//! as they are, so callers must escape it. To add a kind of finding, add a file to `finders`.
//!
//! A finding needs sampled time behind it, so warm-up and cold code never make one. Each kind of advice has
//! a slow and a fixed program in `examples/slow`, and the benchmark shows that the fix is faster.

#![forbid(unsafe_code)]

mod calls;
pub mod difference;
mod engines;
mod finders;
mod finding;
mod function;
mod memory;
mod notes;
mod pattern;
mod shapes;
mod source;
mod turns;
mod work;

use std::cmp::Reverse;

use skink_profile::Profile;

pub use self::engines::tier_rank;
pub use self::finding::{Finding, Kind, Related};
pub use self::function::{
    Event, FunctionStory, LineStory, Lookup, decided_lines, find_function, history, story,
};
pub use self::memory::allocating_lines;
pub use self::notes::{GROWING_HEAP, UNJUDGED_GROWTH, notes};
pub use self::shapes::describe_shapes;
pub use self::turns::{Turn, long_turns};
use self::work::Work;

/// Returns the findings, with leaks first and then the one that affects the most time. A profile that is not thread time has none.
pub fn findings(profile: &Profile) -> Vec<Finding> {
    if !profile.measure.is_thread_time() {
        return Vec::new();
    }
    let mut findings = finders::all(&Work::new(profile));
    findings.sort_by_key(|finding| Reverse((finding.growth, finding.time_us)));
    findings
}
