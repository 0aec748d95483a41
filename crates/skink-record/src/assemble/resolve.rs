//! Turns raw stacks into a profile's, with symbols, decisions and JITs' files joined in.

use skink_profile::notes::{CUT, INCOMPLETE, UNKNOWN};
use skink_profile::{Category, Frame, Function, FunctionKind, Id, Inlining, Profile, Stack, TierRank};

use super::code_frames::CodeFrames;
use super::locate::Place;
use super::native;
use super::stacks::{RawStack, Stacks};
use crate::code::replay::Replay;
use crate::decisions::{Collector, Joined, Spot};
use crate::decoder::Decoder;
use crate::symbols::Symbolizer;

/// For a stack without nameless code, which is the same in every process and at every time.
const ALWAYS: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
pub struct Flaws {
    pub has_unknown: bool,
    pub is_incomplete: bool,
    pub is_cut: bool,
}

#[derive(Clone, Copy)]
pub struct Resolved {
    pub stack: Id<Stack>,
    pub flaws: Flaws,
    /// For a named frame: the function whose machine code it is in, and how deep.
    host: Option<(Id<Function>, usize)>,
    /// The generation in which this holds.
    valid_in: u32,
}

pub struct Resolver<'a> {
    pub profile: Profile,
    raw: &'a Stacks,
    /// By place, outermost first.
    frames: Vec<Vec<Frame>>,
    pub code_frames: CodeFrames,
    /// By raw stack.
    resolved: Vec<Option<Resolved>>,
    generation: u32,
    /// Whether any address stayed without a name.
    pub has_nameless_code: bool,
}

impl<'a> Resolver<'a> {
    /// The symbolizer must have been waited for. `origin_us` is when the profile begins.
    pub fn new(
        mut profile: Profile,
        raw: &'a Stacks,
        symbolizer: &Symbolizer,
        decoders: &[Box<dyn Decoder>],
        decisions: &Collector,
        origin_us: u64,
    ) -> Self {
        let mut code_frames = CodeFrames::default();
        profile.libraries = symbolizer.libraries.clone();
        let spots: Vec<_> = raw
            .places
            .values()
            .map(|place| frames_at(place, symbolizer, decoders, &mut code_frames, &mut profile))
            .collect();

        let mut joined = Joined::new(decisions, &code_frames.sampled, origin_us, &mut profile);
        for stack in raw.stacks.values() {
            // From an interpreter a call shows nothing, since a function that has no caches yet calls the same stubs.
            if let (Place::Engine(callee, _), Some(parent)) = (&raw.places[stack.place], stack.parent)
                && let Some(site) = callee.callers_site.as_deref()
                && let Place::Engine(caller, _) = &raw.places[raw.stacks[parent].place]
                && caller.tier.rank > Some(TierRank::Interpreter)
                && let Some(&(_, Some(spot))) = spots[raw.stacks[parent].place.index()].last()
                && let Some(offset) = spot.position.script_offset
            {
                joined.add_site(spot.function, offset, site.clone());
            }
        }
        let mut with_record = |(frame, spot): (Frame, Option<Spot>)| Frame {
            optimization: spot.and_then(|spot| joined.record_at(spot, &mut profile)),
            ..frame
        };
        let frames = spots.into_iter().map(|own| own.into_iter().map(&mut with_record).collect()).collect();
        joined.finish(&mut profile);

        let resolved = vec![None; raw.stacks.len()];
        Resolver { profile, raw, frames, code_frames, resolved, generation: 0, has_nameless_code: false }
    }

    /// Call whenever the next replay may differ from the last.
    pub fn forget_code(&mut self) {
        self.generation = (self.generation + 1) % ALWAYS;
    }

    pub fn resolve(&mut self, stack: Id<RawStack>, replay: &Replay) -> Resolved {
        let (mut pending, mut next, mut done) = (Vec::new(), Some(stack), None);
        while let Some(stack) = next {
            done = self.resolved[stack.index()]
                .filter(|done| [ALWAYS, self.generation].contains(&done.valid_in));
            if done.is_some() {
                break;
            }
            pending.push(stack);
            next = self.raw.stacks[stack].parent;
        }
        for stack in pending.into_iter().rev() {
            done = Some(self.push(done, self.raw.stacks[stack].place, replay));
            self.resolved[stack.index()] = done;
        }
        done.expect("a stack has a frame")
    }

    fn push(&mut self, parent: Option<Resolved>, id: Id<Place>, replay: &Replay) -> Resolved {
        let (profile, place, own) = (&mut self.profile, &self.raw.places[id], &self.frames[id.index()]);
        let (mut valid_in, mut host) = (parent.map_or(ALWAYS, |parent| parent.valid_in), None);
        let frames = match *place {
            Place::Named { is_inlined, .. } => {
                let callers = parent.and_then(|parent| parent.host).filter(|_| is_inlined);
                let &mut (host, depth) =
                    host.insert(callers.map_or((own[0].function, 0), |(host, depth)| (host, depth + 1)));
                &[Frame { inlining: Inlining::at(depth, host), ..own[0] }][..]
            }
            Place::UnknownCode(address) => {
                valid_in = self.generation;
                let found = replay.find(address);
                self.has_nameless_code |= found.is_none();
                &match found {
                    Some((code, offset)) => self
                        .code_frames
                        .at(code, offset, profile)
                        .into_iter()
                        .map(|(frame, _)| frame)
                        .collect(),
                    None => vec![profile.note(UNKNOWN, Category::Other)],
                }
            }
            _ => own,
        };
        let is_unknown = |frame: &Frame| {
            let function = &profile.functions[frame.function];
            function.kind == FunctionKind::Note && function.name == UNKNOWN
        };
        let callers = parent.map(|parent| parent.flaws).unwrap_or_default();
        let flaws = Flaws {
            has_unknown: callers.has_unknown || frames.iter().any(is_unknown),
            is_incomplete: callers.is_incomplete || *place == Place::Incomplete,
            is_cut: callers.is_cut || *place == Place::Cut,
        };
        Resolved {
            stack: native::push(profile, parent.map(|parent| parent.stack), frames),
            flaws,
            host,
            valid_in,
        }
    }
}

/// Outermost first. Nameless code has none until its time is known.
fn frames_at(
    place: &Place,
    symbolizer: &Symbolizer,
    decoders: &[Box<dyn Decoder>],
    code_frames: &mut CodeFrames,
    profile: &mut Profile,
) -> Vec<(Frame, Option<Spot>)> {
    let note = match place {
        Place::Native(address) => {
            let frames = native::frames(profile, address.library, symbolizer.frames_at(*address), decoders);
            return frames.into_iter().map(|frame| (frame, None)).collect();
        }
        Place::Engine(code, offset) => return code_frames.at(code, *offset, profile),
        Place::Named { code, line, .. } => {
            return vec![(Frame { line: *line, ..code_frames.own(code, profile) }, None)];
        }
        Place::UnknownCode(_) => return Vec::new(),
        Place::Unknown => UNKNOWN,
        Place::Cut => CUT,
        Place::Incomplete => INCOMPLETE,
        Place::Note(name) => name,
    };
    vec![(profile.note(note, Category::Other), None)]
}
