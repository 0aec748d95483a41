//! The stacks seen so far. An adapter's frames are final at once. Native ones stay addresses until their
//! symbols are in, and other JITs' until their files are.

use skink_profile::{Category, Frame, Function, Id, Inlining, Library, Profile, Table};

use super::code_frames::CodeFrames;
use super::locate::{Located, Place};
use super::native::{self, UNKNOWN};
use super::resolve::{Nodes, Resolver};
use super::tally::Tally;
use crate::decisions::{Collector, Joined, Spot};
use crate::symbols::{NativeAddress, Symbolizer};
use crate::v8;

const CUT: &str = "[frames left out]";
const INCOMPLETE: &str = "[incomplete stack]";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    Final(Id<Frame>),
    /// Final but for its record of optimizations.
    At(Id<(Frame, Spot)>),
    Native(Id<NativeAddress>),
    Nameless(Id<u64>),
}

#[derive(PartialEq, Eq, Hash)]
pub struct RawStack {
    pub parent: Option<Id<RawStack>>,
    pub node: Node,
}

/// A thread's last stack, root first. The next one mostly begins the same, and is only added from where
/// it differs.
#[derive(Default)]
pub struct Trail(Vec<Step>);

struct Step {
    place: Place,
    stack: Id<RawStack>,
    /// For a named frame: the function whose machine code it is in, and how deep.
    host: Option<(Id<Function>, usize)>,
}

pub struct Stacks {
    /// Without stacks or threads, so far.
    profile: Profile,
    stacks: Table<RawStack>,
    addresses: Table<NativeAddress>,
    nameless: Table<u64>,
    spots: Table<(Frame, Spot)>,
    code_frames: CodeFrames,
    symbolizer: Symbolizer,
}

impl Stacks {
    pub fn new() -> Self {
        let (profile, stacks, addresses, nameless, spots, code_frames) = Default::default();
        Stacks { profile, stacks, addresses, nameless, spots, code_frames, symbolizer: Symbolizer::start() }
    }

    pub fn add_library(&mut self, library: Library, pid: u32, start: u64) -> Id<Library> {
        let known = self.profile.libraries.len();
        let id = self.profile.libraries.add(library);
        if id.index() == known {
            self.symbolizer.add(&self.profile.libraries[id], pid, start);
        }
        id
    }

    pub fn add(&mut self, located: Located, Trail(trail): &mut Trail, tally: &mut Tally) -> Id<RawStack> {
        let Located { mut places, reached_root } = located;
        places.extend((!reached_root).then_some(Place::Incomplete));
        tally.counts.incomplete_stacks += u64::from(!reached_root);
        tally.counts.cut_stacks += u64::from(places.contains(&Place::Cut));

        let shared =
            trail.iter().zip(places.iter().rev()).take_while(|(step, place)| step.place == **place).count();
        trail.truncate(shared);
        for place in places.into_iter().rev().skip(shared) {
            let (parent, mut host) = (trail.last().map(|step| step.stack), None);
            let stack = match &place {
                Place::Native(address) => self.native(parent, *address),
                Place::Engine(code, offset) => {
                    let frames = self.code_frames.at(code, *offset, &mut self.profile);
                    frames
                        .into_iter()
                        .fold(parent, |parent, frame| Some(self.push_at(parent, frame)))
                        .expect("code has a frame")
                }
                Place::Named { code, line, is_inlined } => {
                    let frame = self.code_frames.own(code, &mut self.profile);
                    let callers = trail.last().and_then(|step| step.host).filter(|_| *is_inlined);
                    let &mut (host, depth) =
                        host.insert(callers.map_or((frame.function, 0), |(host, depth)| (host, depth + 1)));
                    self.push(parent, Frame { line: *line, inlining: Inlining::at(depth, host), ..frame })
                }
                Place::UnknownCode(address) => {
                    self.stacks.add(RawStack { parent, node: Node::Nameless(self.nameless.add(*address)) })
                }
                Place::UnknownBytecode(_) | Place::Unknown => self.note(parent, UNKNOWN),
                Place::Cut => self.note(parent, CUT),
                Place::Incomplete => self.note(parent, INCOMPLETE),
            };
            trail.push(Step { place, stack, host });
        }
        trail.last().map_or_else(|| self.note(None, UNKNOWN), |step| step.stack)
    }

    pub fn note(&mut self, parent: Option<Id<RawStack>>, name: &str) -> Id<RawStack> {
        let frame = self.profile.note(name, Category::Other);
        self.push(parent, frame)
    }

    fn push(&mut self, parent: Option<Id<RawStack>>, frame: Frame) -> Id<RawStack> {
        self.stacks.add(RawStack { parent, node: Node::Final(self.profile.frames.add(frame)) })
    }

    fn push_at(
        &mut self,
        parent: Option<Id<RawStack>>,
        (frame, spot): (Frame, Option<Spot>),
    ) -> Id<RawStack> {
        let Some(spot) = spot else { return self.push(parent, frame) };
        self.stacks.add(RawStack { parent, node: Node::At(self.spots.add((frame, spot))) })
    }

    fn native(&mut self, parent: Option<Id<RawStack>>, address: NativeAddress) -> Id<RawStack> {
        let known = self.addresses.len();
        let id = self.addresses.add(address);
        if id.index() == known {
            self.symbolizer.look_up(address);
        }
        self.stacks.add(RawStack { parent, node: Node::Native(id) })
    }

    /// Waits for the symbols, and returns warnings about them too.
    pub fn finish(self, decisions: Collector) -> (Resolver, Vec<String>) {
        let Stacks { mut profile, stacks, addresses, nameless, spots, code_frames, symbolizer } = self;
        let mut joined = Joined::new(decisions, &code_frames.sampled, &mut profile);
        for stack in stacks.values() {
            if let (Node::Final(callee), Some(Node::At(caller))) =
                (stack.node, stack.parent.map(|parent| stacks[parent].node))
                && let (frame, Spot { function, position, .. }) = spots[caller]
                && let Some((offset, tier)) = position.script_offset.zip(frame.tier)
                && let builtin = &profile.functions[profile.frames[callee].function].name
                && let Some(site) = v8::site_that_calls(builtin, &profile.tiers[tier].0)
            {
                joined.add_site(function, offset, site);
            }
        }
        let spots = spots
            .values()
            .map(|&(frame, spot)| Frame { optimization: joined.record_at(spot, &mut profile), ..frame })
            .collect();
        joined.finish(&mut profile);

        let symbols = symbolizer.finish();
        let mut found = symbols.frames.into_iter();
        let natives = addresses
            .values()
            .map(|address| native::frames(&mut profile, address.library, found.next()))
            .collect();
        (Resolver::new(profile, stacks, Nodes { spots, natives, nameless }, code_frames), symbols.warnings)
    }
}
