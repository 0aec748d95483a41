//! Fits names, paths and numbers into columns.

use std::os::fd::AsFd;
use std::path::PathBuf;

use skink_profile::text::printable;
use skink_profile::{Function, Profile};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const NARROWEST: usize = 80;

pub struct Layout {
    /// The terminal's. Text for a file or a pipe is not cut.
    pub width: Option<usize>,
    /// Paths below it are shown relative to it.
    folder: Option<PathBuf>,
}

impl Layout {
    pub fn for_stream(stream: impl AsFd) -> Self {
        let width =
            terminal_size::terminal_size_of(stream).map(|(width, _)| usize::from(width.0).max(NARROWEST));
        Layout { width, folder: std::env::current_dir().ok().filter(|folder| folder.parent().is_some()) }
    }

    /// `file:line`, or else the library; empty if neither is known.
    pub fn location(&self, profile: &Profile, function: &Function) -> String {
        let location = profile.location(function).unwrap_or_default();
        let relative = self
            .folder
            .as_ref()
            .and_then(|folder| location.strip_prefix(folder.to_str()?)?.strip_prefix('/'));
        printable(relative.unwrap_or(&location)).into_owned()
    }

    /// A line cut to the terminal's width.
    pub fn fit(&self, line: &str) -> String {
        keep_start(line, self.width.unwrap_or(usize::MAX))
    }
}

/// As many characters as fit in one column less than `width`, which leaves room for an ellipsis.
fn fitting(characters: impl Iterator<Item = char>, width: usize) -> Vec<char> {
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used < width
    };
    characters.take_while(fits).collect()
}

pub fn keep_start(text: &str, width: usize) -> String {
    match text.width() <= width {
        true => text.to_owned(),
        false => fitting(text.chars(), width).into_iter().chain(['…']).collect(),
    }
}

pub fn keep_end(text: &str, width: usize) -> String {
    match text.width() <= width {
        true => text.to_owned(),
        false => ['…'].into_iter().chain(fitting(text.chars().rev(), width).into_iter().rev()).collect(),
    }
}

pub fn pad(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

pub fn duration(microseconds: u64) -> String {
    match microseconds as f64 / 1000.0 {
        milliseconds @ ..9.95 => format!("{milliseconds:.1} ms"),
        milliseconds @ ..999.5 => format!("{milliseconds:.0} ms"),
        milliseconds @ ..99_995.0 => format!("{:.2} s", milliseconds / 1000.0),
        milliseconds => format!("{:.0} s", milliseconds / 1000.0),
    }
}

pub fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// A time and its share, 14 columns wide.
pub fn time_and_share(part_us: u64, whole_us: u64) -> String {
    format!("{:>7} {:>5.1}%", duration(part_us), percent(part_us, whole_us))
}
