//! Groups the lines of `perf script` into samples, and weighs them.

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;
use skink_profile::analysis::ranked;
use skink_profile::{Id, Measure, Profile, Stack, Unit};

use super::frames;
use super::lines::{Heading, symbol_and_library};
use crate::draft::{Draft, DraftSample};

/// The events whose periods are nanoseconds.
const CLOCKS: [&str; 2] = ["cpu-clock", "task-clock"];

/// The lines of one sample.
struct Block<'a> {
    heading: Heading<'a>,
    line_number: usize,
    frames: Vec<&'a str>,
    /// The number of a line in it that is neither a heading nor a frame.
    stray_line: Option<usize>,
}

impl<'a> Block<'a> {
    fn new(heading: Heading<'a>, line_number: usize) -> Self {
        Block { heading, line_number, frames: Vec::from_iter(heading.leaf), stray_line: None }
    }

    /// Adds the line to this sample. Returns `false` if it begins another one.
    fn take(&mut self, line: &'a str, number: usize) -> bool {
        let (frame, is_indented) = (symbol_and_library(line), line.starts_with([' ', '\t']));
        if !line.starts_with('\t') {
            let next = Heading::of(line);
            let is_frame = frame.is_some() && self.heading.leaf.is_none() && !line.trim_end().ends_with(':');
            if next.time.is_some() || (!is_frame && (next.leaf.is_some() || next.has_thread_and_event())) {
                return false;
            }
        }
        // Other indented lines are source positions or registers.
        self.frames.extend(frame);
        if frame.is_none() && !is_indented {
            self.stray_line.get_or_insert(number);
        }
        true
    }
}

pub fn read(text: &str) -> Result<Profile> {
    let last_line = text.rsplit('\n').next().unwrap_or_default().trim();
    ensure!(
        last_line.is_empty() || last_line.starts_with('#') || last_line.ends_with(')'),
        "it is cut short, in line {}",
        text.lines().count()
    );
    let mut draft = Draft::default();
    let mut samples = samples(text, &mut draft)?;
    let events = ranked(samples.iter().map(|(heading, _)| (heading.event, 1)));
    let event = events.first().map_or("", |&(event, _)| event);
    if events.len() > 1 {
        draft.warn(format!(
            "It has {} kinds of event, and only the most frequent is shown: {event}.",
            events.len()
        ));
        samples.retain(|(heading, _)| heading.event == event);
    }
    let has_periods = samples.iter().all(|(heading, _)| heading.period.is_some());
    let is_time = has_periods && CLOCKS.iter().any(|clock| event.starts_with(clock));
    let scale = if is_time { Some(1e-3) } else { estimated_scale(&samples) };
    if samples.iter().any(|(heading, _)| heading.time.is_none()) {
        draft.warn("Its samples have no timestamps. For a timeline, add `time` to `perf script -F`.");
    } else if !is_time && scale.is_some() {
        draft.warn(
            "Its periods are not times. Shares are exact, and times are estimated from the samples' spacing.",
        );
    }
    let name = if has_periods && !event.is_empty() { event } else { "samples" };
    let counts = Measure::Other { name: name.to_owned(), unit: Unit::Count };
    for (heading, stack) in samples {
        let (pid, tid, instance) = heading.thread();
        let thread = draft.thread_instance(pid, tid, instance);
        if thread.name != heading.command {
            (thread.name, thread.process) = (heading.command.to_owned(), heading.command.to_owned());
        }
        let period = heading.period.unwrap_or(1.0);
        match (scale, heading.time) {
            (Some(scale), Some(time)) => thread.samples.push(DraftSample::new(time, period * scale, stack)),
            (Some(scale), None) => thread.append(period * scale, stack),
            (None, time) => {
                let count = if name == event { period } else { 1.0 };
                thread.append_measured(&counts, DraftSample::new(time.unwrap_or(0.0), count, stack));
            }
        }
    }
    draft.finish("perf script")
}

fn samples<'a>(text: &'a str, draft: &mut Draft) -> Result<Vec<(Heading<'a>, Id<Stack>)>> {
    let has_times =
        text.lines().any(|line| !line.starts_with(['#', '\t']) && Heading::of(line).time.is_some());
    let (mut samples, mut known, mut open) = (Vec::new(), FxHashMap::default(), None::<Block>);
    // An empty line ends a sample.
    for (line, number) in text.lines().chain([""]).zip(1..).filter(|(line, _)| !line.starts_with('#')) {
        let is_empty = line.trim().is_empty();
        if !is_empty && open.as_mut().is_some_and(|block| block.take(line, number)) {
            continue;
        }
        if let Some(Block { heading, line_number, frames, stray_line }) = open.take() {
            let is_sample = if has_times { heading.time.is_some() } else { !frames.is_empty() };
            let cause = || match stray_line {
                Some(number) => format!("line {number} is neither a sample's heading nor a frame"),
                None => format!("line {line_number} is not a sample's heading"),
            };
            if let Some(heading) =
                draft.check.count((is_sample && stray_line.is_none()).then_some(heading), cause)
            {
                samples.push((heading, frames::stack(frames, &mut known, draft)?));
            }
        }
        if line.starts_with('\t') && !is_empty {
            // With `-F ip,sym`, a call graph has no heading.
            open.insert(Block::new(Heading::default(), number)).take(line, number);
        } else if !is_empty {
            open = Some(Block::new(Heading::of(line), number));
        }
    }
    Ok(samples)
}

/// Estimates the microseconds in one unit of a period, as a median over the gaps between a thread's consecutive
/// samples. Returns `None` if there is no such gap.
fn estimated_scale(samples: &[(Heading, Id<Stack>)]) -> Option<f64> {
    // Without the CPU's number, the idle tasks of all CPUs look like one thread that is sampled far too often.
    let distinct = samples.iter().filter(|(it, _)| it.tid != Some(0) || it.cpu.is_some());
    let mut in_order = Vec::from_iter(
        distinct.filter_map(|(it, _)| Some((it.thread(), it.time?, it.period.unwrap_or(1.0)))),
    );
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
    scales.iter().find(is_past_half).map(|&(scale, _)| scale)
}
