//! Imports collapsed stacks, and recovers files, lines and libraries from the frames' names.

use anyhow::{Result, bail};
use rustc_hash::FxHashMap;
use skink_profile::{Frame, Profile};

use super::SEMICOLON;
use crate::draft::Draft;
use crate::functions::{frame, in_library, inferred_function, split_number, split_parentheses};

/// How many lines decide whether a file has this format, if its first line has no weight.
const LINES_TO_DETECT: usize = 20;

/// Takes the file's lines, without the empty ones and the comments.
pub fn is_start_of_file<'a>(lines: impl Iterator<Item = &'a str>) -> bool {
    let has_weight = Vec::from_iter(lines.take(LINES_TO_DETECT).map(|line| split_weight(line).is_some()));
    has_weight.first() == Some(&true)
        || 3 * has_weight.iter().filter(|&&has| has).count() > 2 * has_weight.len()
}

fn split_weight(line: &str) -> Option<(&str, f64)> {
    let (stack, weight) = line.trim_end().rsplit_once([' ', '\t'])?;
    Some((stack, weight.parse().ok().filter(|weight: &f64| weight.is_finite())?))
}

pub fn read(text: &str) -> Result<Profile> {
    let (mut draft, mut lines) = (Draft::default(), Vec::new());
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
        match split_weight(line) {
            // A JavaScript private method's name also starts with `#`, but has no space after it.
            _ if line.starts_with("# ") => {}
            None if line.starts_with('#') => {}
            None if !text.ends_with('\n') && text.ends_with(line) => {
                bail!("it is cut short, in line {number}")
            }
            split => {
                lines.extend(draft.check.count(split, || {
                    format!("line {number} does not end in a weight, as collapsed stacks do")
                }))
            }
        }
    }
    let mut frames = FxHashMap::<&str, Frame>::default();
    draft.is_summed = true;
    if lines.len() > 1 && lines.iter().all(|(stack, _)| split_weight(stack).is_some()) {
        bail!("each line has two weights, as a difference has. Give its two sides to `skink diff`");
    }
    let sum = |part: fn(f64) -> f64| lines.iter().map(|&(_, weight)| part(weight)).sum::<f64>();
    let has_fractions = sum(f64::fract) > sum(f64::abs) / 100.0;
    let (unit, scale) = if has_fractions { ("ms", 1000.0) } else { ("µs", 1.0) };
    draft.warn(format!("Collapsed stacks have no times and no unit. A weight of 1 is shown as 1 {unit}."));
    for (stack, weight) in lines {
        let labels = stack.trim_end_matches(['\t', ' ']).split(';').filter(|label| !label.is_empty());
        let known = |label| *frames.entry(label).or_insert_with(|| parse_frame(label, &mut draft.profile));
        let own = Vec::from_iter(labels.map(known));
        let stack = draft.stack(own)?;
        draft.thread(0, 0).append(weight * scale, stack);
    }
    draft.finish("collapsed stacks")
}

fn parse_frame(label: &str, profile: &mut Profile) -> Frame {
    let label = label.replace(SEMICOLON, ";");
    let function = match split_parentheses(&label) {
        // py-spy gives the line that is running, not the line of the definition.
        Some((name, location_text))
            if let Some((file, line)) =
                split_number(location_text).filter(|(file, _)| file.ends_with(".py")) =>
        {
            return Frame { line: Some(line), ..frame(inferred_function(name, Some(file), None), profile) };
        }
        Some((name, location_text)) if let Some((file, line @ 1..)) = split_number(location_text) => {
            inferred_function(name, Some(file), Some(line))
        }
        Some((name, file)) if file.contains('/') => inferred_function(name, Some(file), None),
        Some((name, library)) if !library.is_empty() && !library.contains(' ') => {
            in_library(inferred_function(name, None, None), library, profile)
        }
        _ => inferred_function(&label, None, None),
    };
    frame(function, profile)
}
