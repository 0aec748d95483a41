//! Expands each distinct [`RawFrame`] into the profile's frames, with symbols, inlined functions and JIT decisions.
//!
//! The table is built once for each profile, so this work does not depend on how many stacks share a raw frame.

use std::ops::Range;

use rustc_hash::FxHashMap;
use skink_profile::notes::{CUT, INCOMPLETE, UNKNOWN};
use skink_profile::{Category, Frame, FunctionKind, Id, Profile, TierRank};
use skink_symbols::Symbolizer;

use super::code_frames::CodeFrames;
use super::locate::RawFrame;
use super::native;
use super::stacks::Stacks;
use crate::decisions::{Collector, CompiledLocation, Joined};
use crate::decoder::Decoder;

#[derive(Clone, Copy, Default)]
pub struct Flaws {
    pub has_unknown: bool,
    pub is_incomplete: bool,
    pub is_cut: bool,
}

impl Flaws {
    pub fn of<'a>(mut frames: impl Iterator<Item = &'a Frame>, profile: &Profile) -> Self {
        let has_unknown = frames.any(|frame| {
            let function = &profile.functions[frame.function];
            function.kind == FunctionKind::Note && function.name == UNKNOWN
        });
        Flaws { has_unknown, ..Flaws::default() }
    }

    pub fn or(self, other: Self) -> Self {
        Flaws {
            has_unknown: self.has_unknown || other.has_unknown,
            is_incomplete: self.is_incomplete || other.is_incomplete,
            is_cut: self.is_cut || other.is_cut,
        }
    }
}

/// The profile frames that one raw frame expands to.
#[derive(Clone)]
pub struct Expansion {
    /// Indexes into the table's frames, outermost first.
    pub frames: Range<u32>,
    pub flaws: Flaws,
    /// Whether its frames also depend on its caller, or on the time of the sample.
    pub varies: bool,
}

pub struct FrameTable {
    /// Indexed by raw frame.
    pub expansions: Vec<Expansion>,
    /// A frame is added to the profile only when a stack needs it, because its category may depend on its caller.
    frames: Vec<Frame>,
    /// For each frame, the category and id with which it was last added to the profile.
    added: Vec<Option<(Category, Id<Frame>)>>,
    pub code_frames: CodeFrames,
}

impl FrameTable {
    /// The caller must have called [`Symbolizer::wait`]. `origin_us` is the start of the profile.
    pub fn new(
        profile: &mut Profile,
        raw_stacks: &Stacks,
        symbolizer: &Symbolizer,
        decoders: &[Box<dyn Decoder>],
        decisions: &Collector,
        origin_us: u64,
    ) -> Self {
        profile.libraries = symbolizer.libraries.clone();
        // These are generous guesses, since growing a table would take as long as filling it.
        profile.functions.reserve(raw_stacks.frames.len() / 4);
        profile.frames.reserve(raw_stacks.frames.len() / 2);
        let (mut code_frames, mut expansions) =
            (CodeFrames::default(), Vec::with_capacity(raw_stacks.frames.len()));
        let (mut frames, mut locations) = (Vec::with_capacity(raw_stacks.frames.len()), Vec::new());
        // The symbolizer interns its results, so equal frame lists have the same pointer. Most addresses in a
        // function share one list.
        let mut natives = FxHashMap::<_, Expansion>::default();
        for (raw_frame, active) in raw_stacks.frames.values().zip(&raw_stacks.active_functions) {
            let (start, mut native_key) = (frames.len(), None);
            match raw_frame {
                RawFrame::Native(address) => {
                    let found = symbolizer.frames_at(*address);
                    let key = *native_key.insert((address.library, found.map(<[_]>::as_ptr)));
                    if let Some(known) = natives.get(&key) {
                        expansions.push(known.clone());
                        continue;
                    }
                    frames.extend(native::frames(profile, address.library, found, decoders));
                }
                RawFrame::Engine(code, _) => {
                    for (frame, location) in code_frames.of_active(code, active, profile) {
                        locations.extend(location.map(|location| (frames.len(), location)));
                        frames.push(frame);
                    }
                }
                // A suspended function is in no tier.
                RawFrame::Awaiting(code, _) => frames.extend(
                    code_frames
                        .of_active(code, active, profile)
                        .map(|(frame, _)| Frame { tier: None, ..frame }),
                ),
                RawFrame::Named { code, line, .. } => {
                    frames.push(Frame { line: *line, ..code_frames.own(code, profile) })
                }
                // This address is named later, since the code at it depends on the time of the sample.
                RawFrame::UnknownCode(..) => {}
                RawFrame::Context(_) => {}
                RawFrame::Unknown => frames.push(profile.note(UNKNOWN, Category::Other)),
                RawFrame::Cut => frames.push(profile.note(CUT, Category::Other)),
                RawFrame::Incomplete => frames.push(profile.note(INCOMPLETE, Category::Other)),
                RawFrame::Note(name) => frames.push(profile.note(name, Category::Other)),
            }
            let flaws = Flaws {
                is_incomplete: matches!(raw_frame, RawFrame::Incomplete),
                is_cut: matches!(raw_frame, RawFrame::Cut),
                ..Flaws::of(frames[start..].iter(), profile)
            };
            let varies = matches!(raw_frame, RawFrame::Named { .. } | RawFrame::UnknownCode(..));
            let expansion = Expansion { frames: start as u32..frames.len() as u32, flaws, varies };
            if let Some(key) = native_key {
                natives.insert(key, expansion.clone());
            }
            expansions.push(expansion);
        }

        let mut joined =
            Joined::new(decisions, &code_frames.sampled, code_frames.ids.clone(), origin_us, profile);
        add_caches_of_calls(raw_stacks, &expansions, &locations, &mut joined);
        for (index, location) in locations {
            frames[index].optimization = joined.record_at(location, profile);
        }
        joined.finish(profile);
        let added = vec![None; frames.len()];
        FrameTable { expansions, frames, added, code_frames }
    }

    pub fn frame(&self, index: u32) -> Frame {
        self.frames[index as usize]
    }

    /// Adds a frame to the profile, given its caller's category. Returns the frame's resulting category and its id.
    pub fn add(
        &mut self,
        index: u32,
        callers: Option<Category>,
        profile: &mut Profile,
    ) -> (Category, Id<Frame>) {
        let (frame, added) = (&self.frames[index as usize], &mut self.added[index as usize]);
        let category = native::category_under(callers, frame.category);
        added.take_if(|(known, _)| *known != category);
        *added.get_or_insert_with(|| (category, profile.frames.add(Frame { category, ..*frame })))
    }
}

/// Infers the state of inline caches from the stubs that sampled code calls. `locations` must be sorted by frame
/// index.
fn add_caches_of_calls(
    raw_stacks: &Stacks,
    expansions: &[Expansion],
    locations: &[(usize, CompiledLocation)],
    joined: &mut Joined,
) {
    let inline_caches = Vec::from_iter(raw_stacks.frames.values().map(|raw_frame| match raw_frame {
        RawFrame::Engine(callee, _) => callee.callers_cache.as_deref(),
        _ => None,
    }));
    for stack in raw_stacks.stacks.values() {
        // Calls from the interpreter are ignored, because a function that has no caches yet calls the same stubs.
        if let (Some(cache), Some(parent)) = (inline_caches[stack.frame.index()], stack.parent)
            && let raw_frame = raw_stacks.stacks[parent].frame
            && let RawFrame::Engine(caller, _) = &raw_stacks.frames[raw_frame]
            && caller.tier.rank > Some(TierRank::Interpreter)
            && let Some(innermost) = expansions[raw_frame.index()].frames.clone().last()
            && let Ok(index) = locations.binary_search_by_key(&(innermost as usize), |&(frame, _)| frame)
            && let (_, CompiledLocation { function, position, .. }) = locations[index]
            && let Some(offset) = position.script_offset
        {
            joined.add_inline_cache(function, offset, cache.clone());
        }
    }
}
