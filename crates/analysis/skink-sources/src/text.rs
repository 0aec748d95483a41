//! Converts between byte offsets and the lines and UTF-16 columns that engines and source maps use.
//!
//! A script may be many megabytes, or a single line of that size, and only a few positions in it are needed. So the
//! text is not copied or converted. Its lines are indexed on first use, and its UTF-16 units only if a long line
//! needs that.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

const BLOCK_BYTES: usize = 1024;

/// Lines and columns count from 0.
pub struct Text<'a> {
    text: Cow<'a, str>,
    /// The offset of each line. Neither an engine's strings nor the files that are read reach 4 GiB.
    starts: OnceCell<Rc<[u32]>>,
    /// How many UTF-16 units come before each block.
    units: OnceCell<Vec<usize>>,
}

/// The UTF-16 units of the character that begins with this byte, or 0 inside a character.
fn units_of(byte: u8) -> usize {
    usize::from(byte & 0xc0 != 0x80) + usize::from(byte >= 0xf0)
}

pub fn count_units(bytes: &[u8]) -> usize {
    if bytes.is_ascii() { bytes.len() } else { bytes.iter().copied().map(units_of).sum() }
}

/// Returns the byte offset of each line. Lines are too short for `memchr` to pay off, so this tests 64 bytes at a
/// time.
pub fn line_starts(text: &str) -> Rc<[u32]> {
    let (bytes, mut starts) = (text.as_bytes(), Vec::with_capacity(text.len() / 32 + 1));
    starts.push(0);
    let (chunks, rest) = bytes.as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    for (number, chunk) in chunks.iter().chain([&last]).enumerate() {
        let mut candidates = possible_endings(chunk);
        while candidates != 0 {
            let index = 64 * number + candidates.trailing_zeros() as usize;
            candidates &= candidates - 1;
            let length = match bytes[index..] {
                [b'\r', b'\n', ..] => continue,
                [b'\n' | b'\r', ..] => 1,
                [_, 0x80, 0xa8 | 0xa9, ..] => 3,
                _ => continue,
            };
            starts.push((index + length) as u32);
        }
    }
    starts.into()
}

/// A bit for each byte that may begin a line ending. 0xe2 begins U+2028 and U+2029.
fn possible_endings(chunk: &[u8; 64]) -> u64 {
    /// Multiplying by this gathers the lowest bit of each of eight bytes in the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut flags = [0; 64];
    for (flag, &byte) in flags.iter_mut().zip(chunk) {
        *flag = u8::from((byte == b'\n') | (byte == b'\r') | (byte == 0xe2));
    }
    let words = flags.as_chunks::<8>().0.iter().rev();
    words.fold(0, |bits, &word| bits << 8 | u64::from_le_bytes(word).wrapping_mul(GATHER) >> 56)
}

impl<'a> Text<'a> {
    pub fn new(text: impl Into<Cow<'a, str>>) -> Self {
        Text { text: text.into(), starts: OnceCell::new(), units: OnceCell::new() }
    }

    /// `starts` must be the [`line_starts`] of the text.
    pub fn indexed(text: &'a str, starts: Rc<[u32]>) -> Self {
        Text { starts: starts.into(), ..Text::new(text) }
    }

    /// For a file's contents, whose byte order mark belongs to no line.
    pub fn of_file(mut contents: String) -> Self {
        if contents.starts_with('\u{feff}') {
            contents.remove(0);
        }
        Text::new(contents)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The text of a line, without its ending.
    pub fn line(&self, line: u32) -> Option<&str> {
        Some(&self.text[self.range(line)?])
    }

    pub fn lines_from(&self, line: u32) -> impl Iterator<Item = &str> {
        (line..=u32::MAX).map_while(|line| self.line(line))
    }

    /// The length of a line in UTF-16 units.
    pub fn width(&self, line: u32) -> Option<usize> {
        Some(self.units_in(self.range(line)?))
    }

    /// Returns `None` if the column is beyond the end of the line.
    pub fn offset(&self, line: u32, column: u32) -> Option<usize> {
        let (range, column) = (self.range(line)?, column as usize);
        let (mut start, mut left) = (range.start, column);
        if column > BLOCK_BYTES {
            let wanted = self.units_before(range.start) + column;
            let block = self.units().partition_point(|&units| units <= wanted) - 1;
            (start, left) = (block * BLOCK_BYTES, wanted - self.units()[block]);
        }
        for (offset, &byte) in (start..).zip(self.text.as_bytes().get(start..range.end)?) {
            if left < units_of(byte) {
                return Some(offset);
            }
            left -= units_of(byte);
        }
        (left == 0).then_some(range.end)
    }

    pub fn position(&self, offset: usize) -> (u32, u32) {
        let line = self.starts().partition_point(|&start| start as usize <= offset) - 1;
        (line as u32, self.units_in(self.starts()[line] as usize..offset) as u32)
    }

    fn range(&self, line: u32) -> Option<Range<usize>> {
        let start = *self.starts().get(line as usize)? as usize;
        let end = self.starts().get(line as usize + 1).map_or(self.text.len(), |&next| next as usize);
        Some(
            start..start + self.text[start..end].trim_end_matches(['\n', '\r', '\u{2028}', '\u{2029}']).len(),
        )
    }

    fn units_in(&self, range: Range<usize>) -> usize {
        if range.len() <= BLOCK_BYTES {
            return count_units(&self.text.as_bytes()[range]);
        }
        self.units_before(range.end) - self.units_before(range.start)
    }

    fn units_before(&self, offset: usize) -> usize {
        let block = offset / BLOCK_BYTES;
        self.units()[block] + count_units(&self.text.as_bytes()[block * BLOCK_BYTES..offset])
    }

    fn starts(&self) -> &[u32] {
        self.starts.get_or_init(|| line_starts(&self.text))
    }

    fn units(&self) -> &[usize] {
        self.units.get_or_init(|| {
            let sums = self.text.as_bytes().chunks_exact(BLOCK_BYTES).scan(0, |sum, block| {
                *sum += count_units(block);
                Some(*sum)
            });
            std::iter::once(0).chain(sums).collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lines::split_lines;

    #[test]
    fn the_index_agrees_with_counting_from_the_start() {
        let mut random = fastrand::Rng::with_seed(1);
        let (long, wide) = ("x".repeat(1500), "é😀→".repeat(400));
        let pieces = ["a", "é", "😀", "\n", "\n", "\r\n", &long, &wide, "\r", "\u{2028}"];
        for round in 0..40 {
            let pieces = &pieces[..if round % 4 == 0 { 10 } else { 8 }];
            let whole = String::from_iter((0..round).map(|_| pieces[random.usize(..pieces.len())]));
            let text = Text::new(&*whole);
            let lines = Vec::from_iter(split_lines(&whole));
            for (number, &line) in (0..).zip(&lines) {
                assert_eq!(text.line(number), Some(line));
                let (start, mut column) = (line.as_ptr().addr() - whole.as_ptr().addr(), 0);
                for (index, letter) in line.char_indices().chain([(line.len(), '\n')]) {
                    assert_eq!(text.offset(number, column), Some(start + index));
                    assert_eq!(text.position(start + index), (number, column));
                    column += letter.len_utf16() as u32;
                }
                assert_eq!(
                    (text.offset(number, column), text.width(number)),
                    (None, Some(column as usize - 1))
                );
            }
            assert_eq!((text.line(lines.len() as u32), text.line(u32::MAX)), (None, None));
        }
    }
}
