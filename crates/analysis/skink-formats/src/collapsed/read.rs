use anyhow::{Result, bail};
use rustc_hash::FxHashMap;
use skink_profile::{Frame, Profile};

use super::SEMICOLON;
use crate::draft::Draft;
use crate::functions::{frame, in_library, placed, split_brackets, split_number};

pub fn begins(line: &str) -> bool {
    split_weight(line).is_some()
}

fn split_weight(line: &str) -> Option<(&str, f64)> {
    let (stack, weight) = line.trim_end().rsplit_once([' ', '\t'])?;
    Some((stack, weight.parse().ok().filter(|weight: &f64| weight.is_finite())?))
}

pub fn read(text: &str) -> Result<Profile> {
    let mut lines = Vec::new();
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
        match split_weight(line) {
            // A private method's name begins with # too, but has no space after it.
            _ if line.starts_with("# ") => {}
            Some(split) => lines.push(split),
            None if line.starts_with('#') => {}
            None if !text.ends_with('\n') && text.ends_with(line) => {
                bail!("it is cut short, in line {number}")
            }
            None => bail!("line {number} does not end in a weight, as collapsed stacks do"),
        }
    }
    let (mut draft, mut frames) = (Draft::default(), FxHashMap::<&str, Frame>::default());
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
        let known = |label| *frames.entry(label).or_insert_with(|| labelled(label, &mut draft.profile));
        let own = Vec::from_iter(labels.map(known));
        let stack = draft.stack(own)?;
        draft.thread(0, 0).append(weight * scale, stack);
    }
    draft.finish("collapsed stacks")
}

fn labelled(label: &str, profile: &mut Profile) -> Frame {
    let label = label.replace(SEMICOLON, ";");
    let function = match split_brackets(&label) {
        // For py-spy, the line is the one that runs.
        Some((name, place))
            if let Some((file, line)) = split_number(place).filter(|(file, _)| file.ends_with(".py")) =>
        {
            return Frame { line: Some(line), ..frame(placed(name, Some(file), None), profile) };
        }
        Some((name, place)) if let Some((file, line @ 1..)) = split_number(place) => {
            placed(name, Some(file), Some(line))
        }
        Some((name, file)) if file.contains('/') => placed(name, Some(file), None),
        Some((name, library)) if !library.is_empty() && !library.contains(' ') => {
            in_library(placed(name, None, None), library, profile)
        }
        _ => placed(&label, None, None),
    };
    frame(function, profile)
}
