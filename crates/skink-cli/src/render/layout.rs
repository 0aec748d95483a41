//! Fits names, paths and numbers into columns.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;

use skink_profile::decisions::SourceLocation;
use skink_profile::text::printable;
use skink_profile::{Function, Id, Profile};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const NARROWEST: usize = 80;
const WIDEST_TEXT: usize = 120;

pub struct Layout {
    /// The terminal's. Text for a file or a pipe is not cut.
    pub width: Option<usize>,
    /// Paths below it are shown relative to it.
    folder: Option<PathBuf>,
    /// A page breaks its own lines.
    wraps: bool,
}

impl Layout {
    pub fn for_stream(stream: impl AsFd) -> Self {
        let width =
            terminal_size::terminal_size_of(stream).map(|(width, _)| usize::from(width.0).max(NARROWEST));
        Layout { width, wraps: true, ..Self::for_page() }
    }

    pub fn for_page() -> Self {
        Layout {
            width: None,
            folder: std::env::current_dir().ok().filter(|folder| folder.parent().is_some()),
            wraps: false,
        }
    }

    /// `file:line`, or else the library; empty if neither is known.
    pub fn location(&self, profile: &Profile, function: &Function) -> String {
        printable(self.relative(&profile.location(function).unwrap_or_default())).into_owned()
    }

    /// `file:line:column`, as far as that is known. Code without a file has its function's name.
    pub fn place(&self, profile: &Profile, place: SourceLocation) -> String {
        Self::numbered(profile, place, |file| self.relative(file))
    }

    /// The same below a heading that names `subject`'s file, whose folders need not be said again.
    pub fn place_near(&self, profile: &Profile, place: SourceLocation, subject: Id<Function>) -> String {
        match profile.functions[place.function].file == profile.functions[subject].file {
            true => {
                Self::numbered(profile, place, |file| file.rsplit_once('/').map_or(file, |(_, name)| name))
            }
            false => self.place(profile, place),
        }
    }

    fn numbered(profile: &Profile, place: SourceLocation, shorten: impl Fn(&str) -> &str) -> String {
        let function = &profile.functions[place.function];
        let file =
            function.file.as_deref().map_or(format!("<{}>", function.name), |file| shorten(file).to_owned());
        let numbers =
            [place.line, place.column].into_iter().map_while(|number| Some(format!(":{}", number?)));
        printable(&numbers.fold(file, |text, number| text + &number)).into_owned()
    }

    pub fn relative<'a>(&self, path: &'a str) -> &'a str {
        self.folder
            .as_ref()
            .and_then(|folder| path.strip_prefix(folder.to_str()?)?.strip_prefix('/'))
            .unwrap_or(path)
    }

    /// For prose and source, which are hard to read when wide.
    pub fn text_width(&self) -> usize {
        self.width.unwrap_or(WIDEST_TEXT).min(WIDEST_TEXT)
    }

    /// Breaks `text` into lines, the first after `label` and the others as far in.
    pub fn paragraph(&self, out: &mut impl Write, label: &str, text: &str) -> io::Result<()> {
        let mut line = label.to_owned();
        for (index, word) in printable(text).split(' ').enumerate() {
            if self.wraps && index > 0 && line.width() + word.width() > self.text_width() {
                writeln!(out, "{}", std::mem::replace(&mut line, " ".repeat(label.width())).trim_end())?;
            }
            line.extend([word, " "]);
        }
        writeln!(out, "{}", line.trim_end())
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
        0.0005..0.05 => format!("{microseconds} µs"),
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
