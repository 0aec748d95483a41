//! Fits names, paths and numbers into columns.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;

use skink_profile::decisions::SourceLocation;
use skink_profile::text::printable;
use skink_profile::{Function, Id, Profile, Unit};
use skink_view::amount;
pub use skink_view::duration;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const NARROWEST: usize = 80;
const WIDEST_TEXT: usize = 120;
/// Names and paths come from the program, and can be megabytes long. Text for people cuts them to this width.
const WIDEST_NAME: usize = 300;

pub struct Layout {
    /// The terminal's width. Text for a file or a pipe is cut only where it is absurdly long.
    pub width: Option<usize>,
    /// The working directory. Paths below it are shown relative to it.
    folder: Option<PathBuf>,
}

impl Layout {
    pub fn for_stream(stream: impl AsFd) -> Self {
        let width =
            terminal_size::terminal_size_of(stream).map(|(width, _)| usize::from(width.0).max(NARROWEST));
        Layout { width, ..Self::for_page() }
    }

    pub fn for_page() -> Self {
        Layout {
            width: None,
            folder: std::env::current_dir().ok().filter(|folder| folder.parent().is_some()),
        }
    }

    /// Returns `file:line`, or else the library. The result is empty if neither is known.
    pub fn definition(&self, profile: &Profile, function: &Function) -> String {
        keep_end(&printable(self.relative(&profile.location(function).unwrap_or_default())), WIDEST_NAME)
    }

    /// Returns `file:line:column`, as far as that is known. The function's name stands in for a missing file.
    pub fn location(&self, profile: &Profile, location: SourceLocation) -> String {
        Self::numbered(profile, location, |file| self.relative(file))
    }

    /// Like [`Self::location`], but leaves out the folders of `subject`'s file, which a heading has already named.
    pub fn location_near(
        &self,
        profile: &Profile,
        location: SourceLocation,
        subject: Id<Function>,
    ) -> String {
        if profile.functions[location.function].file == profile.functions[subject].file {
            Self::numbered(profile, location, |file| file.rsplit_once('/').map_or(file, |(_, name)| name))
        } else {
            self.location(profile, location)
        }
    }

    fn numbered(profile: &Profile, location: SourceLocation, shorten: impl Fn(&str) -> &str) -> String {
        let function = &profile.functions[location.function];
        let file =
            function.file.as_deref().map_or(format!("<{}>", function.name), |file| shorten(file).to_owned());
        let numbers =
            [location.line, location.column].into_iter().map_while(|number| Some(format!(":{}", number?)));
        keep_end(&printable(&numbers.fold(file, |text, number| text + &number)), WIDEST_NAME)
    }

    pub fn relative<'a>(&self, path: &'a str) -> &'a str {
        self.folder
            .as_ref()
            .and_then(|folder| path.strip_prefix(folder.to_str()?)?.strip_prefix('/'))
            .unwrap_or(path)
    }

    /// Returns the width for prose and source. It is capped, because long lines are hard to read.
    pub fn text_width(&self) -> usize {
        self.width.unwrap_or(WIDEST_TEXT).min(WIDEST_TEXT)
    }

    /// Wraps `text` and makes it printable. The first line follows `label`, and the others are indented to match.
    pub fn paragraph(&self, out: &mut impl Write, label: &str, text: &str) -> io::Result<()> {
        let mut line = label.to_owned();
        for (index, word) in printable(text).split(' ').map(|word| keep_start(word, WIDEST_NAME)).enumerate()
        {
            if index > 0 && line.width() + word.width() > self.text_width() {
                writeln!(out, "{}", std::mem::replace(&mut line, " ".repeat(label.width())).trim_end())?;
            }
            line.extend([&word, " "]);
        }
        writeln!(out, "{}", line.trim_end())
    }

    /// Cuts a line to the terminal's width.
    pub fn fit(&self, line: &str) -> String {
        keep_start(line, self.width.unwrap_or(3 * WIDEST_NAME))
    }
}

/// Makes a function's name printable, and cuts it if it is absurdly long.
pub fn short_name(name: &str) -> String {
    keep_start(&printable(name), WIDEST_NAME)
}

/// Returns as many characters as fit in one column less than `width`, which leaves room for an ellipsis.
fn fitting(characters: impl Iterator<Item = char>, width: usize) -> Vec<char> {
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used < width
    };
    characters.take_while(fits).collect()
}

pub fn keep_start(text: &str, width: usize) -> String {
    if text.width() <= width {
        text.to_owned()
    } else {
        fitting(text.chars(), width).into_iter().chain(['…']).collect()
    }
}

pub fn keep_end(text: &str, width: usize) -> String {
    if text.width() <= width {
        text.to_owned()
    } else {
        ['…'].into_iter().chain(fitting(text.chars().rev(), width).into_iter().rev()).collect()
    }
}

pub fn pad(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

pub fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// Formats a weight and its share of the whole. The result is 14 columns wide, unless a count needs more.
pub fn amount_and_share(part: u64, whole: u64, unit: Unit) -> String {
    format!("{:>7} {:>5.1}%", amount(part, unit), percent(part, whole))
}

pub fn warnings(out: &mut impl Write, warnings: &[String]) -> io::Result<()> {
    warnings.iter().try_for_each(|warning| writeln!(out, "warning: {}", printable(warning)))
}
