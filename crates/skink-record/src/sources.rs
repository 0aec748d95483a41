//! Copies into the profile the lines that explaining it will need.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use skink_profile::analysis::function_times;
use skink_profile::decisions::Place;
use skink_profile::{Function, FunctionKind, Id, Profile, SourceLine, Sources, function_length};

use crate::code::{TOP_LEVEL, split_lines};
use crate::files::read_script;
use crate::source_maps::{self, Originals, Scripts};

/// This many of the hottest functions are kept whole. Of others, only lines of interest.
const WHOLE_FUNCTIONS: usize = 200;
/// In UTF-16 units.
const LINE_LENGTH: usize = 240;
const MAX_BYTES: usize = 4 << 20;

/// For each line, the column to keep in view, and whether the function that begins there is wanted whole.
type Wanted<'a> = BTreeMap<&'a str, BTreeMap<u32, (Option<u32>, bool)>>;

#[derive(Clone, Copy)]
pub struct Options {
    pub applies_maps: bool,
    pub keeps_source: bool,
    pub recording_started: SystemTime,
}

/// Moves the profile from the scripts that ran to their original sources, and saves lines of those in it.
pub fn apply(profile: &mut Profile, scripts: &Scripts, options: Options) {
    let is_trusted = |file: &str| is_unmodified(file, options.recording_started);
    let originals = if options.applies_maps {
        source_maps::apply(profile, scripts, &is_trusted)
    } else {
        Originals::new()
    };
    if options.keeps_source {
        profile.sources = collect(profile, scripts, options.recording_started, &originals);
    }
}

/// Where the engine has given no text, the file must at least not have been edited.
fn is_unmodified(file: &str, since: SystemTime) -> bool {
    Path::new(file).is_absolute()
        && fs::metadata(file).and_then(|status| status.modified()).is_ok_and(|time| time <= since)
}

/// Applies source maps to a trace that has just ended. The command itself may have built the scripts, so all are trusted.
pub fn map_traced(profile: &mut Profile, keeps_source: bool) {
    let originals = source_maps::apply(profile, &Scripts::new(), &|_| true);
    if keeps_source {
        let started = SystemTime::UNIX_EPOCH + Duration::from_millis(profile.run.started_unix_ms);
        let recorded = std::mem::take(&mut profile.sources);
        profile.sources = collect(profile, &Scripts::new(), started, &originals);
        let files =
            BTreeSet::from_iter(profile.functions.values().filter_map(|function| function.file.as_ref()));
        profile.sources.extend(
            recorded.into_iter().filter(|(file, _)| files.contains(file) && !originals.contains_key(file)),
        );
    }
}

fn collect(profile: &Profile, scripts: &Scripts, started: SystemTime, originals: &Originals) -> Sources {
    let (mut sources, mut room) = (Sources::new(), MAX_BYTES);
    for (file, mut wanted) in wanted(profile) {
        let on_disk = || is_unmodified(file, started).then(|| read_script(Path::new(file))).flatten();
        let ran = || scripts.get(file).map(|script| &script.text);
        let Some(text) = originals.get(file).or_else(ran).cloned().or_else(on_disk) else { continue };
        let lines: Vec<_> = split_lines(text.strip_prefix('\u{feff}').unwrap_or(&text)).collect();
        let starts: Vec<_> =
            wanted.iter().filter(|(_, (_, is_whole))| *is_whole).map(|(&line, _)| line).collect();
        for start in starts {
            let body = lines.get((start as usize).saturating_sub(1)..).unwrap_or_default();
            (start..).take(function_length(body)).for_each(|line| _ = wanted.entry(line).or_default());
        }
        for (number, (column, _)) in wanted {
            let Some(line) = lines.get((number as usize).wrapping_sub(1)).map(|line| part_of(line, column))
            else {
                continue;
            };
            if let Some(left) = room.checked_sub(line.1.len()) {
                sources.entry(file.to_owned()).or_default().insert(number, line);
                room = left;
            }
        }
    }
    sources
}

fn wanted(profile: &Profile) -> Wanted<'_> {
    let mut wanted = Wanted::new();
    let mut want = |function: Id<Function>, line: Option<u32>, column: Option<u32>, is_whole: bool| {
        let function = &profile.functions[function];
        if let (Some(file), Some(line), FunctionKind::Guest) = (function.file.as_deref(), line, function.kind)
        {
            let entry = wanted.entry(file).or_default().entry(line).or_default();
            *entry = (entry.0.or(column), entry.1 || is_whole);
        }
    };
    let decisions = &profile.decisions;
    let of_shapes = decisions
        .shapes
        .iter()
        .flat_map(|shape| shape.steps.iter().map(|step| step.at).chain([shape.made_at]));
    let places = (decisions.optimizations.iter().map(|record| record.places[0]))
        .chain(decisions.deopts.iter().map(|deopt| deopt.places[0]))
        .chain(of_shapes.flatten());
    places.for_each(|Place { function, line, column }| want(function, line, column, false));
    profile.frames.values().for_each(|frame| want(frame.function, frame.line, None, false));

    let mut times = function_times(profile);
    times.retain(|time| profile.functions[time.function].kind == FunctionKind::Guest);
    let notable_us = profile.total_us() / 100;
    for (rank, time) in times.iter().enumerate() {
        let (function, is_hot) =
            (&profile.functions[time.function], rank < WHOLE_FUNCTIONS || time.total_us > notable_us);
        want(time.function, function.line, function.column, is_hot && function.name != TOP_LEVEL);
    }
    wanted
}

fn part_of(line: &str, column: Option<u32>) -> SourceLine {
    if line.len() <= LINE_LENGTH {
        return SourceLine(0, line.to_owned());
    }
    let skipped = (column.unwrap_or(0) as usize).saturating_sub(LINE_LENGTH / 3);
    let units: Vec<_> = line.encode_utf16().skip(skipped).take(LINE_LENGTH).collect();
    SourceLine(skipped as u32, String::from_utf16_lossy(&units))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_a_long_line_the_part_around_its_column_is_kept() {
        let SourceLine(skipped, text) =
            part_of(&format!("{}here{}", "😀".repeat(500), "x".repeat(500)), Some(1001));
        assert_eq!(
            String::from_utf16_lossy(
                &text.encode_utf16().skip(1000 - skipped as usize).take(4).collect::<Vec<_>>()
            ),
            "here"
        );
    }
}
