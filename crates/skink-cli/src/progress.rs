//! A progress bar on standard error, if that is a terminal.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};

use crate::render::Layout;

const BAR_WIDTH: usize = 24;
const SLOW_TO_READ_BYTES: u64 = 4 << 20;
const ERASE_LINE: &str = "\r\x1b[K";

/// Draws a bar for the share of the budget that has been used. The work may end before the bar is full.
pub fn show(task: &str, share: f64) {
    let filled = (share * BAR_WIDTH as f64) as usize;
    let line = format!("[{:<BAR_WIDTH$}] {task}", "=".repeat(filled));
    draw(&Layout::for_stream(io::stderr()).fit(&line));
}

/// Shows the task's name while `work` runs. It suits work whose length is not known.
pub fn during<T>(task: &str, work: impl FnOnce() -> T) -> T {
    draw(&format!("{task}..."));
    let result = work();
    clear();
    result
}

/// A file that shows how much of it has been read.
pub struct Reader {
    file: File,
    /// The share that was last shown, in hundredths.
    shown: u64,
    done: u64,
    length: u64,
}

impl Reader {
    pub fn of(file: File) -> io::Result<Self> {
        Ok(Reader { length: file.metadata()?.len(), file, shown: 0, done: 0 })
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.done += count as u64;
        let hundredths = 100 * self.done.min(self.length) / self.length.max(1);
        if self.length > SLOW_TO_READ_BYTES && std::mem::replace(&mut self.shown, hundredths) != hundredths {
            show("Reading", hundredths as f64 / 100.0);
        }
        Ok(count)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if self.shown > 0 {
            clear();
        }
    }
}

pub fn clear() {
    draw("");
}

fn draw(line: &str) {
    if io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb") {
        _ = write!(io::stderr(), "{ERASE_LINE}{line}");
    }
}
