//! Turns a trace's slices into samples of their self time.

use anyhow::Result;
use indexmap::IndexMap;
use skink_profile::text::counted;
use skink_profile::{Frame, Id, Profile, Stack};

use super::event::{Event, ThreadId};
use crate::draft::{Draft, DraftSample};
use crate::functions::{ANONYMOUS, frame, in_library, inferred_function};

/// Rounding may leave a callee this far outside its caller.
const SLACK_US: f64 = 1e-3;

/// Returns each thread's slices with their end times. A slice that never ends lasts until the end of the trace.
pub fn by_thread<'a>(
    events: impl Iterator<Item = &'a Event>,
    draft: &mut Draft,
) -> IndexMap<ThreadId, Vec<(&'a Event, f64)>> {
    let mut threads = IndexMap::<_, (Vec<(&Event, f64)>, Vec<usize>)>::new();
    let mut in_order = Vec::new();
    for event in events.filter(|event| ["X", "B", "E"].contains(&&*event.ph)) {
        let timed = Some(event).filter(|event| (event.ts + event.dur).is_finite());
        in_order.extend(
            draft.check.count(timed, || format!("the time of a slice of {:?} is not a number", event.name)),
        );
    }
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
    let unended: usize = threads.values().map(|(_, open)| open.len()).sum();
    if unended > 0 {
        let slices = counted(unended, "slice");
        draft.warn(format!("It has {slices} without an end. Each lasts until the end of the trace."));
    }
    threads.into_iter().map(|(thread, (slices, _))| (thread, slices)).collect()
}

/// Adds a sample for each interval in which one slice is the innermost.
pub fn add((pid, tid): ThreadId, mut slices: Vec<(&Event, f64)>, draft: &mut Draft) -> Result<()> {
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
    let name = if name.is_empty() { ANONYMOUS } else { name };
    let [line, column] = ["line", "column"].map(|key| args[key].as_u64()?.try_into().ok());
    let function = skink_profile::Function { column, ..inferred_function(name, args["file"].as_str(), line) };
    let own = frame(in_library(function, args["library"].as_str().unwrap_or_default(), profile), profile);
    let category = Some(cat).filter(|name| !name.is_empty()).and_then(|name| profile.categories.add(name));
    Frame { category: category.unwrap_or(own.category), ..own }
}
