//! The journal of a recording that is under way, which remains if Skink is killed.
//!
//! It is [`MAGIC`] and then any number of checkpoints. Each is its length in 8 little-endian bytes, and a gzipped profile
//! of what was recorded since the checkpoint before. All of them count time from the same moment.

use std::io;

use rustc_hash::FxHashMap;

use crate::input::ReadError;
use crate::{Category, Counts, Frame, Function, Id, Inlining, Measure, Profile, Stack, Thread, firefox};

pub const MAGIC: &[u8] = b"skink journal 1\n";

pub fn encode(checkpoint: &Profile) -> io::Result<Vec<u8>> {
    let mut bytes = 0u64.to_le_bytes().to_vec();
    firefox::write_gzip_quickly(checkpoint, &mut bytes)?;
    let (length, content) = bytes.split_at_mut(size_of::<u64>());
    length.copy_from_slice(&(content.len() as u64).to_le_bytes());
    Ok(bytes)
}

/// Joins the checkpoints into one profile. It stops at one that is cut short or damaged, as the last may be.
pub fn read(bytes: &[u8]) -> Result<Profile, ReadError> {
    let (mut rest, mut whole) = (bytes.strip_prefix(MAGIC).ok_or(ReadError::Foreign)?, None);
    while let Some((length, after)) = rest.split_first_chunk()
        && let Some((content, after)) = after.split_at_checked(u64::from_le_bytes(*length) as usize)
    {
        match (&mut whole, firefox::read(content)) {
            (Some(whole), Ok(checkpoint)) => append(whole, checkpoint),
            (Some(_), Err(_)) => break,
            (None, checkpoint) => whole = Some(checkpoint?),
        }
        rest = after;
    }
    let mut whole = whole.ok_or(ReadError::Truncated)?;
    firefox::check_total_weights(&whole)?;
    for thread in &mut whole.threads {
        for samples in thread.other_samples.values_mut().chain([&mut thread.samples]) {
            samples.sort_by_key(|sample| sample.time_us);
        }
        thread.markers.sort_by_key(|marker| marker.start_us);
    }
    whole
        .run
        .warnings
        .insert(0, "The recording did not end normally, so its last seconds are missing.".to_owned());
    Ok(whole)
}

/// Adds a later checkpoint. Its samples, markers and counters are new. Its deopts, event loops, routes and warnings cover the
/// whole recording, and replace the earlier ones.
fn append(whole: &mut Profile, mut later: Profile) {
    let functions = Vec::from_iter(later.functions.values().map(|function| {
        let library = function.library.map(|library| whole.libraries.add(later.libraries[library].clone()));
        whole.functions.add(Function { library, ..function.clone() })
    }));
    later.functions_outside_frames_mut().for_each(|function| *function = functions[function.index()]);
    let categories = Vec::from_iter(
        later.categories.all().map(|(_, name)| whole.categories.add(name).unwrap_or(Category::Other)),
    );
    let optimizations = whole.decisions.append(std::mem::take(&mut later.decisions));
    let frames = Vec::from_iter(later.frames.values().map(|frame| {
        let tier = frame.tier.map(|tier| whole.tiers.add(later.tiers[tier].clone()));
        whole.frames.add(Frame {
            function: functions[frame.function.index()],
            category: categories[frame.category.index()],
            tier,
            inlining: frame.inlining.map(|it| Inlining { host: functions[it.host.index()], ..it }),
            optimization: frame.optimization.and_then(|index| optimizations.get(index as usize).copied()),
            ..*frame
        })
    }));
    let mut stacks: Vec<Id<Stack>> = Vec::with_capacity(later.stacks.len());
    for Stack { parent, frame } in later.stacks.values() {
        let parent = parent.map(|parent| stacks[parent.index()]);
        stacks.push(whole.stacks.add(Stack { parent, frame: frames[frame.index()] }));
    }

    let identity = |thread: &Thread| (thread.pid, thread.tid, thread.start_us, thread.process.clone());
    let known = FxHashMap::from_iter(whole.threads.iter().map(identity).zip(0usize..));
    for mut thread in later.threads {
        for sample in thread.all_samples_mut() {
            sample.stack = stacks[sample.stack.index()];
            sample.context =
                sample.context.map(|context| whole.contexts.add(later.contexts[context].clone()));
        }
        thread.markers.iter_mut().for_each(|marker| marker.category = categories[marker.category.index()]);
        match known.get(&identity(&thread)).map(|&index| &mut whole.threads[index]) {
            Some(earlier) => {
                (earlier.name, earlier.end_us) = (thread.name, earlier.end_us.max(thread.end_us));
                earlier.samples.extend(thread.samples);
                earlier.markers.extend(thread.markers);
                // Each checkpoint has all that is live.
                earlier.other_samples.remove(&Measure::LiveBytes);
                for (measure, samples) in thread.other_samples {
                    earlier.other_samples.entry(measure).or_default().extend(samples);
                }
            }
            None => whole.threads.push(thread),
        }
    }
    for counter in later.counters {
        match whole.counters.iter_mut().find(|known| (known.pid, &known.name) == (counter.pid, &counter.name))
        {
            Some(earlier) => earlier.points.extend(counter.points),
            None => whole.counters.push(counter),
        }
    }
    for mut event_loop in later.event_loops {
        for earlier in
            whole.event_loops.extract_if(.., |it| (it.pid, it.tid) == (event_loop.pid, event_loop.tid))
        {
            event_loop.is_service |= earlier.is_service;
        }
        whole.event_loops.push(event_loop);
    }
    whole.routes = later.routes;
    for (file, lines) in later.sources {
        whole.sources.entry(file).or_default().extend(lines);
    }
    let earlier = std::mem::replace(&mut whole.run, later.run);
    whole.run.cpu_us = whole.run.cpu_us.saturating_add(earlier.cpu_us);
    add_counts(&mut whole.run.counts, &earlier.counts);
    whole.run.packages.extend(earlier.packages.clone());
}

/// The other counts cover the whole recording already.
fn add_counts(sums: &mut Counts, earlier: &Counts) {
    for (sum, count) in [
        (&mut sums.cpu_samples, earlier.cpu_samples),
        (&mut sums.sampled_cpu_us, earlier.sampled_cpu_us),
        (&mut sums.wait_samples, earlier.wait_samples),
        (&mut sums.incomplete_stacks, earlier.incomplete_stacks),
        (&mut sums.cut_stacks, earlier.cut_stacks),
        (&mut sums.stacks_with_unknown_frames, earlier.stacks_with_unknown_frames),
    ] {
        *sum = sum.saturating_add(count);
    }
}
