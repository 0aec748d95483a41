//! `/tmp/perf-PID.map`: a line of `START SIZE NAME` for each piece of code, with both numbers in hexadecimal.

use std::rc::Rc;

use skink_profile::text::counted;

use super::growing_file::{Format, Progress};
use super::names::{self, Namesakes};
use crate::code::replay::History;

const MAX_LINE_BYTES: usize = 1 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Default)]
pub struct PerfMap {
    pub history: History,
    keeps_java_code: bool,
    namesakes: Namesakes,
    bad_lines: u64,
    /// Whether the parser is skipping the rest of a line that was too long.
    is_skipping: bool,
}

impl PerfMap {
    /// `keeps_java_code` says that if a JVM writes the map, it has never freed any code.
    pub fn new(keeps_java_code: bool) -> Self {
        PerfMap { keeps_java_code, ..PerfMap::default() }
    }

    pub fn feed(&mut self, bytes: &[u8], offset: u64) -> Progress {
        let mut consumed =
            if offset == 0 && bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        for end in memchr::memchr2_iter(b'\n', b'\r', bytes) {
            if !std::mem::take(&mut self.is_skipping) {
                self.line(&bytes[consumed..end]);
            }
            consumed = end + 1;
        }
        if written(&bytes[consumed..]).len() > MAX_LINE_BYTES {
            self.bad_lines += u64::from(!std::mem::replace(&mut self.is_skipping, true));
            consumed = bytes.len();
        }
        Progress { consumed, wanted: 0 }
    }

    fn line(&mut self, line: &[u8]) {
        let text = String::from_utf8_lossy(line.trim_ascii());
        match parse(&text).filter(|_| line.len() <= MAX_LINE_BYTES) {
            Some((start, end, name)) => {
                // A JVM lists only the methods that it has at one moment, and not what was in their memory before.
                let is_snapshot = !self.keeps_java_code && names::java(name).is_some();
                let code = Rc::new(names::code(name, None, &mut self.namesakes));
                if is_snapshot {
                    self.history.load_from_now(start..end, code);
                } else {
                    self.history.load(start..end, code, None);
                }
            }
            None => self.bad_lines += u64::from(!text.is_empty()),
        }
    }
}

impl Format for PerfMap {
    fn finish(mut self, rest: &[u8]) -> (History, Option<String>) {
        let rest = written(rest).trim_ascii();
        let (bad_lines, is_cut) = (self.bad_lines, !rest.is_empty() && !self.is_skipping);
        if is_cut {
            self.line(rest);
        }
        let flaw = match (bad_lines, is_cut) {
            (0, false) => None,
            (0, true) => Some("ends in the middle of a line, so its last entry may be cut short".to_owned()),
            (count, _) => {
                Some(format!("has {} without START SIZE NAME. The others were read", counted(count, "line")))
            }
        };
        (self.history, flaw)
    }
}

/// A writer that maps its file leaves zeros after what it has written.
fn written(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}

fn parse(line: &str) -> Option<(u64, u64, &str)> {
    fn number(text: &str) -> Option<(u64, &str)> {
        let (digits, rest) = text.split_once([' ', '\t'])?;
        let digits = digits.strip_prefix("0x").or(digits.strip_prefix("0X")).unwrap_or(digits);
        Some((u64::from_str_radix(digits, 16).ok()?, rest.trim_ascii_start()))
    }
    let (start, rest) = number(line)?;
    let (size, name) = number(rest)?;
    Some((start, start.checked_add(size)?, name))
}
