//! Scripts as their engine ran them, which turn the engine's offsets into lines and columns.
//!
//! A script's text arrives some time after its first function, so places are worked out when a profile is built.

use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::ops::Range;
use std::rc::{Rc, Weak};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::decisions::LineAndColumn;
use crate::source_maps::{ScriptText, Scripts};

pub struct Script {
    /// What its functions have as their file until the text is there.
    name: String,
    pub text: OnceCell<Rc<IndexedText>>,
}

pub struct IndexedText {
    /// No other text has the same.
    file: String,
    ran: Rc<ScriptText>,
    /// These count UTF-16 units.
    line_starts: Vec<u32>,
    length: u32,
}

impl Script {
    pub fn new(name: &str) -> Self {
        Script { name: if name.is_empty() { "[eval]" } else { name }.to_owned(), text: OnceCell::new() }
    }

    pub fn file(&self) -> &str {
        self.text.get().map_or(&self.name, |text| &text.file)
    }

    pub fn place_at(&self, offset: u32) -> Option<LineAndColumn> {
        let IndexedText { ran, line_starts, .. } = &**self.text.get().filter(|text| offset <= text.length)?;
        let index = line_starts.partition_point(|&start| start <= offset) - 1;
        let shifted =
            |from_zero: u32, shift: i32| from_zero.saturating_add(1).saturating_add_signed(shift).max(1);
        let column_shift = if index == 0 { ran.column_offset } else { 0 };
        Some((shifted(index as u32, ran.line_offset), shifted(offset - line_starts[index], column_shift)))
    }

    pub fn needs_columns(&self) -> bool {
        self.text.get().is_some_and(|text| text.ran.needs_columns())
    }
}

/// The texts that are in use. Processes and workers that run the same script share one, and so share their functions in
/// the profile. Different texts get different files, even if they have the same name or none.
#[derive(Default)]
pub struct ScriptTexts {
    by_hash: FxHashMap<u64, Weak<IndexedText>>,
    /// The text that has each name as its file.
    by_name: FxHashMap<String, Weak<IndexedText>>,
}

impl ScriptTexts {
    pub fn add(&mut self, ran: ScriptText) -> Rc<IndexedText> {
        let hash = FxBuildHasher.hash_one(identity(&ran));
        if let Some(known) = self.by_hash.get(&hash).and_then(Weak::upgrade)
            && identity(&known.ran) == identity(&ran)
        {
            return known;
        }
        let is_name_taken = self.by_name.get(&ran.name).is_some_and(|known| known.strong_count() > 0);
        let file = match ran.name.as_str() {
            "" => format!("[eval {:08x}]", hash as u32),
            name if is_name_taken => format!("{name}#{:08x}", hash as u32),
            name => name.to_owned(),
        };
        let (line_starts, length) = line_starts(&ran.text);
        let text = Rc::new(IndexedText { file, ran: Rc::new(ran), line_starts, length });
        self.by_hash.insert(hash, Rc::downgrade(&text));
        if text.file == text.ran.name {
            self.by_name.insert(text.file.clone(), Rc::downgrade(&text));
        }
        text
    }

    pub fn in_use(&self) -> Scripts {
        self.by_hash
            .values()
            .filter_map(Weak::upgrade)
            .map(|text| (text.file.clone(), text.ran.clone()))
            .collect()
    }

    pub fn tidy(&mut self) {
        self.by_hash.retain(|_, text| text.strong_count() > 0);
        self.by_name.retain(|_, text| text.strong_count() > 0);
    }
}

fn identity(ran: &ScriptText) -> (&str, &str, i32, i32) {
    (&ran.name, &ran.text, ran.line_offset, ran.column_offset)
}

/// Also returns the length of the text.
fn line_starts(text: &str) -> (Vec<u32>, u32) {
    let (mut starts, mut length, mut counted) = (vec![0], 0, 0);
    let units = |text: &str| if text.is_ascii() { text.len() } else { text.encode_utf16().count() } as u32;
    for Range { end, .. } in line_endings(text) {
        (length, counted) = (length + units(&text[counted..end]), end);
        starts.push(length);
    }
    starts.shrink_to_fit();
    (starts, length + units(&text[counted..]))
}

/// Where each of JavaScript's line endings is, in bytes.
fn line_endings(text: &str) -> impl Iterator<Item = Range<usize>> {
    // 0xe2 begins U+2028 and U+2029.
    memchr::memchr3_iter(b'\n', b'\r', 0xe2, text.as_bytes()).filter_map(|index| {
        let rest = Some(&text[index..]).filter(|rest| !rest.starts_with("\r\n"))?;
        let after = rest.strip_prefix(['\n', '\r', '\u{2028}', '\u{2029}'])?;
        Some(
            index - usize::from(rest.starts_with('\n') && text[..index].ends_with('\r'))
                ..text.len() - after.len(),
        )
    })
}

pub fn split_lines(text: &str) -> impl Iterator<Item = &str> {
    let endings = line_endings(text).chain(std::iter::once(text.len()..text.len()));
    endings.scan(0, |start, ending| Some(&text[std::mem::replace(start, ending.end)..ending.start]))
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    fn script(
        texts: &mut ScriptTexts,
        name: &str,
        text: &str,
        [line_offset, column_offset]: [i32; 2],
    ) -> Script {
        let ran = ScriptText {
            name: name.to_owned(),
            origin: name.to_owned(),
            text: text.to_owned(),
            map_url: None,
            line_offset,
            column_offset,
            process_started: SystemTime::UNIX_EPOCH,
            folder: None,
        };
        Script { text: texts.add(ran).into(), ..Script::new(name) }
    }

    #[test]
    fn every_line_ending_counts_once_and_offsets_are_utf16() {
        let script = script(&mut ScriptTexts::default(), "a", "a\r\nb\rc\u{2028}😀\nd", [0, 0]);
        let lines = Vec::from_iter((0..13).map_while(|offset| script.place_at(offset)).map(|(line, _)| line));
        assert_eq!(lines, [1, 1, 1, 2, 2, 3, 3, 4, 4, 4, 5, 5]);
    }

    #[test]
    fn the_column_offset_applies_to_the_first_line_alone() {
        let script = script(&mut ScriptTexts::default(), "a", "wrap(abc\ndef)", [10, -5]);
        assert_eq!([0, 6, 10].map(|offset| script.place_at(offset).unwrap()), [(11, 1), (11, 2), (12, 2)]);
    }

    #[test]
    fn equal_texts_share_a_file_and_different_ones_never_do() {
        let mut texts = ScriptTexts::default();
        let all = [("a", "1"), ("a", "2"), ("", "1"), ("", "2"), ("a", "1"), ("a", "2"), ("", "1")];
        let scripts = all.map(|(name, text)| script(&mut texts, name, text, [0, 0]));
        let files = scripts.each_ref().map(Script::file);
        assert_eq!((files[0], &files[4..]), ("a", &files[..3]));
        assert!(files[1].starts_with("a#") && files[2].starts_with("[eval "));
        assert_eq!(texts.in_use().len(), 4);
        drop(scripts);
        assert_eq!(script(&mut texts, "a", "3", [0, 0]).file(), "a");
    }
}
