//! Groups the lines of `perf script` into samples.

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;
use skink_profile::Profile;

use super::events::{self, Sample};
use super::frames;
use super::lines::{Heading, symbol_and_library};
use crate::draft::Draft;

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
    events::add(samples(text, &mut draft)?, &mut draft)?;
    draft.finish("perf script")
}

fn samples<'a>(text: &'a str, draft: &mut Draft) -> Result<Vec<Sample<'a>>> {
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
