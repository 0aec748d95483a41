//! Reads a thread's samples, after its stacks have been built.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use skink_profile::{Category, Id, Marker, Measure, Stack, Unit};

use super::cell::Column;
use super::meta::Meta;
use crate::draft::{Draft, DraftSample};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SampleTable {
    pub stack: Column,
    pub time: Column,
    pub time_deltas: Column,
    pub weight: Column,
    pub weight_type: Option<String>,
    #[serde(rename = "threadCPUDelta")]
    pub cpu: Column,
}

pub struct Thread<'a> {
    pub pid: &'a Value,
    pub tid: &'a Value,
    pub process: Option<&'a str>,
    pub name: &'a str,
    /// The offset to add to the thread's times, in milliseconds.
    pub offset: f64,
    pub markers: Vec<(Marker, f64, Option<f64>)>,
}

pub fn add(
    thread: Thread,
    table: &SampleTable,
    stacks: &[Id<Stack>],
    meta: &Meta,
    draft: &mut Draft,
) -> Result<()> {
    let scale = match table.weight_type.as_deref() {
        Some("tracing-ms") => 1000.0,
        Some("bytes") => 1.0,
        _ => 1000.0 * meta.interval.unwrap_or(1.0),
    };
    let is_bytes = table.weight_type.as_deref() == Some("bytes");
    let microseconds = |time: f64| 1000.0 * (time + thread.offset);
    let has_cpu_times = !is_bytes && table.cpu.0.iter().any(|cell| cell.is_true());
    let (mut samples, mut time) = (Vec::with_capacity(table.stack.len()), 0.0);
    for row in 0..table.stack.len() {
        let next =
            table.time.at(row).number().or(table.time_deltas.at(row).number().map(|delta| time + delta));
        time = next.unwrap_or(time);
        let index = table.stack.at(row).index();
        let is_whole = next.is_some() && index.is_none_or(|index| index < stacks.len());
        let checked = draft.check.count(is_whole.then_some(index), || match next.and(index) {
            Some(index) => format!("the stack table has no row {index}"),
            None => format!("sample {row} of {} has no time", thread.name),
        });
        // A sample may rightly have no stack.
        let Some(mut stack) = checked.flatten().map(|index| stacks[index]) else { continue };
        // A sample that used no CPU time is a wait. The first one is exempt, because it has no predecessor to measure
        // from.
        if has_cpu_times && row > 0 && table.cpu.at(row).number() == Some(0.0) {
            stack = draft.with_category(stack, Category::Waiting)?;
        }
        let weight = table.weight.at(row).number().unwrap_or(1.0) * scale;
        samples.push(DraftSample::new(microseconds(time), weight, stack));
    }

    // Ids may be missing, be any text, or recur with a suffix.
    let number =
        |id: &Value| id.as_u64().or_else(|| id.as_str()?.rsplit(' ').next()?.split('.').next()?.parse().ok());
    let (pid, tid) = (number(thread.pid).unwrap_or(0) as u32, number(thread.tid).map(|tid| tid as u32));
    let own = draft.new_thread(pid, tid);
    (own.name, own.process) = (thread.name.to_owned(), thread.process.unwrap_or(&meta.product).to_owned());
    if is_bytes {
        // The format does not say whether the bytes were allocated or are live.
        own.measured.insert(Measure::Other { name: "memory".to_owned(), unit: Unit::Bytes }, samples);
    } else {
        own.samples = samples;
    }
    own.markers.extend(
        thread
            .markers
            .into_iter()
            .map(|(marker, start, end)| (marker, microseconds(start), end.map(microseconds))),
    );
    Ok(())
}
