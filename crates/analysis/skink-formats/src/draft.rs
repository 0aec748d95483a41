//! Builds a `Profile` from an imported file, and enforces the limits on its size.
//!
//! A reader adds stacks and samples as the file has them: times may have any origin and any order, and weights may have
//! fractions. [`Draft::finish`] validates them, rounds them, and fills in the run's totals. Readers must add stacks only
//! through the draft, which tracks their depths.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use skink_profile::notes::UNKNOWN;
use skink_profile::{
    Category, Context, Frame, Id, Marker, Measure, Profile, Sample, Stack, Thread, ThreadState, Unit, Wait,
};

use crate::damage::{SampleCheck, damaged};

const USUAL_INTERVAL_US: u64 = 1000;
const MAX_DEPTH: u32 = 100_000;
const MAX_STACKS: usize = 50_000_000;
/// The limit on a time and on a measure's total, as in Skink's own file. In microseconds it is about 30 years.
const MAX_VALUE: f64 = 1e15;

#[derive(Default)]
pub struct Draft {
    pub profile: Profile,
    /// The measure to show, if the file says which. Otherwise thread time is preferred.
    pub measure: Option<Measure>,
    /// Whether one sample in the file may be the sum of many that were taken.
    pub is_summed: bool,
    /// A reader passes each of the file's samples through this.
    pub check: SampleCheck,
    /// The key is the process id, the thread id, and a number that separates threads with equal ids.
    threads: IndexMap<(u32, u32, usize), DraftThread>,
    /// The depth of each stack, by its index.
    depths: Vec<u32>,
}

/// A thread whose times are in microseconds from any origin.
#[derive(Default)]
pub struct DraftThread {
    pub process: String,
    pub name: String,
    /// Samples of thread time. They measure elapsed time if any leaf in the file has the category `Waiting`, and else
    /// CPU time. A reader that uses these must put no thread time in `measured`.
    pub samples: Vec<DraftSample>,
    /// Samples whose measure the file names.
    pub measured: BTreeMap<Measure, Vec<DraftSample>>,
    /// Each marker has its start and end beside it.
    pub markers: Vec<(Marker, f64, Option<f64>)>,
}

pub struct DraftSample {
    pub time: f64,
    pub weight: f64,
    pub stack: Id<Stack>,
    pub state: ThreadState,
    pub context: Option<Id<Context>>,
}

impl DraftSample {
    pub fn new(time: f64, weight: f64, stack: Id<Stack>) -> Self {
        DraftSample { time, weight, stack, state: ThreadState::Running, context: None }
    }
}

impl DraftThread {
    /// Adds a sample for a format without timestamps. It starts where the last one ended.
    pub fn append(&mut self, weight: f64, stack: Id<Stack>) {
        self.samples.push(DraftSample::new(end_of(&self.samples), weight, stack));
    }

    /// Like [`Self::append`], for a named measure. Only thread time makes a timeline: other samples keep their time.
    pub fn append_measured(&mut self, measure: &Measure, mut sample: DraftSample) {
        let samples = self.measured.entry(measure.clone()).or_default();
        if measure.is_thread_time() {
            sample.time = end_of(samples);
        }
        samples.push(sample);
    }
}

fn end_of(samples: &[DraftSample]) -> f64 {
    samples.last().map_or(0.0, |last| last.time + last.weight)
}

impl Draft {
    pub fn thread(&mut self, pid: u32, tid: u32) -> &mut DraftThread {
        self.thread_instance(pid, tid, 0)
    }

    /// Like [`Self::thread`], where `instance` separates threads with equal ids.
    pub fn thread_instance(&mut self, pid: u32, tid: u32, instance: usize) -> &mut DraftThread {
        self.threads.entry((pid, tid, instance)).or_default()
    }

    /// Returns each thread with its process id.
    pub fn threads(&mut self) -> impl Iterator<Item = (u32, &mut DraftThread)> {
        self.threads.iter_mut().map(|(&(pid, ..), thread)| (pid, thread))
    }

    /// Adds a thread for a format whose ids may be missing or repeat. A missing id is replaced by a counter.
    pub fn new_thread(&mut self, pid: u32, tid: Option<u32>) -> &mut DraftThread {
        let count = self.threads.len();
        self.thread_instance(pid, tid.unwrap_or(count as u32 + 1), count + 1)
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

    /// Interns a stack from its frames, root first. An empty stack becomes `[unknown]`.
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

    /// Marks `frame` as inlined into `caller`'s machine code.
    pub fn inlined(&self, frame: Frame, caller: Option<&Frame>) -> Frame {
        let inlining = caller.and_then(|caller| match caller.inlining {
            Some(outer) => skink_profile::Inlining::at(usize::from(outer.depth) + 1, outer.host),
            None => skink_profile::Inlining::at(1, caller.function),
        });
        Frame { inlining, ..frame }
    }

    /// `format` names the file's format in messages, as in "it is pprof without samples".
    pub fn finish(mut self, format: &str) -> Result<Profile> {
        self.classify_thread_time();
        let Draft { mut profile, measure, threads, is_summed, check, .. } = self;
        profile.run.warnings.extend(check.finish()?);
        let lists =
            || threads.values().flat_map(|thread| &thread.measured).filter(|(_, list)| !list.is_empty());
        let measures = BTreeSet::from_iter(lists().map(|(measure, _)| measure));
        // Thread time sorts before the other measures.
        let Some(&first) = measures.first() else { bail!("it is {format} without samples") };
        profile.measure = measure.unwrap_or_else(|| first.clone());
        for measure in measures {
            check_weights(measure, lists().filter(|(own, _)| *own == measure).flat_map(|(_, list)| list))?;
        }
        let origin =
            lists().flat_map(|(_, list)| list).map(|sample| sample.time).fold(f64::INFINITY, f64::min);
        for ((pid, tid, _), thread) in threads {
            let thread = Thread { pid, tid, ..finish_thread(thread, &profile.measure, origin)? };
            if !thread.samples.is_empty() || !thread.other_samples.is_empty() || !thread.markers.is_empty() {
                profile.threads.push(thread);
            }
        }
        fill_in_run(&mut profile, is_summed);
        profile.run.imported_from = Some(format.to_owned());
        Ok(profile)
    }

    /// Marks the waits among the threads' `samples`, and files them under CPU time or elapsed time.
    fn classify_thread_time(&mut self) {
        let mut measure = Measure::CpuTime;
        for sample in self.threads.values_mut().flat_map(|thread| &mut thread.samples) {
            if self.profile.leaf(sample.stack).category == Category::Waiting {
                (sample.state, measure) = (ThreadState::Blocked(Wait::Other), Measure::ElapsedTime);
            }
        }
        for thread in self.threads.values_mut().filter(|thread| !thread.samples.is_empty()) {
            thread.measured.insert(measure.clone(), std::mem::take(&mut thread.samples));
        }
    }
}

fn check_weights<'a>(measure: &Measure, samples: impl Iterator<Item = &'a DraftSample>) -> Result<()> {
    let mut total = 0.0;
    for &DraftSample { weight, .. } in samples {
        if weight < 0.0 {
            bail!(
                "it has a negative weight, {weight}, as a difference of two profiles does. Give the two profiles to `skink diff`"
            );
        }
        total += weight;
    }
    if !(0.0..MAX_VALUE).contains(&total) {
        let limit = if measure.unit() == Unit::Microseconds { "30 years" } else { "1e15" };
        return Err(damaged(format!("its weights are not numbers, or add up to more than {limit}")));
    }
    Ok(())
}

/// Derives the run's totals from the samples of thread time. Without any, it has no CPU time and no rate.
fn fill_in_run(profile: &mut Profile, is_summed: bool) {
    let samples_of = |measure: Measure| {
        let lists = profile.threads.iter().filter_map(|thread| {
            if measure == profile.measure {
                Some(&thread.samples)
            } else {
                thread.other_samples.get(&measure)
            }
        });
        Vec::from_iter(lists.flatten())
    };
    let (cpu, elapsed) = (samples_of(Measure::CpuTime), samples_of(Measure::ElapsedTime));
    let timed = if cpu.is_empty() { &elapsed } else { &cpu };
    let running = || timed.iter().filter(|sample| sample.is_running());
    let cpu_us: u64 = running().map(|sample| sample.weight).sum();
    let lightest_us = timed.iter().map(|sample| sample.weight).filter(|&us| us > 0).min();
    let interval_us = 1_000_000u64
        .checked_div(profile.run.rate_hz.into())
        .unwrap_or(lightest_us.unwrap_or(1).min(USUAL_INTERVAL_US))
        .max(1);
    // `skink diff` estimates the sampling noise from this count.
    let cpu_samples = if is_summed { cpu_us.div_ceil(interval_us) } else { running().count() as u64 };
    let wait_samples = elapsed.iter().filter(|sample| !sample.is_running()).count() as u64;
    let (has_thread_time, wall) = (!timed.is_empty(), !elapsed.is_empty());

    let run = &mut profile.run;
    (run.counts.cpu_samples, run.counts.wait_samples) = (cpu_samples, wait_samples);
    (run.cpu_us, run.counts.sampled_cpu_us, run.wall) = (cpu_us, cpu_us, wall);
    run.duration_us = profile.threads.iter().map(|thread| thread.end_us).max().unwrap_or(0);
    if !has_thread_time {
        run.rate_hz = 0;
    } else if run.rate_hz == 0 {
        run.rate_hz = run.achieved_rate_hz().round().max(1.0) as u32;
    }
}

/// Sorts a thread's samples and markers, makes their times relative to `origin`, and rounds them.
fn finish_thread(thread: DraftThread, shown: &Measure, origin: f64) -> Result<Thread> {
    let DraftThread { process, name, measured, markers, .. } = thread;
    let since_origin = |time: f64| match time - origin {
        since if since < MAX_VALUE => Ok(since.round() as u64),
        _ => Err(damaged(format!("{time} µs is not a possible time"))),
    };
    let (mut other_samples, mut start_us, mut end_us) = (BTreeMap::new(), u64::MAX, 0);
    for (measure, mut samples) in measured {
        samples.sort_by(|one, other| one.time.total_cmp(&other.time));
        // Each rounding error is carried to the next weight, so that the total is kept.
        let mut carry = 0.0;
        let sample = |DraftSample { time, weight, stack, state, context }| {
            let rounded = f64::round(weight + carry).max(0.0);
            carry += weight - rounded;
            Ok(Sample { time_us: since_origin(time)?, weight: rounded as u64, stack, state, context })
        };
        let samples: Vec<_> = samples.into_iter().map(sample).collect::<Result<_>>()?;
        if let Some((first, last)) = samples.first().zip(samples.last()) {
            start_us = start_us.min(first.time_us);
            end_us = end_us.max(last.time_us + if measure.is_thread_time() { last.weight } else { 0 });
            other_samples.insert(measure, samples);
        }
    }
    let marker = |(marker, start, end): (Marker, f64, Option<f64>)| {
        let end_us = end.map(|end| since_origin(end.max(start))).transpose()?;
        Ok(Marker { start_us: since_origin(start)?, end_us, ..marker })
    };
    let mut markers: Vec<_> = markers.into_iter().map(marker).collect::<Result<_>>()?;
    markers.sort_by_key(|marker| marker.start_us);
    let (samples, start_us) = (other_samples.remove(shown).unwrap_or_default(), start_us.min(end_us));
    Ok(Thread { process, name, start_us, end_us, samples, other_samples, markers, ..Thread::default() })
}
