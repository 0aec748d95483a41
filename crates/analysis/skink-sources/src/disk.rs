//! Compares the text that ran with the file that the script is named after.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use skink_files::{in_target_root, open_regular, read_script};

use crate::body::Body;
use crate::lines::split_lines;
use crate::script_text::ScriptText;
use crate::text::{Text, count_units};

/// The kernel rounds a process's start down to a tick of 10 ms, and no engine has read a script this soon after it.
const START_TOLERANCE: Duration = Duration::from_millis(20);

pub enum Comparison {
    /// The file has the same lines.
    Same,
    /// The file has the same lines but for type annotations, which were replaced with blanks.
    Stripped(Text<'static>),
    /// The file differs, and was modified after the process started.
    Edited,
    /// The file differs, so a loader rewrote it.
    Transformed(Text<'static>),
}

/// A file that was modified after this time may not be the one that the script's process read.
pub fn loading_began(script: &ScriptText) -> SystemTime {
    script.process_started + START_TOLERANCE
}

pub fn is_unmodified(path: &Path, since: SystemTime) -> bool {
    path.is_absolute()
        && fs::metadata(in_target_root(path))
            .and_then(|status| status.modified())
            .is_ok_and(|time| time <= since)
}

/// Completes a script of which only the start has arrived. Returns the whole text if an unmodified file has that
/// start and the script's length in UTF-16 units.
pub fn rest_from_file(script: &ScriptText, units: u32) -> Option<String> {
    let path = script.file().filter(|path| is_unmodified(path, loading_began(script)))?;
    // A unit takes from one to three bytes.
    let lengths = u64::from(units)..=3 * u64::from(units);
    fs::metadata(in_target_root(&path)).ok().filter(|status| lengths.contains(&status.len()))?;
    read_script(&path)
        .filter(|text| text.starts_with(&script.text) && count_units(text.as_bytes()) == units as usize)
}

/// Returns `None` if the file cannot be read.
pub fn compare(script: &ScriptText, body: &Body, path: &Path) -> Option<Comparison> {
    if body.line_offset == 0 && has_contents(path, body.text.as_str().as_bytes(), loading_began(script)) {
        return Some(Comparison::Same);
    }
    let file = Text::of_file(read_script(path)?);
    let ran = body.text.as_str();
    let is_same = if body.line_offset > 0 || script.column_offset > 0 {
        // The script is a part of the file, as in a page.
        let start = file.offset(body.line_offset, script.column_offset.max(0) as u32);
        start.is_some_and(|start| file.as_str()[start..].starts_with(ran))
    } else {
        has_same_lines(ran, file.as_str())
    };
    Some(if is_same {
        Comparison::Same
    } else if body.line_offset == 0 && lines_agree(ran, file.as_str(), is_blanked) {
        Comparison::Stripped(file)
    } else if is_unmodified(path, loading_began(script)) {
        Comparison::Transformed(file)
    } else {
        Comparison::Edited
    })
}

/// A fast check for the usual case, in which the file may be large. An unmodified file is compared only by its length
/// and some evenly spaced pieces, since a loader that moved any line would hardly preserve those.
fn has_contents(path: &Path, contents: &[u8], loading_began: SystemTime) -> bool {
    const PIECE_BYTES: usize = 16 << 10;
    const SAMPLED_PIECES: usize = 16;
    let Ok((status, file)) =
        open_regular(&in_target_root(path)).and_then(|file| Ok((file.metadata()?, file)))
    else {
        return false;
    };
    let is_unmodified = status.modified().is_ok_and(|time| time <= loading_began);
    let step = if is_unmodified { 1 + contents.len() / (SAMPLED_PIECES * PIECE_BYTES) } else { 1 };
    let mut buffer = [0; PIECE_BYTES];
    status.len() == contents.len() as u64
        && contents.chunks(PIECE_BYTES).enumerate().step_by(step).all(|(index, piece)| {
            let buffer = &mut buffer[..piece.len()];
            file.read_exact_at(buffer, (index * PIECE_BYTES) as u64).is_ok() && buffer == piece
        })
}

/// Whether the texts differ at most in line endings, a shebang, a wrapper around `ran`, and comments at their ends.
pub fn has_same_lines(ran: &str, file: &str) -> bool {
    ran == file || lines_agree(ran, file, |ran, file| ran == file)
}

fn lines_agree(ran: &str, file: &str, agree: fn(&str, &str) -> bool) -> bool {
    let is_comment = |line: &str| {
        let line = line.trim();
        line.is_empty()
            || line.starts_with("//")
            || (line.starts_with("/*") && line.find("*/") == Some(line.len() - 2))
    };
    let is_closing = |text: &str| is_comment(text.trim_start_matches([' ', '}', ')', ';']));
    let is_opening = |text: &str| {
        let text = text.trim_end_matches([' ', ';']);
        text.is_empty()
            || text.ends_with('{')
            || text.ends_with("use strict\"")
            || text.ends_with("use strict'")
    };
    let mut file = Vec::from_iter(split_lines(file));
    file.truncate(file.iter().rposition(|line| !is_comment(line)).map_or(0, |last| last + 1));
    let mut ran = split_lines(ran);
    let agrees = |(index, &file_line): (usize, &&str)| {
        let Some(ran_line) = ran.next() else { return false };
        let (is_first, is_last) = (index == 0, index + 1 == file.len());
        let is_wrapped = || {
            let parts = if is_last {
                ran_line.split_once(file_line)
            } else {
                ran_line.strip_suffix(file_line).zip(Some(""))
            };
            parts.is_some_and(|(before, after)| {
                (before.is_empty() || (is_first && is_opening(before))) && is_closing(after)
            })
        };
        agree(ran_line, file_line)
            || ((is_first || is_last) && is_wrapped())
            || (is_first && file_line.starts_with("#!") && (is_comment(ran_line) || is_opening(ran_line)))
    };
    file.iter().enumerate().all(agrees) && ran.all(is_closing)
}

/// Type stripping keeps every other character in its column. It may add a semicolon or move a parenthesis, and it keeps
/// the length in bytes by using wide blanks for wide characters.
fn is_blanked(ran: &str, file: &str) -> bool {
    let is_filler = |letter: char| letter.is_whitespace() || matches!(letter, '\u{feff}' | ';' | '(' | ')');
    let is_in_place = |(index, letter): (usize, char)| {
        is_filler(letter) || file.get(index..).is_some_and(|rest| rest.starts_with(letter))
    };
    ran.len() == file.len() && ran.char_indices().all(is_in_place)
}
