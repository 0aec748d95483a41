//! Exports a Chrome trace with slices, markers and counters.

use std::io::{self, Write};

use serde_json::{Value, json};
use skink_profile::{Category, Id, Profile, Thread};

use super::MARKER;
use crate::paths::{Path, Paths};
use crate::time_only::require_thread_time;

/// A gap of up to this many sampling intervals is jitter, and does not end the calls around it.
const JITTER_INTERVALS: u64 = 2;

struct Events<'a> {
    out: &'a mut dyn Write,
    separator: &'static str,
}

/// Merges samples into slices, one for as long as a function stays on the stack. Fails unless the profile measures
/// thread time.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    require_thread_time(profile, "chrome-trace")?;
    write!(out, r#"{{"displayTimeUnit":"ms","traceEvents":["#)?;
    let (mut events, paths) = (Events { out, separator: "\n" }, Paths::of(profile));
    let about = Vec::from_iter(profile.functions.values().map(|function| {
        let library = function.library.map(|library| &profile.libraries[library].path);
        let mut args = json!({ "file": function.file, "line": function.line, "column": function.column, "library": library });
        args.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        format!(r#""name":{},"args":{args}"#, Value::from(&*function.name))
    }));
    // After `exec`, a new thread has the same ids, and its slices must not overlap the earlier ones.
    let mut ends = rustc_hash::FxHashMap::default();
    let mut marker_ids = 0..;
    for thread in &profile.threads {
        let Thread { pid, tid, .. } = *thread;
        for (name, text) in [("process_name", &thread.process), ("thread_name", &thread.name)] {
            events
                .add(json!({ "ph": "M", "pid": pid, "tid": tid, "name": name, "args": { "name": text } }))?;
        }
        for Slice { path, start, end, category } in
            slices(profile, thread, &paths, ends.entry((pid, tid)).or_default())
        {
            let function = paths.table[path].function;
            let category = Value::from(profile.categories.name(category));
            let (duration, about) = (end - start, &about[function.index()]);
            events.add(format_args!(r#"{{"ph":"X","pid":{pid},"tid":{tid},"ts":{start},"dur":{duration},"cat":{category},{about}}}"#))?;
        }
        for (marker, id) in thread.markers.iter().zip(&mut marker_ids) {
            let mut args = json!(std::collections::BTreeMap::from_iter(marker.fields()));
            (args["detail"], args["category"]) =
                (json!(marker.detail(&profile.functions)), json!(profile.categories.name(marker.category)));
            // Intervals are asynchronous events, since they need not nest with the slices.
            let phases = marker
                .end_us
                .map_or(vec![("i", marker.start_us)], |end| vec![("b", marker.start_us), ("e", end)]);
            for (phase, time) in phases {
                let event = json!({
                    "ph": phase, "pid": pid, "tid": tid, "ts": time, "cat": MARKER, "id": id, "name": marker.name, "args": args,
                });
                events.add(event)?;
            }
        }
    }
    for counter in &profile.counters {
        for (time, value) in &counter.points {
            events.add(json!({ "ph": "C", "pid": counter.pid, "ts": time, "name": counter.name, "args": { "value": value } }))?;
        }
    }
    writeln!(events.out, "\n]}}")
}

impl Events<'_> {
    fn add(&mut self, event: impl std::fmt::Display) -> io::Result<()> {
        write!(self.out, "{}{event}", std::mem::replace(&mut self.separator, ",\n"))
    }
}

struct Slice {
    path: Id<Path>,
    start: u64,
    end: u64,
    /// The frame's category in the slice's first sample.
    category: Category,
}

/// Returns callers before their callees. Each sample lasts as long as its weight, and starts no earlier than `now`.
fn slices(profile: &Profile, thread: &Thread, paths: &Paths, now: &mut u64) -> Vec<Slice> {
    let jitter = JITTER_INTERVALS * 1_000_000 / u64::from(profile.run.rate_hz.max(1));
    let (mut slices, mut open) = (Vec::<Slice>::new(), Vec::<usize>::new());
    for sample in thread.samples.iter().filter(|sample| sample.weight > 0) {
        let line = paths.ancestry(paths.of_stack(sample.stack));
        if sample.time_us > *now + jitter {
            (*now, open) = (sample.time_us, Vec::new());
        }
        open.truncate(
            open.iter().zip(&line).take_while(|&(&index, &path)| slices[index].path == path).count(),
        );
        let added = Vec::from_iter(line[open.len()..].iter().rev().zip(profile.frames_of(sample.stack)));
        for (&path, frame) in added.into_iter().rev() {
            open.push(slices.len());
            slices.push(Slice { path, start: *now, end: *now, category: frame.category });
        }
        *now += sample.weight;
        open.iter().for_each(|&index| slices[index].end = *now);
    }
    slices
}
