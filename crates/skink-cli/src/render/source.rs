//! Prepares a saved line of source for a terminal.

use skink_profile::decisions::SourceLocation;
use skink_profile::text::printable;
use skink_profile::{Profile, SourceLine};
use unicode_width::UnicodeWidthStr;

use super::layout::{keep_end, keep_start};

pub struct Excerpt {
    pub text: String,
    /// The line below the text, which points at the location.
    pub caret: String,
}

pub fn line_at(profile: &Profile, location: SourceLocation) -> Option<&SourceLine> {
    profile.sources.get(profile.functions[location.function].file.as_ref()?)?.get(&location.line?)
}

pub fn shown(text: &str) -> String {
    printable(&text.replace('\t', "    ")).into_owned()
}

impl Excerpt {
    /// The caret marks the word at the location's column, or the whole line if there is no column.
    pub fn at(profile: &Profile, location: SourceLocation, width: usize) -> Option<Self> {
        let SourceLine(skipped, text) = line_at(profile, location)?;
        let units: Vec<_> = text.encode_utf16().collect();
        let column = location.column.and_then(|column| column.checked_sub(skipped.saturating_add(1)));
        let (before, rest) =
            column.and_then(|column| units.split_at_checked(column as usize)).unwrap_or((&[], &units));
        let [before, rest] = [before, rest].map(|part| shown(&String::from_utf16_lossy(part)));
        // An engine locates a function at its parameter list, but a reader expects the caret under its name.
        let is_in_word = |letter: char| letter.is_alphanumeric() || "_$#".contains(letter);
        let (before, name) = before.split_at(if rest.starts_with('(') {
            before.trim_end_matches(is_in_word).len()
        } else {
            before.len()
        });
        let rest = format!("{name}{}", rest.trim_end());
        let before = keep_end(before.trim_start(), width.saturating_sub(rest.width()).max(width / 2));
        let rest =
            keep_start(if before.is_empty() { rest.trim_start() } else { &rest }, width - before.width());
        let word = rest.split(|letter| !is_in_word(letter)).next().unwrap_or_default();
        let marked = if column.is_some() { word.width() } else { rest.width() };
        Some(Excerpt { caret: " ".repeat(before.width()) + &"^".repeat(marked.max(1)), text: before + &rest })
    }
}
