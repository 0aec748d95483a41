//! Reassembles the profiles that V8 puts in a trace, and joins those of each thread.

use anyhow::Result;
use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::Value;
use skink_profile::text::counted;

use super::event::{Event, ThreadId, number};
use crate::cpuprofile::{self, CpuProfile};
use crate::damage::damaged;
use crate::draft::{Draft, DraftSample};

/// Returns each thread's samples. A thread may have several profiles at once, as under `node --cpu-prof` with tracing
/// on. Each moment then comes from the profile that began first.
pub fn samples(events: &[Event], draft: &mut Draft) -> Result<IndexMap<ThreadId, Vec<DraftSample>>> {
    let mut profiles = profiles(events, draft)?;
    profiles.sort_by(|one, other| one.1.start_time.total_cmp(&other.1.start_time));
    let (mut threads, mut has_overlap) = (IndexMap::<_, Vec<DraftSample>>::new(), false);
    for (thread, profile) in profiles {
        let joined = threads.entry(thread).or_default();
        let covered_until = joined.last().map_or(f64::NEG_INFINITY, |last| last.time + last.weight);
        for sample in cpuprofile::samples(&profile, draft)? {
            let rest = sample.time + sample.weight - covered_until;
            if sample.time >= covered_until {
                joined.push(sample);
            } else if rest > 0.0 {
                joined.push(DraftSample { time: covered_until, weight: rest, ..sample });
            } else {
                has_overlap = true;
            }
        }
    }
    if has_overlap {
        draft.warn("It has several profiles of one thread at once. Their common time is counted once.");
    }
    Ok(threads)
}

/// The profiles that share a process and an id. V8 versions that number profiles in each isolate reuse an id.
#[derive(Default)]
struct Namesakes {
    /// The indexes of those that have begun, in order.
    begun: Vec<usize>,
    /// How many of them have got a sampler thread.
    claimed: usize,
    /// The profile that each thread writes to. The sampled thread and V8's sampler thread both write chunks.
    by_writer: FxHashMap<u32, usize>,
}

impl Namesakes {
    fn begin(&mut self, tid: u32, index: usize) {
        if let Some(ended) = self.by_writer.insert(tid, index) {
            self.by_writer.retain(|_, profile| *profile != ended);
            self.claimed = self.begun.len();
        }
        self.begun.push(index);
    }

    /// A writer that is new belongs to the oldest profile that has no sampler thread yet.
    fn written_by(&mut self, tid: u32) -> Option<usize> {
        let newest = *self.begun.last()?;
        Some(*self.by_writer.entry(tid).or_insert_with(|| {
            self.claimed += 1;
            self.begun.get(self.claimed - 1).copied().unwrap_or(newest)
        }))
    }
}

fn profiles(events: &[Event], draft: &mut Draft) -> Result<Vec<(ThreadId, CpuProfile)>> {
    let parse = |json: &Value| CpuProfile::deserialize(json).map_err(|error| damaged(error.to_string()));
    let key = |event: &Event| (event.thread().0, event.id.to_string());
    let is_head =
        |event: &&Event| event.name == "Profile" && number(&event.args["data"]["startTime"]).is_some();
    let mut heads = Vec::from_iter(events.iter().filter(is_head));
    let mut chunks = Vec::from_iter(events.iter().filter(|event| event.name == "ProfileChunk"));
    // A trace lists its events by writer, and not by time.
    heads.sort_by(|one, other| one.ts.total_cmp(&other.ts));
    chunks.sort_by(|one, other| one.ts.total_cmp(&other.ts));

    let (mut profiles, mut pending) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
    for head in heads.into_iter().rev() {
        let start_time = number(&head.args["data"]["startTime"]).unwrap_or_default();
        pending.entry(key(head)).or_default().push((head, profiles.len()));
        profiles.push((head.thread(), CpuProfile { start_time, ..CpuProfile::default() }));
    }
    let (mut by_key, mut headless_samples) = (FxHashMap::<_, Namesakes>::default(), 0);
    for event in chunks {
        let (data, thread) = (&event.args["data"], event.thread());
        let Some(mut chunk) = data.get("cpuProfile").map(parse).transpose()? else { continue };
        // A chunk that lacks some deltas must not shift those of the later chunks.
        chunk.time_deltas = parse(data)?.time_deltas;
        chunk.time_deltas.resize(chunk.samples.len(), None);
        let (namesakes, heads) =
            (by_key.entry(key(event)).or_default(), pending.entry(key(event)).or_default());
        while let Some((head, index)) =
            heads.pop_if(|(head, _)| head.ts <= event.ts || namesakes.begun.is_empty())
        {
            namesakes.begin(head.thread().1, index);
        }
        if let Some(index) = namesakes.written_by(thread.1) {
            let profile = &mut profiles[index].1;
            profile.nodes.extend(chunk.nodes);
            profile.samples.extend(chunk.samples);
            profile.time_deltas.extend(chunk.time_deltas);
        } else if chunk.nodes.first().is_some_and(|node| node.parent.is_none()) && event.ts.is_finite() {
            // Only the `Profile` event is missing, so the writer stands in for the sampled thread.
            chunk.start_time = event.ts - chunk.time_deltas.iter().flatten().sum::<f64>();
            namesakes.begin(thread.1, profiles.len());
            profiles.push((thread, chunk));
        } else {
            headless_samples += chunk.samples.len();
        }
    }
    if headless_samples > 0 {
        let samples = counted(headless_samples, "sample");
        draft.warn(format!("Skink left out {samples} of profiles whose start is not in the trace."));
    }
    // Old versions of Chrome put each whole profile in one event.
    for event in events.iter().filter(|event| event.name == "CpuProfile") {
        if let whole @ Value::Object(_) = &event.args["data"]["cpuProfile"] {
            profiles.push((event.thread(), parse(whole)?));
        }
    }
    Ok(profiles)
}
