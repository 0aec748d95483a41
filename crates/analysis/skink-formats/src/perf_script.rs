//! Imports the output of `perf script`. Each sample has a heading, and below it a line for each frame, the leaf
//! first.
//!
//! ```text
//! COMMAND [PID/]TID [[CPU]] SECONDS: [PERIOD] EVENT: [FRAME]
//!     ADDRESS SYMBOL[+0xOFFSET] (LIBRARY)
//! ```

use anyhow::{Result, bail};
use rustc_hash::FxHashMap;
use skink_profile::analysis::ranked;
use skink_profile::{Category, Frame, Id, Profile, Stack, Tier};

use crate::draft::{Draft, DraftSample};
use crate::functions::{
    frame, in_library, inferred_function, script_function, split_location, split_parentheses,
};

/// The events whose periods are nanoseconds.
const CLOCKS: [&str; 2] = ["cpu-clock", "task-clock"];
const V8_PREFIXES: [&str; 5] = ["JS:", "LazyCompile:", "Function:", "Eval:", "Script:"];
const V8_TIERS: [(char, &str); 4] =
    [('~', "Ignition"), ('^', "Sparkplug"), ('+', "Maglev"), ('*', "TurboFan")];
/// On a hybrid processor, each kind of core has its own event of the same name.
const CORE_KINDS: [&str; 2] = ["cpu_core/", "cpu_atom/"];
const MODULES: [&str; 4] = [".ko", ".ko.xz", ".ko.zst", ".ko.gz"];
const INLINED: &str = "inlined";

#[derive(Clone, Copy)]
struct Heading<'a> {
    command: &'a str,
    pid: u32,
    tid: u32,
    time: f64,
    period: Option<f64>,
    event: &'a str,
    /// The rest of the line, which is the leaf frame if perf recorded no call graph.
    rest: &'a str,
}

pub fn is_start_of_file(line: &str) -> bool {
    heading(line).is_some()
}

pub fn is_frame(line: &str) -> bool {
    line.starts_with('\t') && symbol_and_library(line).is_some_and(|rest| rest.ends_with(')'))
}

fn last_word(text: &str) -> (&str, &str) {
    text.trim_end().rsplit_once([' ', '\t']).unwrap_or(("", text.trim_end()))
}

fn first_word(text: &str) -> (&str, &str) {
    text.trim_start().split_once([' ', '\t']).unwrap_or((text.trim_start(), ""))
}

fn heading(line: &str) -> Option<Heading<'_>> {
    line.match_indices(':').find_map(|(colon, _)| {
        let (before, seconds) = last_word(&line[..colon]);
        let time = seconds.parse::<f64>().ok().filter(|_| seconds.contains('.'))? * 1e6;
        let (command, ids) = match last_word(before) {
            (before, processor) if processor.starts_with('[') => last_word(before),
            split => split,
        };
        // An id that perf does not know is -1.
        let id = |text: &str| Some(text.parse::<i32>().ok()?.max(0) as u32);
        let (pid, tid) = ids.split_once('/').map_or((Some(0), id(ids)), |(pid, tid)| (id(pid), id(tid)));
        let (word, after) = first_word(&line[colon + 1..]);
        let period = word.parse::<u64>().ok().map(|period| period as f64);
        let rest = if period.is_some() { after } else { &line[colon + 1..] };
        let (event, rest) = match first_word(rest) {
            (event, rest) if event.ends_with(':') => (
                CORE_KINDS
                    .iter()
                    .fold(event.trim_end_matches(':'), |event, kind| event.trim_start_matches(kind)),
                rest,
            ),
            _ => ("", rest),
        };
        Some(Heading { command: command.trim(), pid: pid?, tid: tid?, time, period, event, rest })
    })
}

/// Returns the text after a frame's address, or `None` if the line is not a frame.
fn symbol_and_library(line: &str) -> Option<&str> {
    let (address, rest) = first_word(line);
    Some(rest.trim()).filter(|rest| !rest.is_empty() && u64::from_str_radix(address, 16).is_ok())
}

pub fn read(text: &str) -> Result<Profile> {
    let (mut draft, mut samples) = (Draft::default(), Vec::<(Heading, Id<Stack>)>::new());
    let (mut frames, mut known) = (Vec::new(), FxHashMap::default());
    let mut open: Option<Heading> = None;
    let mut close = |open: Option<Heading<'_>>, frames: &mut Vec<_>| -> Result<Option<Id<Stack>>> {
        open.map(|_| stack(std::mem::take(frames), &mut known, &mut draft)).transpose()
    };
    for (line, number) in
        text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty() && !line.starts_with('#'))
    {
        let is_last =
            !text.ends_with('\n') && text.len() - line.len() == line.as_ptr().addr() - text.as_ptr().addr();
        match (!line.starts_with('\t')).then(|| heading(line)).flatten() {
            _ if is_last && !line.trim_end().ends_with(')') => bail!("it is cut short, in line {number}"),
            Some(next) => {
                samples.extend(open.zip(close(open, &mut frames)?));
                frames.extend(symbol_and_library(next.rest));
                open = Some(next);
            }
            // Other indented lines are source positions or registers.
            None if line.starts_with([' ', '\t']) => frames.extend(symbol_and_library(line)),
            None => bail!("line {number} is neither a sample's heading nor a frame"),
        }
    }
    samples.extend(open.zip(close(open, &mut frames)?));

    let events = ranked(samples.iter().map(|(heading, _)| (heading.event, 1)));
    let event = events.first().map_or("", |&(event, _)| event);
    if events.len() > 1 {
        draft.warn(format!(
            "It has {} kinds of event, and only the most frequent is shown: {event}.",
            events.len()
        ));
        samples.retain(|(heading, _)| heading.event == event);
    }
    let is_time =
        CLOCKS.iter().any(|clock| event.starts_with(clock)) && samples.iter().all(|it| it.0.period.is_some());
    let scale = if is_time { 1e-3 } else { estimated_scale(&samples) };
    if !is_time {
        draft.warn(
            "Its periods are not times. Shares are exact, and times are estimated from the samples' spacing.",
        );
    }
    for (Heading { command, pid, tid, time, period, .. }, stack) in samples {
        let thread = draft.thread(pid, tid);
        if thread.name != command {
            (thread.name, thread.process) = (command.to_owned(), command.to_owned());
        }
        thread.samples.push(DraftSample::new(time, period.unwrap_or(1.0) * scale, stack));
    }
    draft.finish("perf script")
}

/// Estimates the microseconds in one unit of a period, as a median over the gaps between a thread's consecutive
/// samples.
fn estimated_scale(samples: &[(Heading, Id<Stack>)]) -> f64 {
    let mut in_order =
        Vec::from_iter(samples.iter().map(|(it, _)| (it.tid, it.time, it.period.unwrap_or(1.0))));
    in_order.sort_by(|one, other| one.0.cmp(&other.0).then(one.1.total_cmp(&other.1)));
    let neighbours =
        in_order.array_windows().filter(|[one, next]| one.0 == next.0 && one.1 < next.1 && next.2 > 0.0);
    let mut scales = Vec::from_iter(neighbours.map(|[one, next]| ((next.1 - one.1) / next.2, next.2)));
    scales.sort_by(|one, other| one.0.total_cmp(&other.0));
    // The median is weighted by period, because perf starts each thread with many tiny periods.
    let mut left = scales.iter().map(|(_, period)| period).sum::<f64>() / 2.0;
    let is_past_half = |(_, period): &&(f64, f64)| {
        left -= period;
        left <= 0.0
    };
    scales.iter().find(is_past_half).map_or(1.0, |&(scale, _)| scale)
}

fn stack<'a>(
    lines: Vec<&'a str>,
    known: &mut FxHashMap<&'a str, Frame>,
    draft: &mut Draft,
) -> Result<Id<Stack>> {
    let mut frames: Vec<Frame> = Vec::with_capacity(lines.len());
    for line in lines.into_iter().rev() {
        let (symbol, library) = split_parentheses(line).unwrap_or((line, ""));
        let own = *known.entry(line).or_insert_with(|| parse_frame(symbol, library, &mut draft.profile));
        frames.push(if library == INLINED { draft.inlined(own, frames.last()) } else { own });
    }
    draft.stack(frames)
}

fn parse_frame(symbol: &str, library: &str, profile: &mut Profile) -> Frame {
    let has_offset = |(_, offset): &(&str, &str)| u64::from_str_radix(offset, 16).is_ok();
    let name = symbol.rsplit_once("+0x").filter(has_offset).map_or(symbol, |(name, _)| name);
    if let Some(rest) = V8_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix))
        && let Some((text, line, column)) = split_location(rest)
    {
        let tier = V8_TIERS.iter().find(|(mark, _)| text.starts_with(*mark));
        let text = text[usize::from(tier.is_some())..].trim_start_matches('\'');
        let space = [" /", " file://"].iter().find_map(|start| text.find(start)).or(text.rfind(' '));
        let (name, file) = space.map_or(("", text), |space| (&text[..space], &text[space + 1..]));
        let tier = tier.map(|(_, tier)| profile.tiers.add(Tier((*tier).to_owned())));
        return Frame { tier, ..frame(script_function(name, file, Some(line), column), profile) };
    }
    let path = if ["[unknown]", INLINED].contains(&library) { "" } else { library };
    let own = frame(in_library(inferred_function(name, None, None), path, profile), profile);
    match library {
        _ if library.starts_with("[kernel") || MODULES.iter().any(|ending| library.ends_with(ending)) => {
            Frame { category: Category::System, ..own }
        }
        _ if library.ends_with(".map") => Frame { category: Category::Jit, ..own },
        _ => own,
    }
}
