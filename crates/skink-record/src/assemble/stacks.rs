//! The stacks seen so far. Engine frames are final at once; native ones stay addresses until their
//! symbols are in.

use skink_profile::{Category, Frame, Id, Inlining, Library, Profile, Stack, Table, Tier};

use super::locate::{Located, Place};
use super::native::{self, UNKNOWN};
use super::tally::Tally;
use crate::code::{Code, SourceFunction};
use crate::symbols::{NativeAddress, Symbolizer};

const CUT: &str = "[frames left out]";
const INCOMPLETE: &str = "[incomplete stack]";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Final(Id<Frame>),
    Native(Id<NativeAddress>),
}

#[derive(PartialEq, Eq, Hash)]
pub struct RawStack {
    parent: Option<Id<RawStack>>,
    node: Node,
}

/// A thread's last stack, root first. The next one mostly begins the same, and is only added from where
/// it differs.
#[derive(Default)]
pub struct Trail(Vec<Step>);

struct Step {
    place: Place,
    stack: Id<RawStack>,
    has_unknown: bool,
}

pub struct Stacks {
    /// Without stacks or threads, so far.
    profile: Profile,
    stacks: Table<RawStack>,
    addresses: Table<NativeAddress>,
    /// The profile's tiers, found without making a string.
    tiers: Vec<(&'static str, Id<Tier>)>,
    symbolizer: Symbolizer,
}

impl Stacks {
    pub fn new() -> Self {
        let (profile, stacks, addresses, tiers) = Default::default();
        Stacks { profile, stacks, addresses, tiers, symbolizer: Symbolizer::start() }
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
            let (parent, mut has_unknown) =
                trail.last().map_or((None, false), |step| (Some(step.stack), step.has_unknown));
            let stack = match &place {
                Place::Native(address) => self.native(parent, *address),
                Place::Engine(code, offset) => self.engine(parent, code, *offset, &mut has_unknown),
                Place::UnknownCode(_) | Place::UnknownBytecode(_) => {
                    has_unknown = true;
                    self.note(parent, UNKNOWN)
                }
                Place::Cut => self.note(parent, CUT),
                Place::Incomplete => self.note(parent, INCOMPLETE),
            };
            trail.push(Step { place, stack, has_unknown });
        }
        tally.counts.stacks_with_unknown_frames +=
            u64::from(trail.last().is_none_or(|step| step.has_unknown));
        trail.last().map_or_else(|| self.note(None, UNKNOWN), |step| step.stack)
    }

    pub fn note(&mut self, parent: Option<Id<RawStack>>, name: &str) -> Id<RawStack> {
        let frame = self.profile.note(name, Category::Other);
        self.push(parent, frame)
    }

    fn push(&mut self, parent: Option<Id<RawStack>>, frame: Frame) -> Id<RawStack> {
        self.stacks.add(RawStack { parent, node: Node::Final(self.profile.frames.add(frame)) })
    }

    fn native(&mut self, parent: Option<Id<RawStack>>, address: NativeAddress) -> Id<RawStack> {
        let known = self.addresses.len();
        let id = self.addresses.add(address);
        if id.index() == known {
            self.symbolizer.look_up(address);
        }
        self.stacks.add(RawStack { parent, node: Node::Native(id) })
    }

    fn engine(
        &mut self,
        mut stack: Option<Id<RawStack>>,
        code: &Code,
        offset: Option<u64>,
        has_unknown: &mut bool,
    ) -> Id<RawStack> {
        let (host, tier) = (self.function(&code.function), Some(self.tier(code.tier)));
        for (depth, (function, script_offset)) in code.frames_at(offset).into_iter().rev().enumerate() {
            *has_unknown |= function.is_none();
            let frame = match function {
                Some(function) => Frame {
                    tier,
                    line: function.line_at(script_offset),
                    ..Frame::new(self.function(function), code.category)
                },
                None => self.profile.note(UNKNOWN, code.category),
            };
            stack = Some(self.push(stack, Frame { inlining: Inlining::at(depth, host), ..frame }));
        }
        stack.expect("code has at least its own frame")
    }

    fn function(&mut self, source: &SourceFunction) -> Id<skink_profile::Function> {
        *source.id.get_or_init(|| self.profile.functions.add(source.function.clone()))
    }

    fn tier(&mut self, name: &'static str) -> Id<Tier> {
        self.tiers.iter().find(|(known, _)| *known == name).map(|&(_, id)| id).unwrap_or_else(|| {
            let id = self.profile.tiers.add(Tier(name.to_owned()));
            self.tiers.push((name, id));
            id
        })
    }

    /// The profile with its stacks; what each raw stack became, by its index; and warnings about symbols.
    pub fn finish(self) -> (Profile, Vec<Id<Stack>>, Vec<String>) {
        let Stacks { mut profile, stacks, addresses, symbolizer, .. } = self;
        let symbols = symbolizer.finish();
        let mut found = symbols.frames.into_iter();
        let natives: Vec<_> = addresses
            .values()
            .map(|address| native::frames(&mut profile, address.library, found.next()))
            .collect();

        let mut finished: Vec<Id<Stack>> = Vec::with_capacity(stacks.len());
        for raw in stacks.values() {
            let parent = raw.parent.map(|parent| finished[parent.index()]);
            finished.push(match raw.node {
                Node::Final(frame) => profile.stacks.add(Stack { parent, frame }),
                Node::Native(address) => native::push(&mut profile, parent, &natives[address.index()]),
            });
        }
        (profile, finished, symbols.warnings)
    }
}
