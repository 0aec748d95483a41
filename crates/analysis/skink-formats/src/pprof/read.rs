//! Imports pprof, with every sample type as a measure.

use std::collections::hash_map::Entry;

use anyhow::{Result, ensure};
use prost::Message;
use prost::encoding::{WireType, decode_key, decode_varint};
use rustc_hash::FxHashMap;
use skink_profile::{Frame, Measure, Profile, ThreadState};

use super::labels::Labels;
use super::measures::{self, Column};
use super::proto::{File, Location};
use crate::damage::damaged;
use crate::draft::{Draft, DraftSample};
use crate::functions::{frame, in_library, inferred_function};

const LAST_FIELD: u32 = 15;
/// The limit on frames in all samples together. A small file could otherwise expand without bound, by repeating long
/// locations.
const MAX_FRAMES: usize = 200_000_000;

/// pprof has no magic number, so this checks that the start is not text and parses as the format's fields.
pub fn is_start_of_file(mut start: &[u8]) -> bool {
    let is_binary = start.iter().any(|byte| matches!(byte, ..b'\t' | 0x0e..=0x1a));
    while !start.is_empty() {
        let Ok((..=LAST_FIELD, kind @ (WireType::Varint | WireType::LengthDelimited))) =
            decode_key(&mut start)
        else {
            return false;
        };
        let Ok(number) = decode_varint(&mut start) else { break };
        if kind == WireType::LengthDelimited {
            start = start.get(number as usize..).unwrap_or_default();
        }
    }
    is_binary
}

pub fn read(bytes: &[u8]) -> Result<Profile> {
    let file = File::decode(bytes).map_err(|error| match error.to_string() {
        cause if cause.contains("underflow") || cause.contains("invalid varint") => {
            anyhow::anyhow!("it is cut short")
        }
        cause => damaged(cause),
    })?;
    let mut draft = Draft::default();
    draft.is_summed = true;
    draft.warn("pprof has no timestamps, so the order of the samples means nothing.");
    let columns = usable_columns(&file, &mut draft)?;
    let locations = file.frames(&mut draft)?;
    let frames = file.samples.iter().flat_map(|sample| &sample.locations).filter_map(|id| locations.get(id));
    ensure!(
        frames.map(Vec::len).sum::<usize>() <= MAX_FRAMES,
        "its samples have more than {MAX_FRAMES} frames, which is the limit"
    );
    let (mut known_labels, mut label_bytes, mut has_waits) = (FxHashMap::default(), 0, false);
    for sample in &file.samples {
        let missing = sample.locations.iter().find(|id| !locations.contains_key(id));
        let is_whole = missing.is_none() && sample.values.len() >= file.sample_types.len();
        let cause = || match missing {
            Some(id) => format!("the file has no location {id}, or not its function"),
            None => "a sample has fewer values than the file has sample types".to_owned(),
        };
        let Some(sample) = draft.check.count(is_whole.then_some(sample), cause) else { continue };
        let labels = match known_labels.entry(&sample.labels) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let labels = Labels::read(&sample.labels, &file, &mut draft.profile, &mut label_bytes)?;
                draft.thread(labels.pid, labels.tid).name.clone_from(&labels.thread_name);
                new.insert(labels)
            }
        };
        has_waits |= labels.state != ThreadState::Running;
        let mut stack = draft.stack(sample.locations.iter().rev().flat_map(|id| &locations[id]).copied())?;
        if let Some(category) = labels.category {
            stack = draft.with_category(stack, category)?;
        }
        let thread = draft.thread(labels.pid, labels.tid);
        for Column { index, measure, scale } in &columns {
            let weight = sample.values[*index] as f64 * scale;
            // Among several sample types, a 0 means that the sample belongs to the others.
            if weight != 0.0 || columns.len() == 1 {
                let state = if *measure == Measure::CpuTime { ThreadState::Running } else { labels.state };
                let sample =
                    DraftSample { state, context: labels.context, ..DraftSample::new(0.0, weight, stack) };
                thread.append_measured(measure, sample);
            }
        }
    }
    let has = |measure: Measure| columns.iter().any(|column| column.measure == measure);
    if has(Measure::ElapsedTime) && !has(Measure::CpuTime) && !has_waits {
        draft
            .warn("The file marks no sample as waiting, so all of its elapsed time also counts as CPU time.");
    }
    draft.measure = columns.into_iter().next().map(|column| column.measure);
    let run = &mut draft.profile.run;
    run.rate_hz = measures::period(&file).map_or(0, |(_, period_us)| (1e6 / period_us).round() as u32);
    run.started_unix_ms = (file.time_nanos / 1_000_000).max(0) as u64;
    draft.finish("pprof")
}

/// Leaves out each further measure that has a negative value, as live memory has in a profile of an interval.
fn usable_columns(file: &File, draft: &mut Draft) -> Result<Vec<Column>> {
    let mut columns = measures::columns(file)?;
    let has_negatives = |column: &mut Column| {
        file.samples.iter().any(|sample| sample.values.get(column.index).is_some_and(|&value| value < 0))
    };
    for column in columns.extract_if(1.., has_negatives) {
        draft.warn(format!(
            "The measure \"{}\" was left out, because it has negative values.",
            column.measure.name()
        ));
    }
    Ok(columns)
}

impl File {
    /// Returns each location's frames by its id, the outermost first. A location is left out if its function is missing.
    fn frames(&self, draft: &mut Draft) -> Result<FxHashMap<u64, Vec<Frame>>> {
        let functions = FxHashMap::from_iter(self.functions.iter().map(|function| (function.id, function)));
        let libraries = FxHashMap::from_iter(self.mappings.iter().map(|mapping| (mapping.id, mapping.file)));
        let of_location = |Location { id, mapping, address, lines }: &Location| {
            let (library, mut frames) =
                (self.text(libraries.get(mapping).copied().unwrap_or(0))?, Vec::new());
            for line in lines.iter().rev() {
                let own = functions[&line.function];
                let system_name =
                    Some(self.text(own.system_name)?).filter(|name| name.starts_with(['(', '[']));
                let name = system_name.unwrap_or(self.text(own.name)?);
                let file = Some(self.text(own.file)?).filter(|file| !file.is_empty());
                let function = inferred_function(&name, file.as_deref(), own.start_line.try_into().ok());
                let own = frame(in_library(function, &library, &mut draft.profile), &mut draft.profile);
                let line = u32::try_from(line.line).ok().filter(|&line| line > 0);
                frames.push(draft.inlined(Frame { line, ..own }, frames.last()));
            }
            if frames.is_empty() {
                let function = in_library(
                    inferred_function(&format!("{address:#x}"), None, None),
                    &library,
                    &mut draft.profile,
                );
                frames.push(frame(function, &mut draft.profile));
            }
            Ok((*id, frames))
        };
        let is_whole =
            |location: &&Location| location.lines.iter().all(|line| functions.contains_key(&line.function));
        self.locations.iter().filter(is_whole).map(of_location).collect()
    }
}
