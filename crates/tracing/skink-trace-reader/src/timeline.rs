//! Turns a timed trace's self times into samples, so that every tool that reads a recording can read a trace.
//!
//! As far as the log goes, the samples lie where the time was spent. The rest is placed at the log's end.

use rustc_hash::FxHashMap;
use skink_profile::{Frame, Function, Id, Profile, Sample, Thread, Tier};

use crate::functions::Functions;
use crate::thread::ReadThread;

/// A path's time accumulates to at least this much before it becomes a sample, which bounds the number of samples.
const SMALLEST_SAMPLE_NS: f64 = 20_000.0;

/// A stretch in which one path was the innermost.
struct Stretch {
    path: usize,
    start_ns: u64,
    length_ns: u64,
}

fn stretches(thread: &ReadThread) -> Vec<Stretch> {
    let limit_ns = thread.calls.log_end_ns.unwrap_or(u64::MAX);
    let (mut stretches, mut open, mut now_ns) = (Vec::new(), Vec::<(u32, u64)>::new(), 0);
    let mut run_until = |path: Option<u32>, until_ns: u64| {
        let length_ns = until_ns.min(limit_ns).saturating_sub(now_ns);
        stretches.extend(path.filter(|_| length_ns > 0).map(|path| Stretch {
            path: path as usize,
            start_ns: now_ns,
            length_ns,
        }));
        now_ns += length_ns;
    };
    for (call, &span) in thread.calls.log.iter().zip(&thread.spans) {
        open.drain(call.depth as usize..).rev().for_each(|(path, end_ns)| run_until(Some(path), end_ns));
        run_until(open.last().map(|&(path, _)| path), call.start_ns);
        open.push(span);
    }
    open.into_iter().rev().for_each(|(path, end_ns)| run_until(Some(path), end_ns));
    stretches
}

pub fn add_thread(
    thread: &ReadThread,
    functions: &Functions,
    tiers: &FxHashMap<Id<Function>, Id<Tier>>,
    profile: &mut Profile,
) {
    let (calls, paths) = (&thread.calls, &thread.calls.paths);
    let mut stacks = Vec::with_capacity(paths.len());
    for path in paths {
        let tier = tiers.get(&path.function).copied();
        let frame = Frame { tier, ..Frame::new(path.function, functions.category(path.function, profile)) };
        stacks.push(profile.push_frame(path.parent.map(|parent| stacks[parent as usize]), frame));
    }

    let stretches = stretches(thread);
    let mut logged_ns = vec![0.0; paths.len()];
    stretches.iter().for_each(|stretch| logged_ns[stretch.path] += stretch.length_ns as f64);
    let mut left_ns: Vec<f64> = paths.iter().map(|path| path.self_ns as f64).collect();
    let (mut gathered_ns, mut last_seen_ns) = (vec![0.0; paths.len()], vec![thread.start_ns; paths.len()]);
    let mut samples = Vec::new();
    let mut sample = |path: usize, time_ns: u64, ns: f64| {
        let weight_us = (ns / 1000.0) as u64;
        if weight_us > 0 {
            samples.push(Sample::new(time_ns / 1000, weight_us, stacks[path]));
        }
        weight_us as f64 * 1000.0
    };
    for Stretch { path, start_ns, length_ns } in stretches {
        // A stretch's length still includes the probes' cost, so it is scaled down.
        gathered_ns[path] += length_ns as f64 * (paths[path].self_ns as f64 / logged_ns[path]).min(1.0);
        last_seen_ns[path] = start_ns;
        if gathered_ns[path] >= SMALLEST_SAMPLE_NS {
            let taken_ns = sample(path, start_ns, gathered_ns[path]);
            gathered_ns[path] -= taken_ns;
            left_ns[path] -= taken_ns;
        }
    }
    // Weights are whole microseconds, so a path's remainder is carried to the next path of the same function.
    let mut carried_ns = FxHashMap::default();
    for (index, path) in paths.iter().enumerate() {
        let carried_ns = carried_ns.entry(path.function).or_insert(500.0);
        *carried_ns += left_ns[index];
        *carried_ns -= sample(index, calls.log_end_ns.unwrap_or(last_seen_ns[index]), *carried_ns);
    }
    samples.sort_by_key(|sample| sample.time_us);
    profile.threads.push(Thread {
        pid: calls.pid,
        tid: calls.tid,
        process: calls.process.clone(),
        name: calls.name.clone(),
        start_us: thread.start_ns / 1000,
        end_us: thread.end_ns / 1000,
        samples,
        ..Thread::default()
    });
}
