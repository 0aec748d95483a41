//! Native frames and their categories.

use skink_profile::notes::UNKNOWN;
use skink_profile::{Category, Frame, Id, Inlining, Library, Profile};
use skink_symbols::NativeFrame;

use crate::decoder::Decoder;

/// Name prefixes of the agents' functions that do work of their own. Their other functions only forward a call, and
/// are left out of stacks.
pub const AGENT_WORK_PREFIXES: [&str; 18] = [
    "__cyg_profile_func_",
    "skink_trace_memory::",
    "skink_trace_agent::engine::",
    "skink_trace_agent::host::",
    "skink_trace_agent::node::",
    "skink_trace_agent::thread::",
    "skink_agent::pool::on_pool_mutex",
    "skink_agent::pool::end_job_at",
    "skink_agent::v8::collections::",
    "skink_agent::v8::hooks::",
    "skink_agent::v8::deopts::",
    "skink_agent::v8::feedback::log_file::write",
    "skink_agent::v8::isolate::",
    "skink_agent::v8::memory::objects::",
    "skink_agent::v8::memory::buffers::report",
    "skink_agent::v8::wasm::on_jit_event",
    "skink_agent::spidermonkey::markers::send",
    "skink_agent::spidermonkey::snapshot::",
];

/// Returns the frames at one address, outermost first. [`category_under`] may later replace the category `Native`
/// with the caller's.
pub fn frames(
    profile: &mut Profile,
    library: Id<Library>,
    found: Option<&[NativeFrame]>,
    decoders: &[Box<dyn Decoder>],
) -> Vec<Frame> {
    let Some(found) = found else { return vec![profile.note(UNKNOWN, Category::Other)] };
    if found
        .first()
        .is_some_and(|outermost| decoders.iter().any(|it| it.is_interpreters_loop(&outermost.name)))
    {
        return Vec::new();
    }
    let is_agent = skink_preload::is_agent(profile.libraries[library].path.as_bytes());
    let is_shown = |frame: &&NativeFrame| {
        // Some versions of Rust put a method's type in angle brackets.
        let name = frame.name.trim_start_matches('<');
        !is_agent || AGENT_WORK_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    };
    let mut host = None;
    let frame = |(depth, found @ NativeFrame { name, line, .. }): (usize, &NativeFrame)| {
        let engines = || decoders.iter().find_map(|decoder| decoder.category_of(name));
        let category = if is_agent { Category::Profiler } else { engines().unwrap_or(Category::Native) };
        let function = profile.functions.add(found.function(library));
        Frame {
            line: *line,
            inlining: Inlining::at(depth, *host.get_or_insert(function)),
            ..Frame::new(function, category)
        }
    };
    found.iter().filter(is_shown).enumerate().map(frame).collect()
}

/// Returns a frame's category, given its caller's. Everything that the profiler calls counts as the profiler. Native
/// code inherits the category of the garbage collector, the compiler, or a label that has one.
pub fn category_under(callers: Option<Category>, own: Category) -> Category {
    use Category::{Compilation, GarbageCollection, Native, Own, Profiler};
    match (callers, own) {
        (Some(Profiler), _) => Profiler,
        (Some(callers @ (GarbageCollection | Compilation | Own(_))), Native) => callers,
        _ => own,
    }
}
