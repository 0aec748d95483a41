//! Scripts as their engine ran them, which turn the engine's offsets into lines and columns.
//!
//! A script's text arrives some time after its first function, so a line that is not known yet is looked up again when
//! a profile is built.

use std::cell::{Cell, OnceCell};
use std::rc::{Rc, Weak};

use rustc_hash::{FxHashMap, FxHashSet};
use skink_sources::{MapCache, ScriptText, Scripts, count_units};

use super::LineAndColumn;

pub struct Script {
    /// The file name that the script's functions have until its text arrives.
    name: String,
    pub text: OnceCell<Rc<IndexedText>>,
}

pub struct IndexedText {
    /// A file name that is unique among the live texts.
    file: String,
    ran: Rc<ScriptText>,
    /// These offsets and `length` count UTF-16 units.
    line_starts: Rc<[u32]>,
    length: u32,
    needs_columns: Cell<bool>,
}

impl Script {
    /// `number` distinguishes scripts that have no name.
    pub fn new(name: &str, number: u32) -> Self {
        let name = if name.is_empty() { format!("[eval {number:08x}]") } else { name.to_owned() };
        Script { name, text: OnceCell::new() }
    }

    pub fn file(&self) -> &str {
        self.text.get().map_or(&self.name, |text| &text.file)
    }

    pub fn line_and_column_at(&self, offset: u32) -> Option<LineAndColumn> {
        let IndexedText { ran, line_starts, .. } = &**self.text.get().filter(|text| offset <= text.length)?;
        let index = line_starts.partition_point(|&start| start <= offset) - 1;
        let shifted =
            |from_zero: u32, shift: i32| from_zero.saturating_add(1).saturating_add_signed(shift).max(1);
        let column_shift = if index == 0 { ran.column_offset } else { 0 };
        Some((shifted(index as u32, ran.line_offset), shifted(offset - line_starts[index], column_shift)))
    }

    pub fn needs_columns(&self) -> bool {
        self.text.get().is_some_and(|text| text.needs_columns.get())
    }
}

/// The texts that are in use. Processes and workers that run the same script share one, and so share their functions in
/// the profile. Different texts get different files, even if they have the same name or none.
#[derive(Default)]
pub struct ScriptTexts {
    by_hash: FxHashMap<u64, Weak<IndexedText>>,
    /// For each name, the text that uses it as its file name without a suffix.
    by_name: FxHashMap<String, Weak<IndexedText>>,
}

impl ScriptTexts {
    pub fn add(&mut self, ran: ScriptText) -> Rc<IndexedText> {
        let hash = ran.content_hash();
        if let Some(known) =
            self.by_hash.get(&hash).and_then(Weak::upgrade).filter(|it| it.ran.text == ran.text)
        {
            return known;
        }
        let is_name_taken = self.by_name.get(&ran.name).is_some_and(|known| known.strong_count() > 0);
        let file = match ran.name.as_str() {
            "" => format!("[eval {:08x}]", hash as u32),
            name if is_name_taken => format!("{name}#{:08x}", hash as u32),
            name => name.to_owned(),
        };
        let (line_starts, length) = line_starts_in_units(&ran);
        let needs_columns = ran.needs_columns().into();
        let text = Rc::new(IndexedText { file, ran: Rc::new(ran), line_starts, length, needs_columns });
        self.by_hash.insert(hash, Rc::downgrade(&text));
        if text.file == text.ran.name {
            self.by_name.insert(text.file.clone(), Rc::downgrade(&text));
        }
        text
    }

    fn live(&self) -> impl Iterator<Item = Rc<IndexedText>> {
        self.by_hash.values().filter_map(Weak::upgrade)
    }

    pub fn all(&self) -> Scripts {
        self.live().map(|text| (text.file.clone(), text.ran.clone())).collect()
    }

    /// Turns columns off for scripts whose source map is missing, since columns multiply a profile's frames. Call
    /// this before a profile is built.
    pub fn look_for_maps(&self, cache: Option<&MapCache>) {
        for text in self.live().filter(|text| text.ran.needs_columns()) {
            text.needs_columns
                .set(!text.ran.lacks_its_map() || cache.is_some_and(|cache| cache.contains(&text.ran)));
        }
    }

    /// Returns the total size of the live texts, except for those of `scripts`.
    pub fn bytes_except<'a>(&self, scripts: impl Iterator<Item = &'a Script>) -> usize {
        let left_out = FxHashSet::from_iter(scripts.filter_map(|script| script.text.get()).map(Rc::as_ptr));
        self.live().filter(|text| !left_out.contains(&Rc::as_ptr(text))).map(|text| text.ran.text.len()).sum()
    }

    /// Drops the entries of the texts that have been freed.
    pub fn tidy(&mut self) {
        self.by_hash.retain(|_, text| text.strong_count() > 0);
        self.by_name.retain(|_, text| text.strong_count() > 0);
    }
}

/// Returns the start of each line and the length of the text, in UTF-16 units.
fn line_starts_in_units(ran: &ScriptText) -> (Rc<[u32]>, u32) {
    let (bytes, starts) = (ran.text.as_bytes(), ran.line_starts());
    let length = count_units(bytes) as u32;
    if length as usize == bytes.len() {
        return (starts.clone(), length);
    }
    let in_units = starts.iter().scan((0, 0), |(units, counted), &start| {
        *units += count_units(&bytes[std::mem::replace(counted, start as usize)..start as usize]) as u32;
        Some(*units)
    });
    (in_units.collect(), length)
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
            line_starts: OnceCell::new(),
            map_url: None,
            line_offset,
            column_offset,
            process_started: SystemTime::UNIX_EPOCH,
            folder: None,
        };
        Script { text: texts.add(ran).into(), ..Script::new(name, 0) }
    }

    #[test]
    fn every_line_ending_counts_once_and_offsets_are_utf16() {
        let script = script(&mut ScriptTexts::default(), "a", "a\r\nb\rc\u{2028}😀\nd", [0, 0]);
        let lines = Vec::from_iter(
            (0..13).map_while(|offset| script.line_and_column_at(offset)).map(|(line, _)| line),
        );
        assert_eq!(lines, [1, 1, 1, 2, 2, 3, 3, 4, 4, 4, 5, 5]);
    }

    #[test]
    fn the_column_offset_applies_to_the_first_line_alone() {
        let script = script(&mut ScriptTexts::default(), "a", "wrap(abc\ndef)", [10, -5]);
        assert_eq!(
            [0, 6, 10].map(|offset| script.line_and_column_at(offset).unwrap()),
            [(11, 1), (11, 2), (12, 2)]
        );
    }

    #[test]
    fn a_text_counts_as_retained_while_only_samples_hold_it() {
        let mut texts = ScriptTexts::default();
        let script = script(&mut texts, "a", "12345", [0, 0]);
        assert_eq!([texts.bytes_except([&script].into_iter()), texts.bytes_except([].into_iter())], [0, 5]);
        drop(script);
        assert_eq!(texts.bytes_except([].into_iter()), 0);
    }

    #[test]
    fn equal_texts_share_a_file_and_different_ones_never_do() {
        let mut texts = ScriptTexts::default();
        let all = [("a", "1"), ("a", "2"), ("", "1"), ("", "2"), ("a", "1"), ("a", "2"), ("", "1")];
        let scripts = all.map(|(name, text)| script(&mut texts, name, text, [0, 0]));
        let files = scripts.each_ref().map(Script::file);
        assert_eq!((files[0], &files[4..]), ("a", &files[..3]));
        assert!(files[1].starts_with("a#") && files[2].starts_with("[eval "));
        assert_eq!(texts.all().len(), 4);
        drop(scripts);
        assert_eq!(script(&mut texts, "a", "3", [0, 0]).file(), "a");
    }
}
