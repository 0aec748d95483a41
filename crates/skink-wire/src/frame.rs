//! A sampled stack as words: a tag in the top byte, and a value below it.

const TAG_SHIFT: u32 = 56;
const VALUE_MASK: u64 = (1 << TAG_SHIFT) - 1;
const HAS_BYTECODE: u8 = 0x80;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    /// Code that a loaded file's CFI describes.
    Described,
    /// Any other code: a JIT's, or hand-written.
    Undescribed,
    /// Perhaps the caller of the frame before it, perhaps a stale word. The reader must judge.
    Guessed,
    /// Frames were left out here.
    Cut,
}

/// What a frame's slots say it is running, if it is an interpreter's frame. The reader must judge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bytecode {
    pub start: u64,
    pub offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub kind: FrameKind,
    /// Inside the instruction that is executing: for a caller, its return address less one.
    pub address: u64,
    pub bytecode: Option<Bytecode>,
}

impl Frame {
    pub const MAX_WORDS: usize = 3;
    pub const CUT: Frame = Frame { kind: FrameKind::Cut, address: 0, bytecode: None };

    /// The words, and how many of them count.
    pub fn encode(&self) -> ([u64; Self::MAX_WORDS], usize) {
        let word = |flags: u8| u64::from(self.kind as u8 | flags) << TAG_SHIFT | self.address & VALUE_MASK;
        match self.bytecode {
            Some(Bytecode { start, offset }) => ([word(HAS_BYTECODE), start, offset], 3),
            None => ([word(0), 0, 0], 1),
        }
    }

    /// The frames of a sample's trailer, up to the first malformed one.
    pub fn decode_all(trailer: &[u8]) -> impl Iterator<Item = Frame> {
        let mut words = trailer.as_chunks().0.iter().copied().map(u64::from_ne_bytes);
        core::iter::from_fn(move || {
            let word = words.next()?;
            let tag = (word >> TAG_SHIFT) as u8;
            let kind = [FrameKind::Described, FrameKind::Undescribed, FrameKind::Guessed, FrameKind::Cut]
                .into_iter()
                .find(|&kind| kind as u8 == tag & !HAS_BYTECODE)?;
            let bytecode = match tag & HAS_BYTECODE {
                0 => None,
                _ => Some(Bytecode { start: words.next()?, offset: words.next()? }),
            };
            Some(Frame { kind, address: word & VALUE_MASK, bytecode })
        })
    }
}
