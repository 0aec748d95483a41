//! Applies source maps to a profile, and copies into it the lines that explaining it will need.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use skink_files::read_script;
use skink_profile::decisions::SourceLocation;
use skink_profile::notes::TOP_LEVEL;
use skink_profile::{Function, FunctionKind, Id, Measure, Profile, SourceLine, Sources, function_length};

use crate::disk::is_unmodified;
use crate::text::Text;
use crate::versions::Versions;
use crate::{MapCache, Scripts, imports, packages, source_maps};

/// This many of the hottest functions are saved whole. Of the others, only the lines of interest are saved.
const WHOLE_FUNCTIONS: usize = 200;
/// The most that is saved of one line, in UTF-16 units.
const LINE_LENGTH: usize = 240;
const MAX_BYTES: usize = 4 << 20;

struct Wanted {
    line: u32,
    /// The column to keep in view.
    column: Option<u32>,
    /// Whether the function that begins there is wanted whole.
    is_whole: bool,
}

#[derive(Clone, Copy)]
pub struct Options {
    pub applies_maps: bool,
    pub keeps_source: bool,
    pub recording_started: SystemTime,
}

/// Maps the profile from the scripts that ran to their original sources, and saves lines of those sources in it.
pub fn apply(profile: &mut Profile, scripts: &Scripts, cache: &mut MapCache, options: Options) {
    let folder = scripts.values().find_map(|script| script.folder.as_deref());
    imports::nest(profile, folder, options.recording_started);
    let versions = if options.applies_maps {
        source_maps::apply(profile, scripts, cache, options.recording_started)
    } else {
        source_maps::defer(profile, scripts)
    };
    profile.run.packages = packages::names(profile);
    if options.keeps_source {
        let may_read = |file: &str| {
            !scripts.contains_key(file) && is_unmodified(Path::new(file), options.recording_started)
        };
        profile.sources = collect(profile, &versions, &may_read);
    }
}

/// Applies source maps to a trace that has just ended. `scripts` are the texts that were compiled from memory, without
/// their probes. Other scripts are read from their files.
pub fn map_traced(profile: &mut Profile, scripts: &Scripts, keeps_source: bool) {
    let started = SystemTime::UNIX_EPOCH + Duration::from_millis(profile.run.started_unix_ms);
    let versions = source_maps::apply(profile, scripts, &mut MapCache::default(), started);
    profile.run.packages = packages::names(profile);
    if keeps_source {
        let recorded = std::mem::take(&mut profile.sources);
        profile.sources = collect(profile, &versions, &|file| is_unmodified(Path::new(file), started));
        let files =
            BTreeSet::from_iter(profile.functions.values().filter_map(|function| function.file.as_ref()));
        profile.sources.extend(
            recorded.into_iter().filter(|(file, _)| files.contains(file) && versions.get(file).is_none()),
        );
    }
}

/// `may_read` says whether a file that is not among the versions may be read from disk.
fn collect(profile: &Profile, versions: &Versions, may_read: &dyn Fn(&str) -> bool) -> Sources {
    let (mut sources, mut room) = (Sources::new(), MAX_BYTES);
    for (file, wanted) in wanted(profile) {
        let (text, line_offset) = match versions.get(file) {
            Some(version) => (version.text.clone(), version.line_offset),
            None if may_read(file) => (read_script(Path::new(file)).map(Text::of_file).map(Rc::new), 0),
            None => continue,
        };
        let Some(text) = text else { continue };
        let lines = lines_of(&text, line_offset, &wanted, &mut room);
        if !lines.is_empty() {
            sources.insert(file.to_owned(), lines);
        }
    }
    sources
}

/// `wanted` must be sorted by line.
fn lines_of(text: &Text, line_offset: u32, wanted: &[Wanted], room: &mut usize) -> BTreeMap<u32, SourceLine> {
    let (mut lines, mut function_end) = (Vec::with_capacity(wanted.len()), 0);
    let mut groups =
        wanted.chunk_by(|a, b| a.line == b.line).filter(|group| group[0].line > line_offset).peekable();
    while let Some(group) = groups.next() {
        let (number, mut column) = (group[0].line, group.iter().find_map(|wanted| wanted.column));
        if group.iter().any(|wanted| wanted.is_whole) {
            function_end =
                function_end.max(number.saturating_add(function_lines(text, number - line_offset - 1)));
        }
        let next = groups.peek().map_or(u32::MAX, |next| next[0].line);
        for number in number..=number.max(function_end.min(next).saturating_sub(1)) {
            let line = part_of(text, number - line_offset - 1, column.take());
            if let Some(line) = line.filter(|line| line.1.len() <= *room) {
                *room -= line.1.len();
                lines.push((number, line));
            }
        }
    }
    BTreeMap::from_iter(lines)
}

/// Returns the number of lines in the function that begins at line `first`. Most functions are short, so it reads few
/// lines at first.
fn function_lines(text: &Text, first: u32) -> u32 {
    let (mut rest, mut lines) = (text.lines_from(first), Vec::new());
    loop {
        let asked = 2 * lines.len() + 16;
        lines.extend(rest.by_ref().take(asked - lines.len()));
        let length = function_length(&lines);
        if lines.len() < asked || lines[length..].iter().any(|line| !line.trim().is_empty()) {
            return length as u32;
        }
    }
}

/// Returns the lines to save for each file, sorted.
fn wanted(profile: &Profile) -> BTreeMap<&str, Vec<Wanted>> {
    let mut files = IndexMap::<&str, Vec<Wanted>, FxBuildHasher>::default();
    let file_indexes = Vec::from_iter(profile.functions.values().map(|function| {
        let file = function.file.as_deref().filter(|_| function.kind == FunctionKind::Guest)?;
        let entry = files.entry(file);
        let index = entry.index();
        entry.or_default();
        Some((index, is_built_in(file)))
    }));
    let mut want = |SourceLocation { function, line, column }, is_whole: bool, has_time: bool| {
        if let (Some((file, is_built_in)), Some(line)) = (file_indexes[function.index()], line)
            && (has_time || !is_built_in)
        {
            files[file].push(Wanted { line, column, is_whole });
        }
    };
    let decisions = &profile.decisions;
    let of_shapes = decisions
        .shapes
        .iter()
        .flat_map(|shape| shape.steps.iter().map(|step| step.at).chain([shape.made_at]));
    let locations = (decisions.optimizations.iter().map(|record| record.locations[0]))
        .chain(decisions.deopts.iter().map(|deopt| deopt.locations[0]))
        .chain(of_shapes.flatten());
    locations.for_each(|location| want(location, false, false));

    let mut self_weights = vec![0; profile.frames.len()];
    for sample in profile.samples() {
        self_weights[profile.stacks[sample.stack].frame.index()] += sample.weight;
    }
    // A function that has much of the memory is saved whole, as if it had that share of the time.
    for measure in [Measure::AllocatedBytes, Measure::LiveBytes] {
        let bytes: u64 = profile.other_samples(&measure).map(|sample| sample.weight).sum();
        let scale = if bytes > 0 { profile.total_weight() as f64 / bytes as f64 } else { 0.0 };
        for sample in profile.other_samples(&measure) {
            self_weights[profile.stacks[sample.stack].frame.index()] +=
                (sample.weight as f64 * scale).ceil() as u64;
        }
    }
    for (frame, &self_weight) in profile.frames.values().zip(&self_weights) {
        want(
            SourceLocation { function: frame.function, line: frame.line, column: None },
            false,
            self_weight > 0,
        );
    }
    for (function, is_hot) in sampled_functions(profile, &self_weights) {
        want(profile.definition(function), is_hot && profile.functions[function].name != TOP_LEVEL, false);
    }
    files.retain(|_, wanted| !wanted.is_empty());
    files.values_mut().for_each(|wanted| wanted.sort_by_key(|wanted| wanted.line));
    files.into_iter().collect()
}

/// Returns the guest functions that have frames, each with whether it is hot: among the top by self weight, or above
/// half a percent by total weight. `self_weights` is indexed by frame.
///
/// Exact total weights would take longer than everything else here, so they are estimated from evenly spaced samples.
fn sampled_functions(profile: &Profile, self_weights: &[u64]) -> impl Iterator<Item = (Id<Function>, bool)> {
    const POINTS: u64 = 400;
    #[derive(Clone, Copy, Default)]
    struct Time {
        has_frames: bool,
        self_weight: u64,
        points: u64,
        /// A recursive function counts once in each sample.
        counted_until: u64,
    }
    let mut times = vec![Time::default(); profile.functions.len()];
    for (frame, self_weight) in profile.frames.values().zip(self_weights) {
        let time = &mut times[frame.function.index()];
        (time.has_frames, time.self_weight) = (true, time.self_weight + self_weight);
    }
    let (step, mut cumulative) = ((profile.total_weight() / POINTS).max(1), 0);
    for sample in profile.samples() {
        let before = cumulative / step;
        cumulative += sample.weight;
        let after = cumulative / step;
        for frame in profile.frames_of(sample.stack).take_while(|_| after > before) {
            let time = &mut times[frame.function.index()];
            if std::mem::replace(&mut time.counted_until, after) != after {
                time.points += after - before;
            }
        }
    }
    let guests = profile
        .functions
        .iter()
        .zip(times)
        .filter(|((_, it), time)| it.kind == FunctionKind::Guest && time.has_frames);
    let mut guests = Vec::from_iter(guests.map(|((id, _), time)| (id, time.self_weight, time.points)));
    guests.sort_by_key(|&(_, self_weight, points)| Reverse((self_weight, points)));
    guests
        .into_iter()
        .enumerate()
        .map(|(rank, (id, _, points))| (id, rank < WHOLE_FUNCTIONS || points > POINTS / 200))
}

/// The user cannot change Node.js's own modules, so only their lines with self time are saved.
fn is_built_in(file: &str) -> bool {
    file.starts_with("node:")
}

/// Returns a line, or the part of a long line around `column`. `index` counts from 0.
fn part_of(text: &Text, index: u32, column: Option<u32>) -> Option<SourceLine> {
    let line = text.line(index)?;
    if line.len() <= LINE_LENGTH {
        return Some(SourceLine(0, line.to_owned()));
    }
    let start = text.offset(index, 0)?;
    let first =
        text.offset(index, column.unwrap_or(0).saturating_sub(LINE_LENGTH as u32 / 3)).unwrap_or(start);
    let units = Vec::from_iter(line[first - start..].encode_utf16().take(LINE_LENGTH));
    Some(SourceLine(text.position(first).1, String::from_utf16_lossy(&units)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_a_long_line_the_part_around_its_column_is_kept() {
        let line = format!("{}here{}", "😀".repeat(500), "x".repeat(500));
        let SourceLine(skipped, text) = part_of(&Text::new(line), 0, Some(1001)).unwrap();
        assert_eq!(
            String::from_utf16_lossy(
                &text.encode_utf16().skip(1000 - skipped as usize).take(4).collect::<Vec<_>>()
            ),
            "here"
        );
    }
}
