//! Turns raw stacks into the profile's stacks.
//!
//! An address in unknown code is named by replaying the JIT's jitdump or perf map up to the time of the sample.
//! Results are cached for each raw stack, and those that depend on the replay are valid for one generation only.

use skink_profile::notes::UNKNOWN;
use skink_profile::{Category, Frame, Function, Id, Inlining, Profile, Stack};

use super::frame_table::{Expansion, Flaws, FrameTable};
use super::locate::RawFrame;
use super::native;
use super::stacks::{RawStack, Stacks};
use crate::code::Role;
use crate::code::replay::Replay;

/// The generation of a stack without unknown code, which resolves alike in every process and at every time.
const ALWAYS: u32 = u32::MAX;

/// A stack of the profile, and the category of its leaf.
type Leaf = (Id<Stack>, Category);

#[derive(Clone, Copy)]
pub struct Resolved {
    pub stack: Id<Stack>,
    category: Category,
    pub flaws: Flaws,
    /// For a named frame: the function whose machine code contains it, and its inlining depth.
    host: Option<(Id<Function>, u16)>,
    /// The generation in which this result is valid.
    valid_in: u32,
}

pub struct Resolver<'a> {
    pub profile: Profile,
    raw_stacks: &'a Stacks,
    pub table: FrameTable,
    /// Cached results, indexed by raw stack.
    resolved: Vec<Option<Resolved>>,
    /// The stacks that wait for their callers to be resolved.
    pending: Vec<Id<RawStack>>,
    generation: u32,
    /// Whether any address could not be named.
    pub has_nameless_code: bool,
}

impl<'a> Resolver<'a> {
    pub fn new(profile: Profile, raw_stacks: &'a Stacks, table: FrameTable) -> Self {
        let resolved = vec![None; raw_stacks.stacks.len()];
        Resolver {
            profile,
            raw_stacks,
            table,
            resolved,
            pending: Vec::new(),
            generation: 0,
            has_nameless_code: false,
        }
    }

    /// Starts a new generation. Call this whenever the replay has changed or been replaced.
    pub fn invalidate_replayed(&mut self) {
        self.generation = (self.generation + 1) % ALWAYS;
    }

    pub fn resolve(&mut self, stack: Id<RawStack>, replay: &Replay) -> Resolved {
        let (mut next, mut done) = (Some(stack), None);
        while let Some(stack) = next {
            done = self.resolved[stack.index()]
                .filter(|done| [ALWAYS, self.generation].contains(&done.valid_in));
            if done.is_some() {
                break;
            }
            self.pending.push(stack);
            next = self.raw_stacks.stacks[stack].parent;
        }
        while let Some(stack) = self.pending.pop() {
            done = Some(self.push(done, self.raw_stacks.stacks[stack].frame, replay));
            self.resolved[stack.index()] = done;
        }
        done.expect("a stack has a frame")
    }

    fn push(&mut self, parent: Option<Resolved>, raw_frame: Id<RawFrame>, replay: &Replay) -> Resolved {
        let Expansion { frames, mut flaws, varies } = self.table.expansions[raw_frame.index()].clone();
        let (mut valid_in, mut host) = (parent.map_or(ALWAYS, |parent| parent.valid_in), None);
        let mut leaf = parent.map(|parent| (parent.stack, parent.category));
        match varies.then(|| &self.raw_stacks.frames[raw_frame]) {
            Some(&RawFrame::Named { is_inlined, .. }) => {
                let own = self.table.frame(frames.start);
                let callers = parent.and_then(|parent| parent.host).filter(|_| is_inlined);
                let &mut (host, depth) = host.insert(
                    callers.map_or((own.function, 0), |(host, depth)| (host, depth.saturating_add(1))),
                );
                leaf =
                    Some(self.push_frame(leaf, Frame { inlining: Inlining::at(depth.into(), host), ..own }));
            }
            Some(&RawFrame::UnknownCode(address, guess)) => {
                let role = replay.find(address).map(|(code, _)| code.role);
                let is_stub = matches!(role, Some(Role::Stub | Role::BytecodeHandler));
                let is_function =
                    |&caller: &u64| replay.find(caller).is_some_and(|(code, _)| code.role == Role::Compiled);
                let addresses =
                    guess.filter(|caller| is_stub && is_function(caller)).into_iter().chain([address]);
                let frames =
                    Vec::from_iter(addresses.flat_map(|address| self.replayed_frames(address, replay)));
                (valid_in, flaws) = (self.generation, Flaws::of(frames.iter(), &self.profile));
                frames.into_iter().for_each(|frame| leaf = Some(self.push_frame(leaf, frame)));
            }
            _ => {
                for index in frames {
                    let (parent, callers) = leaf.unzip();
                    let (category, frame) = self.table.add(index, callers, &mut self.profile);
                    leaf = Some((self.profile.stacks.add(Stack { parent, frame }), category));
                }
            }
        }
        let (stack, category) = leaf.unwrap_or_else(|| {
            let unknown = self.profile.note(UNKNOWN, Category::Other);
            self.push_frame(None, unknown)
        });
        let flaws = parent.map_or(flaws, |parent| parent.flaws.or(flaws));
        Resolved { stack, category, flaws, host, valid_in }
    }

    fn push_frame(&mut self, caller: Option<Leaf>, frame: Frame) -> Leaf {
        let (parent, callers) = caller.unzip();
        let category = native::category_under(callers, frame.category);
        (self.profile.push_frame(parent, Frame { category, ..frame }), category)
    }

    /// Returns the frames at `address`, outermost first.
    fn replayed_frames(&mut self, address: u64, replay: &Replay) -> Vec<Frame> {
        let Some((code, offset)) = replay.find(address) else {
            self.has_nameless_code = true;
            return vec![self.profile.note(UNKNOWN, Category::Other)];
        };
        let active = code.active_at(offset);
        self.table.code_frames.of_active(code, &active, &mut self.profile).map(|(frame, _)| frame).collect()
    }
}
