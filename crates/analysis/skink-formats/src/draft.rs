//! A profile while it is read: its times still have any origin, any order and fractions.

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use skink_profile::notes::UNKNOWN;
use skink_profile::{
    Category, Frame, Id, Marker, Measure, Profile, Sample, Stack, Thread, ThreadState, Wait,
};

use crate::damaged;

const USUAL_INTERVAL_US: u64 = 1000;
const MAX_DEPTH: u32 = 100_000;
const MAX_STACKS: usize = 50_000_000;
/// About 30 years, as in Skink's own file.
const MAX_US: f64 = 1e15;

#[derive(Default)]
pub struct Draft {
    pub profile: Profile,
    /// Whether one of its samples may stand for many that were taken.
    pub is_summed: bool,
    /// By process id, thread id, and a number that keeps equal ones apart.
    threads: IndexMap<(u32, u32, usize), DraftThread>,
    /// By stack.
    depths: Vec<u32>,
}

/// Times are in microseconds.
#[derive(Default)]
pub struct DraftThread {
    pub process: String,
    pub name: String,
    pub samples: Vec<DraftSample>,
    /// Each with its start and end.
    pub markers: Vec<(Marker, f64, Option<f64>)>,
}

pub struct DraftSample {
    pub time: f64,
    pub weight: f64,
    pub stack: Id<Stack>,
}

impl DraftThread {
    /// For a format without times: each sample begins where the last one ended.
    pub fn append(&mut self, weight: f64, stack: Id<Stack>) {
        let time = self.samples.last().map_or(0.0, |last| last.time + last.weight);
        self.samples.push(DraftSample { time, weight, stack });
    }
}

impl Draft {
    pub fn thread(&mut self, pid: u32, tid: u32) -> &mut DraftThread {
        self.threads.entry((pid, tid, 0)).or_default()
    }

    /// For a format whose ids may be missing or recur. A missing one is made up.
    pub fn new_thread(&mut self, pid: u32, tid: Option<u32>) -> &mut DraftThread {
        let count = self.threads.len();
        self.threads.entry((pid, tid.unwrap_or(count as u32 + 1), count + 1)).or_default()
    }

    pub fn warn(&mut self, sentence: impl Into<String>) {
        self.profile.run.warnings.push(sentence.into());
    }

    pub fn push(&mut self, parent: Option<Id<Stack>>, frame: Frame) -> Result<Id<Stack>> {
        let stack = self.profile.push_frame(parent, frame);
        if stack.index() == self.depths.len() {
            let depth = parent.map_or(1, |parent| self.depths[parent.index()] + 1);
            ensure!(depth <= MAX_DEPTH, "it has a stack of more than {MAX_DEPTH} frames, which is the limit");
            ensure!(
                stack.index() < MAX_STACKS,
                "it has more than {MAX_STACKS} distinct stacks, which is the limit"
            );
            self.depths.push(depth);
        }
        Ok(stack)
    }

    /// The root comes first.
    pub fn stack(&mut self, frames: impl IntoIterator<Item = Frame>) -> Result<Id<Stack>> {
        match frames.into_iter().try_fold(None, |parent, frame| self.push(parent, frame).map(Some))? {
            Some(stack) => Ok(stack),
            None => {
                let frame = self.profile.note(UNKNOWN, Category::Other);
                self.push(None, frame)
            }
        }
    }

    pub fn with_category(&mut self, stack: Id<Stack>, category: Category) -> Result<Id<Stack>> {
        self.push(self.profile.stacks[stack].parent, Frame { category, ..*self.profile.leaf(stack) })
    }

    /// For a frame that was inlined into `caller`'s machine code.
    pub fn inlined(&self, frame: Frame, caller: Option<&Frame>) -> Frame {
        let inlining = caller.and_then(|caller| match caller.inlining {
            Some(outer) => skink_profile::Inlining::at(usize::from(outer.depth) + 1, outer.host),
            None => skink_profile::Inlining::at(1, caller.function),
        });
        Frame { inlining, ..frame }
    }

    pub fn finish(self, format: &str) -> Result<Profile> {
        let Draft { mut profile, threads, is_summed, .. } = self;
        let samples = || threads.values().flat_map(|thread| &thread.samples);
        ensure!(samples().next().is_some(), "it is {format} without samples");
        if let Some(sample) = samples().find(|sample| sample.weight < 0.0) {
            anyhow::bail!(
                "it has a negative weight, {}, as a difference of two profiles does",
                sample.weight
            );
        }
        if !(0.0..MAX_US).contains(&samples().map(|sample| sample.weight).sum::<f64>()) {
            return Err(damaged("its weights are not numbers, or add up to more than 30 years"));
        }
        let origin = samples().map(|sample| sample.time).fold(f64::INFINITY, f64::min);
        for ((pid, tid, _), thread) in threads {
            profile.threads.push(Thread { pid, tid, ..finished(thread, origin)? });
        }
        profile.threads.retain(|thread| !thread.samples.is_empty() || !thread.markers.is_empty());

        for sample in profile.threads.iter_mut().flat_map(|thread| &mut thread.samples) {
            if profile.frames[profile.stacks[sample.stack].frame].category == Category::Waiting {
                (sample.state, profile.measure) = (ThreadState::Blocked(Wait::Other), Measure::ElapsedTime);
            }
        }

        let waits = profile.samples().filter(|sample| !sample.is_running());
        let (waits, all, cpu_us) = (waits.count() as u64, profile.samples().count() as u64, profile.cpu_us());
        let lightest_us = profile.samples().map(|sample| sample.weight).filter(|&us| us > 0).min();
        let run = &mut profile.run;
        // `diff` takes its noise from this count.
        let interval_us = 1_000_000u64
            .checked_div(run.rate_hz.into())
            .unwrap_or(lightest_us.unwrap_or(1).min(USUAL_INTERVAL_US))
            .max(1);
        let running = if is_summed { cpu_us.div_ceil(interval_us) } else { all - waits };
        (run.counts.cpu_samples, run.counts.wait_samples, run.counts.sampled_cpu_us) =
            (running, waits, cpu_us);
        run.duration_us = profile.threads.iter().map(|thread| thread.end_us).max().unwrap_or(0);
        (run.cpu_us, run.wall, run.imported_from) = (cpu_us, waits > 0, Some(format.to_owned()));
        run.rate_hz =
            if run.rate_hz > 0 { run.rate_hz } else { run.achieved_rate_hz().round().max(1.0) as u32 };
        Ok(profile)
    }
}

fn finished(DraftThread { process, name, mut samples, markers }: DraftThread, origin: f64) -> Result<Thread> {
    let since_origin = |time: f64| match time - origin {
        since if since < MAX_US => Ok(since.round() as u64),
        _ => Err(damaged(format!("{time} µs is not a possible time"))),
    };
    samples.sort_by(|one, other| one.time.total_cmp(&other.time));
    // What is rounded off one weight goes to the next, so that the total stays.
    let mut owed = 0.0;
    let sample = |DraftSample { time, weight, stack }| {
        let rounded = f64::round(weight + owed).max(0.0);
        owed += weight - rounded;
        Ok(Sample::new(since_origin(time)?, rounded as u64, stack))
    };
    let samples: Vec<_> = samples.into_iter().map(sample).collect::<Result<_>>()?;
    let marker = |(marker, start, end): (Marker, f64, Option<f64>)| {
        let end_us = end.map(|end| since_origin(end.max(start))).transpose()?;
        Ok(Marker { start_us: since_origin(start)?, end_us, ..marker })
    };
    let mut markers: Vec<_> = markers.into_iter().map(marker).collect::<Result<_>>()?;
    markers.sort_by_key(|marker| marker.start_us);
    let start_us = samples.first().map_or(0, |first| first.time_us);
    let end_us = samples.last().map_or(0, |last| last.time_us + last.weight);
    Ok(Thread { process, name, start_us, end_us, samples, markers, ..Thread::default() })
}
