//! Turns raw stacks into the profile's, once symbols and JITs' files are in.

use skink_profile::{Category, Frame, FunctionKind, Id, Profile, Stack, Table};

use super::code_frames::CodeFrames;
use super::native::{self, UNKNOWN};
use super::stacks::{Node, RawStack};
use crate::jit::Replay;

/// For a stack without nameless code, which is the same in every process and at every time.
const ALWAYS: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Resolved {
    pub stack: Id<Stack>,
    pub has_unknown: bool,
    /// The generation in which this holds.
    valid_in: u32,
}

/// What the ids in nodes stand for.
pub struct Nodes {
    pub spots: Vec<Frame>,
    /// The frames at each native address.
    pub natives: Vec<Vec<Frame>>,
    pub nameless: Table<u64>,
}

pub struct Resolver {
    pub profile: Profile,
    raw: Table<RawStack>,
    nodes: Nodes,
    pub code_frames: CodeFrames,
    /// By raw stack.
    resolved: Vec<Option<Resolved>>,
    generation: u32,
    /// Whether any address stayed without a name.
    pub has_nameless_code: bool,
}

impl Resolver {
    pub fn new(profile: Profile, raw: Table<RawStack>, nodes: Nodes, code_frames: CodeFrames) -> Self {
        let resolved = vec![None; raw.len()];
        Resolver { profile, raw, nodes, code_frames, resolved, generation: 0, has_nameless_code: false }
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
            next = self.raw[stack].parent;
        }
        for stack in pending.into_iter().rev() {
            done = Some(self.push(done, self.raw[stack].node, replay));
            self.resolved[stack.index()] = done;
        }
        done.expect("a stack has a frame")
    }

    fn push(&mut self, parent: Option<Resolved>, node: Node, replay: &Replay) -> Resolved {
        let profile = &mut self.profile;
        let mut valid_in = parent.map_or(ALWAYS, |parent| parent.valid_in);
        let frames = match node {
            Node::Final(frame) => &[profile.frames[frame]][..],
            Node::At(spot) => &[self.nodes.spots[spot.index()]],
            Node::Native(address) => &self.nodes.natives[address.index()],
            Node::Nameless(address) => {
                valid_in = self.generation;
                let found = replay.find(self.nodes.nameless[address]);
                self.has_nameless_code |= found.is_none();
                &match found {
                    Some((code, offset)) => self
                        .code_frames
                        .at(code, Some(offset), profile)
                        .into_iter()
                        .map(|(frame, _)| frame)
                        .collect(),
                    None => vec![profile.note(UNKNOWN, Category::Other)],
                }
            }
        };
        let is_unknown = |frame: &Frame| {
            let function = &profile.functions[frame.function];
            function.kind == FunctionKind::Note && function.name == UNKNOWN
        };
        let has_unknown = parent.is_some_and(|parent| parent.has_unknown) || frames.iter().any(is_unknown);
        Resolved {
            stack: native::push(profile, parent.map(|parent| parent.stack), frames),
            has_unknown,
            valid_in,
        }
    }
}
