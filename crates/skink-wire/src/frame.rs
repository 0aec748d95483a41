//! A sampled stack as words: a tag in the top byte, and a value below it.

use bytemuck::{Pod, Zeroable};

const TAG_SHIFT: u32 = 56;
const VALUE_MASK: u64 = (1 << TAG_SHIFT) - 1;
const HAS_BYTECODE: u8 = 0x80;

// The other tags are those of `FrameKind`.
const CUT: u8 = 0x10;
const NAMED: u8 = 0x11;
const NAMED_AND_INLINED: u8 = 0x12;
const FIRST_EMBEDDED: u8 = 0x20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    Machine(MachineFrame),
    Named(NamedFrame),
    Embedded(EmbeddedFrame),
    /// Frames were left out here.
    Cut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MachineFrame {
    pub kind: FrameKind,
    /// Inside the instruction that is executing: for a caller, its return address less one.
    pub address: u64,
    pub bytecode: Option<Bytecode>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    /// Code that a loaded file's CFI describes.
    Described,
    /// Any other code: a JIT's, or hand-written.
    Undescribed,
    /// Perhaps the caller of the frame before it, perhaps a stale word. The reader must judge.
    Guessed,
}

/// What a frame's slots say it is running, if it is an interpreter's frame. The reader must judge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bytecode {
    pub start: u64,
    pub offset: u64,
}

/// A frame that an engine has named itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NamedFrame {
    pub name: NameId,
    /// The line that is running, or 0.
    pub line: u32,
    /// Whether it was inlined into the next frame.
    pub is_inlined: bool,
}

/// A frame of something that the program has described through Skink's library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EmbeddedFrame {
    pub kind: EmbeddedKind,
    /// The program never uses one twice.
    pub id: u64,
    /// The offset into code; or for a pushed frame, its line or 0.
    pub position: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EmbeddedKind {
    /// A label, or an interpreter's frame.
    Pushed,
    Code,
    /// As [`FrameKind::Guessed`].
    GuessedCode,
}

/// Stands for a [`Name`](crate::record::Name) that came before. It is a hash, so threads agree on it
/// without a word, and it stays right when the engine frees the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct NameId(pub u64);

impl Frame {
    pub const MAX_WORDS: usize = 3;
    /// Stands for frames that could not be found.
    pub const UNKNOWN: Frame =
        Frame::Machine(MachineFrame { kind: FrameKind::Undescribed, address: 0, bytecode: None });

    /// The words, and how many of them count.
    #[inline]
    pub fn encode(&self) -> ([u64; Self::MAX_WORDS], usize) {
        let word = |tag: u8, value: u64| u64::from(tag) << TAG_SHIFT | value & VALUE_MASK;
        match *self {
            Frame::Machine(MachineFrame { kind, address, bytecode: None }) => {
                ([word(kind as u8, address), 0, 0], 1)
            }
            Frame::Machine(MachineFrame { kind, address, bytecode: Some(Bytecode { start, offset }) }) => {
                ([word(kind as u8 | HAS_BYTECODE, address), start, offset], 3)
            }
            Frame::Named(NamedFrame { name, line, is_inlined }) => {
                ([word(if is_inlined { NAMED_AND_INLINED } else { NAMED }, line.into()), name.0, 0], 2)
            }
            Frame::Embedded(EmbeddedFrame { kind, id, position }) => {
                ([word(FIRST_EMBEDDED + kind as u8, position.into()), id, 0], 2)
            }
            Frame::Cut => ([word(CUT, 0), 0, 0], 1),
        }
    }

    /// The frames of a sample's trailer, up to the first malformed one.
    pub fn decode_all(trailer: &[u8]) -> impl Iterator<Item = Frame> {
        let mut words = trailer.as_chunks().0.iter().copied().map(u64::from_ne_bytes);
        core::iter::from_fn(move || {
            let word = words.next()?;
            let (tag, value) = ((word >> TAG_SHIFT) as u8, word & VALUE_MASK);
            Some(match tag {
                CUT => Frame::Cut,
                NAMED | NAMED_AND_INLINED => Frame::Named(NamedFrame {
                    name: NameId(words.next()?),
                    line: value as u32,
                    is_inlined: tag == NAMED_AND_INLINED,
                }),
                FIRST_EMBEDDED..HAS_BYTECODE => Frame::Embedded(EmbeddedFrame {
                    kind: *[EmbeddedKind::Pushed, EmbeddedKind::Code, EmbeddedKind::GuessedCode]
                        .get(usize::from(tag - FIRST_EMBEDDED))?,
                    id: words.next()?,
                    position: value as u32,
                }),
                _ => Frame::Machine(MachineFrame {
                    kind: [FrameKind::Described, FrameKind::Undescribed, FrameKind::Guessed]
                        .into_iter()
                        .find(|&kind| kind as u8 == tag & !HAS_BYTECODE)?,
                    address: value,
                    bytecode: match tag & HAS_BYTECODE {
                        0 => None,
                        _ => Some(Bytecode { start: words.next()?, offset: words.next()? }),
                    },
                }),
            })
        })
    }
}
