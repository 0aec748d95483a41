//! Parses one line of `perf script`. Where a field could be one of two, the width to which perf pads it decides.

/// On a hybrid processor, each kind of core has its own event of the same name.
const CORE_KINDS: [&str; 2] = ["cpu_core/", "cpu_atom/"];
/// The widths to which perf pads these fields, with the space before them.
const PERIOD_WIDTH: usize = 11;
const ADDRESS_WIDTH: usize = 17;
/// How many lines are searched for a frame, to detect the format.
const LINES_TO_DETECT: usize = 20;

#[derive(Clone, Copy, Default)]
pub struct Heading<'a> {
    pub command: &'a str,
    pub pid: u32,
    pub tid: Option<u32>,
    pub cpu: Option<u16>,
    /// The time in microseconds.
    pub time: Option<f64>,
    pub period: Option<f64>,
    pub event: &'a str,
    /// The symbol and library on the heading's own line, if perf recorded no call graph.
    pub leaf: Option<&'a str>,
}

/// Takes the file's lines, without the empty ones and the comments.
pub fn has_time_or_frames<'a>(lines: impl Iterator<Item = &'a str>) -> bool {
    let mut lines = lines.take(LINES_TO_DETECT).peekable();
    let first = lines.peek().map(|line| Heading::of(line)).unwrap_or_default();
    let is_frame = |line: &str| {
        let is_call_graph = line.starts_with('\t') || (first.has_thread_and_event() && line.ends_with(')'));
        is_call_graph && symbol_and_library(line).is_some()
    };
    (first.time.is_some() && first.tid.is_some()) || lines.any(is_frame)
}

pub fn is_one_line_sample(line: &str) -> bool {
    Heading::of(line).leaf.is_some()
}

/// Returns the text after a frame's address, or `None` if the line is not a frame.
pub fn symbol_and_library(line: &str) -> Option<&str> {
    let (address, rest) = first_word(line);
    Some(rest.trim()).filter(|rest| !rest.is_empty() && is_address(address))
}

impl<'a> Heading<'a> {
    /// Never fails, because any text may be the name of a command.
    pub fn of(line: &'a str) -> Self {
        let mut heading = Heading::default();
        let words = || words(line);
        let time = words().find_map(|(start, word)| Some((start, word, microseconds(word)?)));
        let is_padded_address = |&(start, word): &(usize, &str)| {
            is_address(word) && start + word.len() - line[..start].trim_end().len() >= ADDRESS_WIDTH
        };
        let (mut before, mut rest) = (line, "");
        if let Some((start, word, time)) = time {
            (before, rest, heading.time) = (&line[..start], &line[start + word.len()..], Some(time));
            let (word, after) = first_word(rest);
            // An address may also have only decimal digits.
            if let Some(period) = period(word)
                .filter(|_| rest.len() - after.len() < ADDRESS_WIDTH || is_event(first_word(after).0))
            {
                (heading.period, rest) = (Some(period), after);
            }
        } else {
            if let Some((start, _)) = words().find(|word| is_event(word.1) || is_padded_address(word)) {
                (before, rest) = line.split_at(start);
            }
            let (earlier, word) = last_word(before);
            let previous = last_word(earlier).1;
            let is_padded = before.trim_end().len() - earlier.trim_end().len() >= PERIOD_WIDTH;
            let follows_thread =
                cpu(previous).is_some() || (previous.contains('/') && ids(previous).is_some());
            if let Some(period) = period(word).filter(|_| is_padded || follows_thread) {
                (heading.period, before) = (Some(period), earlier);
            }
        }
        if let (word, after) = first_word(rest)
            && is_event(word)
        {
            let event = word.trim_end_matches(':');
            heading.event = CORE_KINDS.iter().fold(event, |event, kind| event.trim_start_matches(kind));
            rest = after;
        }
        if let (earlier, word) = last_word(before)
            && let Some(cpu) = cpu(word)
        {
            (heading.cpu, before) = (Some(cpu), earlier);
        }
        if let (earlier, word) = last_word(before)
            && let Some((pid, tid)) = ids(word)
        {
            (heading.pid, heading.tid, before) = (pid, Some(tid), earlier);
        }
        Heading { command: before.trim(), leaf: symbol_and_library(rest), ..heading }
    }

    pub fn has_thread_and_event(&self) -> bool {
        self.tid.is_some() && !self.event.is_empty()
    }

    /// Returns the process id, the thread id, and a number that separates the CPUs' idle tasks, which all have id 0.
    pub fn thread(&self) -> (u32, u32, usize) {
        let tid = self.tid.unwrap_or(0);
        (self.pid, tid, self.cpu.filter(|_| tid == 0).map_or(0, usize::from))
    }
}

/// Returns each word with its offset.
fn words(line: &str) -> impl Iterator<Item = (usize, &str)> {
    line.split_ascii_whitespace().map(|word| (word.as_ptr().addr() - line.as_ptr().addr(), word))
}

fn last_word(text: &str) -> (&str, &str) {
    text.trim_end().rsplit_once([' ', '\t']).unwrap_or(("", text.trim_end()))
}

fn first_word(text: &str) -> (&str, &str) {
    text.trim_start().split_once([' ', '\t']).unwrap_or((text.trim_start(), ""))
}

fn is_address(word: &str) -> bool {
    u64::from_str_radix(word, 16).is_ok()
}

fn is_event(word: &str) -> bool {
    word.ends_with(':')
}

fn microseconds(word: &str) -> Option<f64> {
    let seconds = word.strip_suffix(':').filter(|seconds| seconds.contains('.'))?;
    Some(seconds.parse::<f64>().ok()? * 1e6)
}

fn period(word: &str) -> Option<f64> {
    Some(word.parse::<u64>().ok()? as f64)
}

/// A CPU that perf does not know is -1.
fn cpu(word: &str) -> Option<u16> {
    Some(word.strip_prefix('[')?.strip_suffix(']')?.parse::<i16>().ok()?.max(0) as u16)
}

/// Parses `TID` or `PID/TID`. An id that perf does not know is -1.
fn ids(word: &str) -> Option<(u32, u32)> {
    let id = |text: &str| Some(text.parse::<i32>().ok()?.max(0) as u32);
    word.split_once('/').map_or(Some(0).zip(id(word)), |(pid, tid)| id(pid).zip(id(tid)))
}
