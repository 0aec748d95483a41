//! A finding: one cause of slow code, with its evidence and its fix.

use skink_profile::decisions::SourceLocation;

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
    SequentialAwaits,
    SaturatedPool,
    DelayingRoute,
    Leak,
    LinearSearch,
    Backtracking,
    RebuiltRegExp,
    RebuiltFormatter,
    SyncIo,
    JsonClone,
    ArrayShift,
    RepeatedCopy,
    DictionaryMode,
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
            Kind::SequentialAwaits => "sequential-awaits",
            Kind::SaturatedPool => "saturated-pool",
            Kind::DelayingRoute => "delaying-route",
            Kind::Leak => "leak",
            Kind::LinearSearch => "linear-search",
            Kind::Backtracking => "backtracking",
            Kind::RebuiltRegExp => "rebuilt-regexp",
            Kind::RebuiltFormatter => "rebuilt-formatter",
            Kind::SyncIo => "sync-io",
            Kind::JsonClone => "json-clone",
            Kind::ArrayShift => "array-shift",
            Kind::RepeatedCopy => "repeated-copy",
            Kind::DictionaryMode => "dictionary-mode",
        }
    }
}

/// A finding's strings hold names from the profiled program as they are.
#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: Kind,
    pub title: String,
    pub location: SourceLocation,
    /// The sampled time that it affects. A fix saves only a part of that.
    pub time_us: u64,
    /// For a leak, which takes no time: how fast the memory grows, in bytes per second.
    pub growth: Option<u64>,
    /// How often it happened, where that is known.
    pub count: Option<u64>,
    pub explanation: String,
    pub engine_reason: Option<String>,
    pub related: Vec<Related>,
    pub fix: &'static str,
}

impl Finding {
    /// Creates a finding without the optional parts.
    pub(crate) fn new(
        kind: Kind,
        title: String,
        location: SourceLocation,
        time_us: u64,
        explanation: impl Into<String>,
        fix: &'static str,
    ) -> Self {
        let (growth, count, engine_reason, related) = Default::default();
        let explanation = explanation.into();
        Finding { kind, title, location, time_us, growth, count, explanation, engine_reason, related, fix }
    }
}

#[derive(Clone, Debug)]
pub struct Related {
    pub text: String,
    pub location: Option<SourceLocation>,
}
