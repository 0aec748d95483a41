use std::borrow::Cow;

use anyhow::{Result, bail, ensure};
use prost::Message;
use prost::encoding::{WireType, decode_key, decode_varint};
use rustc_hash::FxHashMap;
use skink_profile::{Frame, Profile};

use super::{CATEGORY_LABEL, File, Location, PID_LABEL, Sample, THREAD_LABEL, TID_LABEL, ValueType};
use crate::draft::Draft;
use crate::functions::{frame, in_library, placed};
use crate::{damaged, row};

/// Each with its microseconds.
const TIME_UNITS: [(&str, f64); 4] =
    [("nanoseconds", 1e-3), ("microseconds", 1.0), ("milliseconds", 1e3), ("seconds", 1e6)];
const LAST_FIELD: u32 = 15;
/// In all samples together. A small file can ask for any number, by naming long locations many times.
const MAX_FRAMES: usize = 200_000_000;

/// It has no signature, so this asks whether it is not text and reads as the format's fields.
pub fn begins(mut start: &[u8]) -> bool {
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
    let (column, scale) = file.weights(&mut draft)?;
    let locations = file.frames(&mut draft)?;
    let location = |id: &u64| locations.get(id).ok_or_else(|| damaged(format!("it has no location {id}")));
    let frames = file.samples.iter().flat_map(|sample| &sample.locations).map(|id| Ok(location(id)?.len()));
    ensure!(
        frames.sum::<Result<usize>>()? <= MAX_FRAMES,
        "its samples have more than {MAX_FRAMES} frames, which is the limit"
    );
    for sample in &file.samples {
        let mut stack = draft.stack(sample.locations.iter().rev().flat_map(|id| &locations[id]).copied())?;
        if let Some(category) =
            file.label(sample, CATEGORY_LABEL).and_then(|name| draft.profile.categories.add(&name))
        {
            stack = draft.with_category(stack, category)?;
        }
        let [pid, tid] =
            [PID_LABEL, TID_LABEL].map(|key| file.label(sample, key).and_then(|id| id.parse().ok()));
        let thread = draft.thread(pid.unwrap_or(0), tid.unwrap_or(0));
        thread.name = tid.and(file.label(sample, THREAD_LABEL)).unwrap_or_default().into_owned();
        thread.append(*row(&sample.values, column, "a sample's list of values")? as f64 * scale, stack);
    }
    draft.profile.run.started_unix_ms = (file.time_nanos / 1_000_000).max(0) as u64;
    draft.finish("pprof")
}

impl File {
    fn text(&self, index: u64) -> Result<Cow<'_, str>> {
        Ok(String::from_utf8_lossy(row(&self.strings, index as usize, "the string table")?))
    }

    fn label(&self, sample: &Sample, key: &str) -> Option<Cow<'_, str>> {
        let label = sample.labels.iter().find(|label| self.text(label.key).is_ok_and(|own| own == key))?;
        self.text(label.text).ok().filter(|text| !text.is_empty())
    }

    /// Which of a sample's values is its weight, and the microseconds in 1 of it.
    fn weights(&self, draft: &mut Draft) -> Result<(usize, f64)> {
        let microseconds = |kind: &ValueType| {
            let unit = self.text(kind.unit).ok()?;
            TIME_UNITS.iter().find(|(name, _)| *name == unit).map(|&(_, us)| us)
        };
        let types = &self.sample_types;
        let is_default =
            |kind: &ValueType| self.default_sample_type != 0 && kind.name == self.default_sample_type;
        let chosen =
            types.iter().rposition(|kind| microseconds(kind).is_some()).or(types.iter().position(is_default));
        let Some(column) = chosen.or(types.len().checked_sub(1)) else {
            bail!("it is pprof without sample types")
        };
        let (name, unit) = (self.text(types[column].name)?, self.text(types[column].unit)?);
        let period = self.period_type.as_ref().and_then(microseconds).map(|us| us * self.period as f64);
        let period = period.filter(|&us| us > 0.0);
        draft.profile.run.rate_hz = period.map_or(0, |us| (1e6 / us).round() as u32);
        draft.warn("pprof has no times, so the order of the samples means nothing.");
        let scale =
            microseconds(&types[column]).or(period.filter(|_| unit == "count")).unwrap_or_else(|| {
                draft.warn(format!("Its weights are {name}, in {unit}. A weight of 1 is shown as 1 µs."));
                1.0
            });
        Ok((column, scale))
    }

    /// By location, the outermost first.
    fn frames(&self, draft: &mut Draft) -> Result<FxHashMap<u64, Vec<Frame>>> {
        let functions = FxHashMap::from_iter(self.functions.iter().map(|function| (function.id, function)));
        let libraries = FxHashMap::from_iter(self.mappings.iter().map(|mapping| (mapping.id, mapping.file)));
        let of_location = |Location { id, mapping, address, lines }: &Location| {
            let (library, mut frames) =
                (self.text(libraries.get(mapping).copied().unwrap_or(0))?, Vec::new());
            for line in lines.iter().rev() {
                let own = functions
                    .get(&line.function)
                    .ok_or_else(|| damaged(format!("it has no function {}", line.function)))?;
                let system_name = Some(self.text(own.system_name)?).filter(|name| name.starts_with('('));
                let name = system_name.unwrap_or(self.text(own.name)?);
                let file = Some(self.text(own.file)?).filter(|file| !file.is_empty());
                let function = placed(&name, file.as_deref(), own.start_line.try_into().ok());
                let own = frame(in_library(function, &library, &mut draft.profile), &mut draft.profile);
                let line = u32::try_from(line.line).ok().filter(|&line| line > 0);
                frames.push(draft.inlined(Frame { line, ..own }, frames.last()));
            }
            if frames.is_empty() {
                let function =
                    in_library(placed(&format!("{address:#x}"), None, None), &library, &mut draft.profile);
                frames.push(frame(function, &mut draft.profile));
            }
            Ok((*id, frames))
        };
        self.locations.iter().map(of_location).collect()
    }
}
