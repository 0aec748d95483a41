//! Encodes a sampled stack as words. A frame's first word has a tag in the top byte, and a value below it.

use bytemuck::{Pod, Zeroable};

const TAG_SHIFT: u32 = 56;
const VALUE_MASK: u64 = (1 << TAG_SHIFT) - 1;
const HAS_CODE: u8 = 0x80;

// The other tags are those of `FrameKind`.
const CUT: u8 = 0x10;
const NAMED: u8 = 0x11;
const NAMED_AND_INLINED: u8 = 0x12;
const AWAITING: u8 = 0x13;
const PURPOSE: u8 = 0x14;
const JOB: u8 = 0x15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    Machine(MachineFrame),
    Named(NamedFrame),
    /// A suspended function that awaits the task which is running. These follow the root, innermost first.
    Awaiting(CodeOffset),
    /// Frames were left out here.
    Cut,
    /// What the stack is working for. This is no frame, and follows all of them.
    Purpose(Purpose),
    /// The thread is running the pool's job with this [origin](crate::record::Origin). It follows all frames too.
    Job(u32),
}

/// A number of 0 stands for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Purpose {
    /// Requests are numbered in each process.
    pub request: u32,
    /// The [name](crate::record::Name) of the request's route, once that is known.
    pub route: u32,
    /// The name of the program's own tags.
    pub tags: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MachineFrame {
    pub kind: FrameKind,
    /// An address inside the instruction that is executing. For a caller, it is the return address minus one.
    pub address: u64,
    /// What an adapter says that the frame is running. For an interpreter's frame, that is bytecode.
    pub code: Option<CodeOffset>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    /// Code in a loaded file that has CFI.
    HasCfi,
    /// Any other code: a JIT's, or hand-written.
    NoCfi,
    /// A word that may be the caller of the previous frame, or may be stale. The recorder must decide.
    Guessed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodeOffset {
    pub id: CodeId,
    pub offset: u32,
}

/// A frame that an engine lists itself, or that a program has pushed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NamedFrame {
    pub id: CodeId,
    /// The line that is running, or 0.
    pub line: u32,
    /// Whether it was inlined into the next frame.
    pub is_inlined: bool,
}

/// Stands for code that an adapter described before it sent the sample. Within a process, an id never comes to mean
/// other code, so a lost or late description cannot give a frame the wrong name. Skink's library counts its ids, and
/// the other adapters derive theirs by hashing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct CodeId(pub u64);

/// An adapter that sends [`NamedFrame`]s describes an id again in each period of this length in which it uses that id. So the
/// recorder can drop the names that are no longer in use.
pub const NAME_PERIOD_NS: u64 = 1 << 32;

impl Frame {
    pub const MAX_WORDS: usize = 3;
    /// Stands for frames that could not be found.
    pub const UNKNOWN: Frame =
        Frame::Machine(MachineFrame { kind: FrameKind::NoCfi, address: 0, code: None });

    /// Returns the words, and how many of them are used.
    #[inline]
    pub fn encode(&self) -> ([u64; Self::MAX_WORDS], usize) {
        let word = |tag: u8, value: u64| u64::from(tag) << TAG_SHIFT | value & VALUE_MASK;
        match *self {
            Frame::Machine(MachineFrame { kind, address, code: None }) => {
                ([word(kind as u8, address), 0, 0], 1)
            }
            Frame::Machine(MachineFrame { kind, address, code: Some(CodeOffset { id, offset }) }) => {
                ([word(kind as u8 | HAS_CODE, address), id.0, offset.into()], 3)
            }
            Frame::Named(NamedFrame { id, line, is_inlined }) => {
                ([word(if is_inlined { NAMED_AND_INLINED } else { NAMED }, line.into()), id.0, 0], 2)
            }
            Frame::Awaiting(CodeOffset { id, offset }) => ([word(AWAITING, offset.into()), id.0, 0], 2),
            Frame::Cut => ([word(CUT, 0), 0, 0], 1),
            Frame::Purpose(Purpose { request, route, tags }) => {
                ([word(PURPOSE, request.into()), route.into(), tags.into()], 3)
            }
            Frame::Job(origin) => ([word(JOB, origin.into()), 0, 0], 1),
        }
    }

    /// Decodes the frames of a sample's trailer, up to the first malformed one.
    pub fn decode_all(trailer: &[u8]) -> impl Iterator<Item = Frame> {
        let mut words = trailer.as_chunks().0.iter().copied().map(u64::from_ne_bytes);
        core::iter::from_fn(move || {
            let word = words.next()?;
            let (tag, value) = ((word >> TAG_SHIFT) as u8, word & VALUE_MASK);
            Some(match tag {
                CUT => Frame::Cut,
                PURPOSE => Frame::Purpose(Purpose {
                    request: value as u32,
                    route: words.next()? as u32,
                    tags: words.next()? as u32,
                }),
                JOB => Frame::Job(value as u32),
                AWAITING => Frame::Awaiting(CodeOffset { id: CodeId(words.next()?), offset: value as u32 }),
                NAMED | NAMED_AND_INLINED => Frame::Named(NamedFrame {
                    id: CodeId(words.next()?),
                    line: value as u32,
                    is_inlined: tag == NAMED_AND_INLINED,
                }),
                _ => Frame::Machine(MachineFrame {
                    kind: [FrameKind::HasCfi, FrameKind::NoCfi, FrameKind::Guessed]
                        .into_iter()
                        .find(|&kind| kind as u8 == tag & !HAS_CODE)?,
                    address: value,
                    code: match tag & HAS_CODE {
                        0 => None,
                        _ => Some(CodeOffset { id: CodeId(words.next()?), offset: words.next()? as u32 }),
                    },
                }),
            })
        })
    }
}
