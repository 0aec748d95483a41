//! Finds in a profile why its code is slow, and says so in plain words.
//!
//! A finding needs sampled time behind it, so warm-up and cold code never make one. Each kind of advice has
//! a slow and a cured program in `examples/slow`, and the benchmark shows that the cure is faster.

#![forbid(unsafe_code)]

pub mod difference;
mod engines;
mod finders;
mod function;
mod notes;
mod shapes;
mod turns;
mod work;

use std::cmp::Reverse;

use skink_profile::Profile;
use skink_profile::decisions::SourceLocation;

pub use self::engines::tier_rank;
pub use self::function::{
    Event, FunctionStory, LineStory, Lookup, decided_lines, find_function, history, story,
};
pub use self::notes::notes;
pub use self::shapes::describe_shapes;
pub use self::turns::{Turn, long_turns};
use self::work::Work;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    DeoptLoop,
    Megamorphic,
    NeverOptimized,
    NotInlined,
    GcPressure,
    BlockedLoop,
    Exceptions,
    Delete,
    Recompilation,
}

impl Kind {
    /// JSON output holds these names: they cannot change.
    pub fn name(self) -> &'static str {
        match self {
            Kind::DeoptLoop => "deopt-loop",
            Kind::Megamorphic => "megamorphic",
            Kind::NeverOptimized => "never-optimized",
            Kind::NotInlined => "not-inlined",
            Kind::GcPressure => "gc-pressure",
            Kind::BlockedLoop => "blocked-loop",
            Kind::Exceptions => "exceptions",
            Kind::Delete => "delete",
            Kind::Recompilation => "recompilation",
        }
    }
}

/// Its texts hold names from the profiled program as they are.
#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: Kind,
    pub title: String,
    pub place: SourceLocation,
    /// The sampled time that it touches. A cure saves a part of that.
    pub time_us: u64,
    /// How often it happened, where that is known.
    pub count: Option<u64>,
    pub explanation: String,
    pub engine_reason: Option<String>,
    pub related: Vec<Related>,
    pub cure: &'static str,
}

#[derive(Clone, Debug)]
pub struct Related {
    pub text: String,
    pub place: Option<SourceLocation>,
}

/// The one that touches the most time comes first.
pub fn findings(profile: &Profile) -> Vec<Finding> {
    let mut findings = finders::all(&Work::new(profile));
    findings.sort_by_key(|finding| Reverse(finding.time_us));
    findings
}
