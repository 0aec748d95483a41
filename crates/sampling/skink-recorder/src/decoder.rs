//! The engine boundary inside the recorder.
//!
//! A decoder turns what one kind of engine reports into engine-neutral [`Code`], decisions and markers. It sees every
//! message of the recording, and takes those that are meant for it. A new engine needs an implementation of [`Decoder`],
//! and a line in [`all`].

use std::rc::Rc;

use skink_profile::notes::OPTIMIZED;
use skink_profile::{Categories, Category, Marker, MarkerKind, Profile};
use skink_wire::UnwindRules;
use skink_wire::record::{Envelope, InstanceId, Message};

use crate::code::replay::Replay;
use crate::code::{Code, ScriptTexts, SourceFunction};
use crate::decisions::Collector;
use crate::instance::ProcessInstance;
use crate::processes::Processes;
use crate::{cpython, embedded, hotspot, jit, spidermonkey, v8};

/// Returns every decoder. If several can answer a query, the first one's answer is used.
pub fn all() -> Vec<Box<dyn Decoder>> {
    vec![
        Box::<v8::V8>::default(),
        Box::<spidermonkey::SpiderMonkey>::default(),
        Box::<cpython::CPython>::default(),
        Box::<hotspot::HotSpot>::default(),
        Box::<embedded::Library>::default(),
        Box::<jit::Jits>::default(),
    ]
}

/// Decodes one engine's records.
///
/// A frame gets its code in one of three ways. Most frames carry an id, whose description the decoder has put into
/// the process's [`Descriptions`](crate::code::Descriptions). Others are looked up by address as their sample
/// arrives, with [`code_at`](Self::code_at). The rest are looked up when a profile is built, with
/// [`replay`](Self::replay).
pub trait Decoder {
    /// Receives every message except samples, after the recorder has handled it.
    fn on_message(&mut self, message: &Message, context: &mut Context);

    /// Returns the code that is at `address` now, and the offset into it.
    fn code_at(&self, _process: InstanceId, _address: u64) -> Option<(Rc<Code>, u64)> {
        None
    }

    /// Whether code may run in the process shortly before it is reported. Samples with unknown code then wait for it.
    fn reports_code_late(&self, _process: InstanceId) -> bool {
        false
    }

    /// Called when a sample of the process has a frame that no decoder could name.
    fn on_unknown_code(&mut self, _process: InstanceId) {}

    /// Adds the history of the process's code to the replay.
    fn replay<'a>(&'a self, _process: InstanceId, _replay: &mut Replay<'a>) {}

    /// Lets a decoder read input other than the ring. Through `rules` it can publish unwind rules to the target.
    fn poll(&mut self, _processes: &Processes, _now_ns: u64, _rules: UnwindRules) {}

    /// Called once, when the recording ends.
    fn finish(&mut self, _now_ns: u64) {}

    /// Drops what neither a running process nor one with retained samples needs. It is called about once a second.
    fn tidy(&mut self, _running: &Processes, _sampled: &[InstanceId]) {}

    /// Called after an eviction. No retained sample is older than `time_ns`.
    fn evict_before(&mut self, _time_ns: u64) {}

    /// Returns the category of a native function of the engine that begins a garbage collection or a compilation.
    fn category_of(&self, _native_function: &str) -> Option<Category> {
        None
    }

    /// Whether a native function only executes a guest function's instructions, so that its time is that function's own.
    fn is_interpreters_loop(&self, _native_function: &str) -> bool {
        false
    }

    /// Returns the name and version of each engine that the decoder has seen.
    fn engines(&self) -> Vec<String> {
        Vec::new()
    }

    fn warnings(&self, _profile: &Profile) -> Vec<String> {
        Vec::new()
    }

    /// Returns advice for a profile with many frames in unknown code. An empty string suppresses the advice of later
    /// decoders.
    fn advice_on_unknown_code(&self, _profile: &Profile) -> Option<String> {
        None
    }
}

/// A marker that names a function by its description, and keeps that alive.
pub type RawMarker = Marker<Rc<SourceFunction>>;

/// The state that a decoder may use and update while it handles one message.
pub struct Context<'a> {
    pub from: Envelope,
    /// When the recording began.
    pub origin_ns: u64,
    pub process: &'a mut ProcessInstance,
    pub texts: &'a mut ScriptTexts,
    pub decisions: &'a mut Collector,
    pub categories: &'a mut Categories,
    pub events: &'a mut Vec<Event>,
}

/// An event for the timeline of the thread that sent the message.
pub enum Event {
    /// A marker that the program made itself.
    Marker(RawMarker),
    /// A marker for what an engine did. It is dropped while sampling is paused, or if it repeats too often.
    EngineMarker(RawMarker),
    Counter {
        id: u64,
        name: String,
        value: i64,
    },
    CounterDropped(u64),
    ThreadName(String),
}

impl Context<'_> {
    /// Converts a monotonic time to microseconds since the recording began.
    pub fn microseconds(&self, time_ns: u64) -> u64 {
        time_ns.saturating_sub(self.origin_ns) / 1000
    }

    /// When the message was sent.
    pub fn time_us(&self) -> u64 {
        self.microseconds(self.from.time_ns)
    }

    pub fn add_optimized_marker(&mut self, code: &Code) {
        let kind = MarkerKind::Optimized { function: code.function.clone(), tier: code.tier.name.to_owned() };
        self.add_compiler_marker(OPTIMIZED, kind);
    }

    /// `name` is the marker's. The kind and the reason are in the engine's own words.
    pub fn add_deopt_marker(&mut self, name: &str, function: Rc<SourceFunction>, [kind, reason]: [&str; 2]) {
        self.add_compiler_marker(
            name,
            MarkerKind::Deopt { function, kind: kind.to_owned(), reason: reason.to_owned() },
        );
    }

    fn add_compiler_marker(&mut self, name: &str, kind: MarkerKind<Rc<SourceFunction>>) {
        let marker = Marker { kind, ..Marker::instant(name, Category::Compilation, self.time_us()) };
        self.events.push(Event::EngineMarker(marker));
    }
}

/// Returns the category of a native function whose name begins like one of an engine's collector or compiler.
pub fn category_by_prefix(native_function: &str, collector: &[&str], compiler: &[&str]) -> Option<Category> {
    let groups = [(Category::GarbageCollection, collector), (Category::Compilation, compiler)];
    let has_it =
        |(_, prefixes): &(_, &[&str])| prefixes.iter().any(|prefix| native_function.starts_with(prefix));
    groups.into_iter().find(has_it).map(|(category, _)| category)
}

/// Returns the warning for an engine whose frames cannot be read. `reason` continues a sentence that begins with the
/// engine's name.
pub fn unread_engine_warning(engine: &str, reason: &str, profile: &Profile) -> String {
    let is_named = profile.frames.values().any(|frame| frame.category == Category::JavaScript);
    let loss = if is_named {
        "its interpreted and inlined frames are missing"
    } else {
        "JavaScript frames have no names"
    };
    format!("{engine} {reason}, so {loss}.")
}
