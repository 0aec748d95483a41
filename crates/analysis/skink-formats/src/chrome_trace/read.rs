//! Imports a Chrome trace. Each thread's time comes from one source: V8's profiles, the trace's own samples, or else
//! the thread's slices.

use anyhow::Result;
use indexmap::IndexMap;
use serde::Deserialize;
use skink_profile::input::ReadError;
use skink_profile::text::counted;
use skink_profile::{Category, Marker, MarkerKind, Profile};

use super::event::Event;
use super::stack_frames::{self, StackFrames};
use super::{MARKER, slices, v8_profiles};
use crate::draft::Draft;
use crate::json::parse;
use crate::node_tree::median;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct File {
    trace_events: Vec<Event>,
    samples: Vec<Event>,
    stack_frames: StackFrames,
}

pub fn read_object(json: &str) -> Result<Profile> {
    import(&parse(json)?)
}

/// Reads the array form. The format allows a killed program to leave the array unclosed.
pub fn read_array(json: &str) -> Result<Profile> {
    let open = json.trim_end().trim_end_matches(',');
    if !open.ends_with('}') {
        return import(&File { trace_events: parse(json)?, ..File::default() });
    }
    let trace_events = parse(&format!("{open}]")).map_err(|_| ReadError::Truncated)?;
    let mut profile = import(&File { trace_events, ..File::default() })?;
    profile.run.warnings.push("Its list of events is not closed, so its end may be missing.".to_owned());
    Ok(profile)
}

fn import(file: &File) -> Result<Profile> {
    let (mut draft, events) = (Draft::default(), &file.trace_events);
    let mut sampled = v8_profiles::samples(events, &mut draft)?;
    sampled.retain(|_, samples| !samples.is_empty());
    let own_samples =
        events.iter().filter(|event| event.ph == "P" && !event.sf.is_null()).chain(&file.samples);
    let own_samples = own_samples.filter(|event| !sampled.contains_key(&event.thread()));
    let own_samples = stack_frames::samples(own_samples, &file.stack_frames, &mut draft)?;
    sampled.extend(own_samples);

    let unsampled = events.iter().filter(|event| !sampled.contains_key(&event.thread()));
    let sliced = slices::by_thread(unsampled, &mut draft);
    draft.is_summed = sampled.is_empty();
    let interval_us = median(sampled.values().flatten().map(|sample| sample.weight).collect());
    for ((pid, tid), samples) in sampled {
        draft.thread(pid, tid).samples = samples;
    }
    let mut sliced_threads = 0;
    for (thread @ (pid, tid), own) in sliced {
        slices::add(thread, own, &mut draft)?;
        sliced_threads += usize::from(!draft.thread(pid, tid).samples.is_empty());
    }
    if let Some(interval_us) = interval_us.filter(|_| sliced_threads > 0) {
        // Slices are far shorter than samples, and would otherwise make the sampling noise seem small.
        draft.profile.run.rate_hz = (1e6 / interval_us.max(1.0)).round() as u32;
        let threads = counted(sliced_threads, "thread");
        draft.warn(format!("For {threads} without samples, times are those of the trace's slices."));
    }
    add_markers(events, &mut draft);
    name_threads(events, &mut draft);
    draft.finish("a Chrome trace")
}

fn name_threads(events: &[Event], draft: &mut Draft) {
    let names = |kind: &'static str| {
        let own = events.iter().filter(move |event| event.ph == "M" && event.name == kind);
        own.filter_map(|event| Some((event.thread(), event.args["name"].as_str()?)))
    };
    for ((pid, tid), name) in names("thread_name") {
        name.clone_into(&mut draft.thread(pid, tid).name);
    }
    let processes = IndexMap::<_, _>::from_iter(names("process_name").map(|((pid, _), name)| (pid, name)));
    for (pid, thread) in draft.threads() {
        thread.process = processes.get(&pid).copied().unwrap_or_default().to_owned();
    }
}

/// Imports only the markers that Skink exported.
fn add_markers(events: &[Event], draft: &mut Draft) {
    let own = || events.iter().filter(|event| event.cat == MARKER && event.ts.is_finite());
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
