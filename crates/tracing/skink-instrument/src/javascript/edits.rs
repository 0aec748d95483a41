//! Inserts into a text, and converts its offsets to lines and columns. Offsets count bytes.

use super::Position;

/// These comments enclose each insertion, so that `skink-trace-agent/js/source-text.js` can remove it. The space keeps
/// a `/` before it from starting a comment.
pub const OPENING: &str = " /*__skink*/";
const CLOSING: &str = "/*~*/";

/// Insertions at one offset keep the order in which they were made, so wrappers nest as the walk does.
#[derive(Default)]
pub struct Edits(Vec<(u32, String)>);

pub struct SortedEdits {
    edits: Vec<(u32, String)>,
    /// For each edit, the bytes that it and those before it insert.
    growth: Vec<u32>,
}

impl Edits {
    pub fn insert(&mut self, offset: u32, text: impl Into<String>) {
        self.0.push((offset, text.into()));
    }

    /// Whether the latest insertion is a closing parenthesis at `offset`.
    pub fn has_just_closed(&self, offset: u32) -> bool {
        self.0.last().is_some_and(|(at, text)| *at == offset && text.ends_with(')'))
    }

    pub fn sorted(mut self) -> SortedEdits {
        self.0.sort_by_key(|&(offset, _)| offset);
        self.0.iter_mut().for_each(|(_, text)| *text = [OPENING, text, CLOSING].concat());
        let add = |sum: &mut u32, (_, text): &(u32, String)| {
            *sum += text.len() as u32;
            Some(*sum)
        };
        SortedEdits { growth: self.0.iter().scan(0, add).collect(), edits: self.0 }
    }
}

impl SortedEdits {
    pub fn apply(&self, source: &str) -> String {
        let mut text = String::with_capacity(self.moved(source.len() as u32) as usize);
        let mut copied = 0;
        for (offset, insertion) in &self.edits {
            text.extend([&source[copied..*offset as usize], insertion]);
            copied = *offset as usize;
        }
        text + &source[copied..]
    }

    /// Returns the offset that the byte at `offset` has after the edits.
    pub fn moved(&self, offset: u32) -> u32 {
        let before = self.edits.partition_point(|&(at, _)| at <= offset);
        offset + self.growth[..before].last().unwrap_or(&0)
    }
}

/// Converts all offsets in one pass, since a minified file is one long line.
pub fn positions(text: &str, offsets: &[u32]) -> Vec<Position> {
    let mut order = Vec::from_iter(0..offsets.len());
    order.sort_by_key(|&index| offsets[index]);
    let mut found = vec![Position::default(); offsets.len()];
    let (bytes, mut at, mut position) = (text.as_bytes(), 0, Position { line: 1, column: 1 });
    for index in order {
        while at < bytes.len().min(offsets[index] as usize) {
            match bytes[at..] {
                [b'\r', b'\n', ..] | [0x80..0xc0, ..] => {}
                [b'\n' | b'\r', ..] | [0xe2, 0x80, 0xa8 | 0xa9, ..] => {
                    position = Position { line: position.line + 1, column: 1 }
                }
                [0xf0..=0xff, ..] => position.column += 2,
                _ => position.column += 1,
            }
            at += 1;
        }
        found[index] = position;
    }
    found
}
