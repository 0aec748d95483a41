//! Imports a Chrome trace, from V8's samples if it has any and otherwise from its slices.

use std::hash::BuildHasher;

use anyhow::Result;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use serde::Deserialize;
use serde_json::Value;
use skink_profile::input::ReadError;
use skink_profile::{Category, Frame, Id, Marker, MarkerKind, Profile, Stack};

use super::MARKER;
use crate::cpuprofile::{self, CpuProfile};
use crate::damage::damaged;
use crate::draft::{Draft, DraftSample};
use crate::functions::{frame, in_library, inferred_function};
use crate::json::parse;

/// Rounding may leave a callee this far outside its caller.
const SLACK_US: f64 = 1e-3;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    ph: String,
    name: String,
    cat: Option<String>,
    pid: Value,
    tid: Value,
    id: Value,
    ts: f64,
    dur: f64,
    args: Value,
}

impl Event {
    fn thread(&self) -> (u32, u32) {
        let number = |id: &Value| match id.as_str() {
            Some(text) => text.parse().unwrap_or_else(|_| FxBuildHasher.hash_one(text) as u32 >> 1),
            None => id.as_i64().unwrap_or(0) as u32,
        };
        (number(&self.pid), number(&self.tid))
    }
}

pub fn read_object(json: &str) -> Result<Profile> {
    #[derive(Deserialize)]
    struct File {
        #[serde(rename = "traceEvents")]
        events: Vec<Event>,
    }
    of_events(&parse::<File>(json)?.events)
}

/// Reads the array form. The format allows a killed program to leave the array unclosed.
pub fn read_array(json: &str) -> Result<Profile> {
    let open = json.trim_end().trim_end_matches(',');
    if !open.ends_with('}') {
        return of_events(&parse::<Vec<Event>>(json)?);
    }
    let closed = parse::<Vec<Event>>(&format!("{open}]")).map_err(|_| ReadError::Truncated)?;
    let mut profile = of_events(&closed)?;
    profile.run.warnings.push("Its list of events is not closed, so its end may be missing.".to_owned());
    Ok(profile)
}

/// Builds the profile from V8's samples if the trace has any, and otherwise from its slices.
fn of_events(events: &[Event]) -> Result<Profile> {
    let mut draft = Draft::default();
    let sampled = cpu_profiles(events)?;
    sampled.iter().try_for_each(|(thread, profile)| cpuprofile::add(profile, *thread, &mut draft))?;
    if sampled.is_empty() {
        draft.is_summed = true;
        slices(events).into_iter().try_for_each(|(thread, own)| add_slices(thread, own, &mut draft))?;
    }
    let names = |kind: &'static str| {
        let own = events.iter().filter(move |event| event.ph == "M" && event.name == kind);
        own.filter_map(|event| Some((event.thread(), event.args["name"].as_str()?)))
    };
    let processes = IndexMap::<_, _>::from_iter(names("process_name").map(|((pid, _), name)| (pid, name)));
    for ((pid, tid), name) in names("thread_name") {
        let thread = draft.thread(pid, tid);
        (thread.name, thread.process) =
            (name.to_owned(), processes.get(&pid).copied().unwrap_or_default().to_owned());
    }
    add_markers(events, &mut draft);
    draft.finish("a Chrome trace")
}

/// Reassembles V8's profiles. Chunks are matched by process and id, because another thread than the sampled one
/// writes them.
fn cpu_profiles(events: &[Event]) -> Result<Vec<((u32, u32), CpuProfile)>> {
    let mut profiles = IndexMap::new();
    let part = |json: &Value| CpuProfile::deserialize(json).map_err(|error| damaged(error.to_string()));
    let key = |event: &Event| (event.thread().0, event.id.to_string());
    for event in events {
        let data = &event.args["data"];
        match &*event.name {
            "Profile" if data["startTime"].is_number() => {
                profiles.insert(key(event), (event.thread(), part(data)?))
            }
            "CpuProfile" if data["cpuProfile"].is_object() => {
                profiles.insert(key(event), (event.thread(), part(&data["cpuProfile"])?))
            }
            _ => None,
        };
    }
    for event in events.iter().filter(|event| event.name == "ProfileChunk") {
        let data = &event.args["data"];
        let Some((_, profile)) = profiles.get_mut(&key(event)) else { continue };
        if let Some(chunk) = data.get("cpuProfile").map(part).transpose()? {
            profile.nodes.extend(chunk.nodes);
            profile.samples.extend(chunk.samples);
            profile.time_deltas.extend(part(data)?.time_deltas);
        }
    }
    Ok(profiles.into_values().collect())
}

/// Returns each thread's slices with their end times. A slice that never ends lasts until the end of the trace.
fn slices(events: &[Event]) -> IndexMap<(u32, u32), Vec<(&Event, f64)>> {
    let mut threads = IndexMap::<_, (Vec<(&Event, f64)>, Vec<usize>)>::new();
    let mut in_order = Vec::from_iter(events.iter().filter(|event| ["X", "B", "E"].contains(&&*event.ph)));
    in_order.sort_by(|one, other| one.ts.total_cmp(&other.ts));
    let last = in_order.iter().map(|event| event.ts + event.dur).fold(f64::MIN, f64::max);
    for event in in_order {
        let (slices, open) = threads.entry(event.thread()).or_default();
        match &*event.ph {
            "E" => open.pop().into_iter().for_each(|index| slices[index].1 = event.ts),
            phase => {
                if phase == "B" {
                    open.push(slices.len());
                }
                slices.push((event, if phase == "B" { last } else { event.ts + event.dur.max(0.0) }));
            }
        }
    }
    threads.into_iter().map(|(thread, (slices, _))| (thread, slices)).collect()
}

/// Adds a sample for each interval in which one slice is the innermost.
fn add_slices((pid, tid): (u32, u32), mut slices: Vec<(&Event, f64)>, draft: &mut Draft) -> Result<()> {
    slices.sort_by(|one, other| one.0.ts.total_cmp(&other.0.ts).then(other.1.total_cmp(&one.1)));
    let (mut open, mut samples, mut now) = (Vec::<(Id<Stack>, f64)>::new(), Vec::new(), f64::NEG_INFINITY);
    let mut run_until = |time: f64, open: &mut Vec<(Id<Stack>, f64)>| {
        while let Some(&(stack, end)) = open.last() {
            let weight = end.min(time) - now;
            if weight > 0.0 {
                samples.push(DraftSample::new(now, weight, stack));
            }
            now = now.max(end.min(time));
            if open.pop_if(|_| end <= time + SLACK_US).is_none() {
                break;
            }
        }
        now = time;
    };
    draft.thread(pid, tid).name =
        slices.first().and_then(|(event, _)| event.tid.as_str()).unwrap_or_default().to_owned();
    for (event, end) in slices {
        run_until(event.ts, &mut open);
        let own = frame_of(event, &mut draft.profile);
        let (parent, latest) = open.last().copied().unzip();
        open.push((draft.push(parent, own)?, end.min(latest.unwrap_or(end))));
    }
    run_until(f64::INFINITY, &mut open);
    draft.thread(pid, tid).samples = samples;
    Ok(())
}

fn frame_of(Event { name, cat, args, .. }: &Event, profile: &mut Profile) -> Frame {
    let [line, column] = ["line", "column"].map(|key| args[key].as_u64()?.try_into().ok());
    let function = skink_profile::Function { column, ..inferred_function(name, args["file"].as_str(), line) };
    let own = frame(in_library(function, args["library"].as_str().unwrap_or_default(), profile), profile);
    let category =
        cat.as_deref().filter(|name| !name.is_empty()).and_then(|name| profile.categories.add(name));
    Frame { category: category.unwrap_or(own.category), ..own }
}

/// Imports only the markers that Skink exported.
fn add_markers(events: &[Event], draft: &mut Draft) {
    let own = || events.iter().filter(|event| event.cat.as_deref() == Some(MARKER));
    let ends = IndexMap::<_, _>::from_iter(
        own().filter(|event| event.ph == "e").map(|event| (event.id.as_u64(), event.ts)),
    );
    for event in own().filter(|event| ["i", "b"].contains(&&*event.ph)) {
        let text = |key: &str| event.args[key].as_str();
        let category = text("category").and_then(|name| draft.profile.categories.add(name));
        let marker = Marker::instant(&event.name, category.unwrap_or(Category::Other), 0);
        let (marker, (pid, tid)) =
            (Marker { kind: MarkerKind::text(text("detail").unwrap_or_default()), ..marker }, event.thread());
        draft.thread(pid, tid).markers.push((marker, event.ts, ends.get(&event.id.as_u64()).copied()));
    }
}
