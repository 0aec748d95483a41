//! Writes to standard output and standard error, either of which may be closed early.

use std::fmt::Display;
use std::io::{self, Write};

use skink_profile::text::printable;

/// Returns whether the reader of a pipe, such as `head`, has closed it.
pub fn reader_left(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

/// Writes to standard output. A reader that leaves early is no error, so that it cannot hide a regression's status.
pub fn print(content: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<()> {
    let mut text = Vec::new();
    content(&mut text)?;
    io::stdout().write_all(&text).or_else(|error| if reader_left(&error) { Ok(()) } else { Err(error) })
}

/// Writes a message to standard error. It ignores failures, since the terminal may have hung up.
pub fn say(message: impl Display) {
    let message = message.to_string();
    let lines = Vec::from_iter(message.split(skink_compare::QUOTE).map(printable));
    _ = writeln!(io::stderr(), "skink: {}", lines.join(skink_compare::QUOTE));
}
