//! Narrows a profile before it is analysed.

use std::ops::Range;

use crate::requests::ROUTE_TAG;
use crate::trace::Trace;
use crate::{Category, Context, Frame, Function, FunctionKind, Id, Measure, Profile, Sample, Stack, Thread};

/// Selects a part of a profile. A name matches if it contains the text, ignoring case. A number matches only that id.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// The measure that the weights should count, if not the profile's default. If the profile lacks it, no samples
    /// are left.
    pub measure: Option<Measure>,
    /// Keeps the samples that were taken in this range. A sample of elapsed time stands for an interval, and keeps the
    /// part of it that lies in the range.
    pub time_us: Option<Range<u64>>,
    pub thread: Option<String>,
    pub process: Option<String>,
    /// Keeps the samples that have this function anywhere in their stack. If some function has exactly
    /// this name, no other matches.
    pub function: Option<String>,
    /// Keeps the samples that have a function from a matching file in their stack.
    pub file: Option<String>,
    /// Keeps the samples that have a function from the package of exactly this name in their stack.
    pub package: Option<String>,
    /// Keeps the samples that have each of these keys with exactly this value.
    pub tags: Vec<(String, String)>,
    /// Attributes the weight of native frames to the guest function that called them.
    pub guest_only: bool,
    /// Attributes the weight of inlined frames to the function that they were inlined into.
    pub fold_inlined: bool,
    /// Reduces each run of Node.js's own frames to the first, and removes those of its module loader.
    pub fold_internals: bool,
    /// Removes the callers that only await the code below them or have queued it, which leaves the stacks as they were on the thread.
    pub without_async: bool,
}

impl Filter {
    pub fn apply(&self, profile: &mut Profile) {
        if let Some(measure) = &self.measure {
            choose_measure(profile, measure);
        }
        if self.without_async {
            remove_async_callers(profile);
        }
        profile.threads.retain(|one| self.keeps_thread((one.tid, &one.name), (one.pid, &one.process)));
        let matching = self.functions_matching(profile);
        let wanted = matching.as_deref().map(|matching| stacks_through(profile, matching));
        let has_tags =
            |context: &Context| self.tags.iter().all(|(key, value)| context.0.get(key) == Some(value));
        let is_tagged = Vec::from_iter(profile.contexts.values().map(has_tags));
        profile.run.requests &= self.keeps_whole_routes() && profile.measure.is_thread_time();
        profile
            .routes
            .retain(|route| profile.run.requests && self.tags.iter().all(|(_, name)| *name == route.name));
        profile.trace = profile.trace.take().and_then(|trace| self.narrow(trace, matching.as_deref()));
        for thread in &mut profile.threads {
            let own = (&profile.measure, &mut thread.samples);
            for (measure, samples) in [own].into_iter().chain(&mut thread.other_samples) {
                if let (Measure::ElapsedTime, Some(range)) = (measure, &self.time_us) {
                    samples.iter_mut().for_each(|sample| clip(sample, range));
                }
                samples.retain(|sample| {
                    self.time_us.as_ref().is_none_or(|range| range.contains(&sample.time_us))
                        && wanted.as_ref().is_none_or(|wanted| wanted[sample.stack.index()])
                        && sample.context.map_or(self.tags.is_empty(), |context| is_tagged[context.index()])
                });
            }
            thread
                .markers
                .retain(|marker| self.time_us.as_ref().is_none_or(|range| range.contains(&marker.start_us)));
        }
        let has_samples = |thread: &Thread| {
            [&thread.samples]
                .into_iter()
                .chain(thread.other_samples.values())
                .any(|samples| !samples.is_empty())
        };
        profile.threads.retain(|thread| {
            has_samples(thread) || (wanted.is_none() && self.tags.is_empty() && !thread.markers.is_empty())
        });
        let pids: Vec<_> = profile.threads.iter().map(|thread| thread.pid).collect();
        profile.counters.retain(|counter| self.process.is_none() || pids.contains(&counter.pid));
        if let Some(range) = &self.time_us {
            for points in profile.counters.iter_mut().map(|counter| &mut counter.points) {
                points.retain(|&(time_us, _)| time_us < range.end);
                // The last point before the range gives the value at its start.
                points.drain(
                    ..points.partition_point(|&(time_us, _)| time_us <= range.start).saturating_sub(1),
                );
            }
        }
        if self.guest_only || self.fold_inlined {
            self.remove_frames(profile);
        }
        if self.fold_internals {
            super::internals::fold(profile);
        }
    }

    /// Returns whether each function matches, by function index, or `None` if the filter asks for no functions.
    fn functions_matching(&self, profile: &Profile) -> Option<Vec<bool>> {
        let Filter { function: name, file, package, .. } = self;
        let is_exact = profile.functions.values().any(|function| Some(&function.name) == name.as_ref());
        let matches = |function: &Function| {
            name.as_ref().is_none_or(|name| {
                if is_exact { function.name == *name } else { contains(&function.name, name) }
            }) && file
                .as_ref()
                .is_none_or(|part| function.file.as_ref().is_some_and(|file| contains(file, part)))
                && package.as_ref().is_none_or(|package| profile.package_of(function) == package)
        };
        (name.is_some() || file.is_some() || package.is_some())
            .then(|| profile.functions.values().map(matches).collect())
    }

    /// A route's requests are only known as a sum, which no filter can divide.
    fn keeps_whole_routes(&self) -> bool {
        self.time_us.as_ref().is_none_or(|range| *range == (0..u64::MAX))
            && [&self.thread, &self.process, &self.function, &self.file, &self.package]
                .iter()
                .all(|pattern| pattern.is_none())
            && self.tags.iter().all(|(key, _)| key == ROUTE_TAG)
    }

    /// Returns `None` if the filter has a time range that the trace's log does not cover.
    fn narrow(&self, mut trace: Trace, matching: Option<&[bool]>) -> Option<Trace> {
        trace.threads.retain(|one| self.keeps_thread((one.tid, &one.name), (one.pid, &one.process)));
        if let Some(Range { start, end }) = self.time_us.clone().filter(|range| *range != (0..u64::MAX)) {
            trace.is_logged_until(end).then_some(())?;
            let kept_ns = trace.kept_ns.take().unwrap_or(0..u64::MAX);
            let time_ns =
                start.saturating_mul(1000).max(kept_ns.start)..end.saturating_mul(1000).min(kept_ns.end);
            trace.kept_ns = Some(time_ns.clone());
            trace.threads.iter_mut().for_each(|thread| thread.keep_time(time_ns.clone()));
        }
        if let Some(matching) = matching {
            trace
                .threads
                .iter_mut()
                .for_each(|thread| thread.keep_functions(|function| matching[function.index()]));
        }
        trace.threads.retain(|thread| !thread.functions.is_empty());
        Some(trace)
    }

    /// Each argument is an id and a name.
    fn keeps_thread(&self, thread: (u32, &str), process: (u32, &str)) -> bool {
        let matches = |pattern: &Option<String>, (id, name): (u32, &str)| {
            pattern.as_deref().is_none_or(|pattern| {
                pattern.parse().map_or_else(|_| contains(name, pattern), |n: u32| n == id)
            })
        };
        matches(&self.thread, thread) && matches(&self.process, process)
    }

    fn remove_frames(&self, profile: &mut Profile) {
        let is_removed = Vec::from_iter(profile.frames.values().map(|frame| {
            let is_native = profile.functions[frame.function].kind == FunctionKind::Native;
            (self.guest_only && is_native) || (self.fold_inlined && frame.inlining.is_some())
        }));
        let mut threads = std::mem::take(&mut profile.threads);
        let samples = threads.iter_mut().flat_map(Thread::all_samples_mut);
        let samples = Vec::from_iter(samples.map(|sample| (profile.leaf(sample.stack).category, sample)));
        let remains = profile.stacks.rebuild(|_, stack| (!is_removed[stack.frame.index()]).then_some(stack));
        for (category, sample) in samples {
            sample.stack = with_category(profile, remains[sample.stack.index()], category);
        }
        profile.threads = threads;
    }
}

/// Cuts the interval that a sample stands for down to its part in `range`, if it has such a part.
fn clip(sample: &mut Sample, range: &Range<u64>) {
    let start_us = sample.time_us.max(range.start);
    let end_us = sample.time_us.saturating_add(sample.weight).min(range.end);
    if start_us < end_us {
        (sample.time_us, sample.weight) = (start_us, end_us - start_us);
    }
}

fn remove_async_callers(profile: &mut Profile) {
    let is_note =
        Vec::from_iter(profile.frames.values().map(|it| profile.functions[it.function].marks_async_caller()));
    let is_job =
        Vec::from_iter(profile.frames.values().map(|it| profile.functions[it.function].marks_pool_job()));
    if !is_note.contains(&true) && !is_job.contains(&true) {
        return;
    }
    let (old, mut remains) = (std::mem::take(&mut profile.stacks), Vec::<Option<Id<Stack>>>::new());
    for stack in old.values() {
        let moved = |stack: Option<Id<Stack>>| remains[stack?.index()];
        remains.push(if is_note[stack.frame.index()] {
            moved(stack.parent.and_then(|awaiting| old[awaiting].parent))
        } else if is_job[stack.frame.index()] && profile.measure.is_thread_time() {
            None
        } else {
            Some(profile.stacks.add(Stack { parent: moved(stack.parent), ..*stack }))
        });
    }
    let mut threads = std::mem::take(&mut profile.threads);
    for sample in threads.iter_mut().flat_map(Thread::all_samples_mut) {
        let remaining = remains[sample.stack.index()];
        sample.stack = remaining.unwrap_or_else(|| with_category(profile, None, Category::Other));
    }
    profile.threads = threads;
}

/// Makes the measure the profile's own, and drops the samples of all others.
fn choose_measure(profile: &mut Profile, measure: &Measure) {
    for thread in &mut profile.threads {
        let mut all = std::mem::take(&mut thread.other_samples);
        all.insert(profile.measure.clone(), std::mem::take(&mut thread.samples));
        let running = all.get(&Measure::ElapsedTime).filter(|_| *measure == Measure::CpuTime);
        let running =
            running.map(|samples| samples.iter().copied().filter(|sample| sample.is_running()).collect());
        thread.samples = all.remove(measure).or(running).unwrap_or_default();
    }
    profile.measure = measure.clone();
}

/// A sample keeps its category when its leaf frame is removed. If no frame is left, it gets one that is named after
/// the category.
pub(super) fn with_category(
    profile: &mut Profile,
    stack: Option<Id<Stack>>,
    category: Category,
) -> Id<Stack> {
    let (parent, frame) = match stack {
        Some(stack) => (profile.stacks[stack].parent, Frame { category, ..*profile.leaf(stack) }),
        None => (None, profile.note(&format!("[{}]", profile.categories.name(category)), category)),
    };
    profile.push_frame(parent, frame)
}

/// Returns whether each stack contains a matching function, by stack index.
fn stacks_through(profile: &Profile, matching: &[bool]) -> Vec<bool> {
    let mut through: Vec<bool> = Vec::with_capacity(profile.stacks.len());
    for (id, stack) in profile.stacks.iter() {
        let inherited = stack.parent.is_some_and(|parent| through[parent.index()]);
        through.push(inherited || matching[profile.leaf(id).function.index()]);
    }
    through
}

fn contains(text: &str, part: &str) -> bool {
    text.to_lowercase().contains(&part.to_lowercase())
}
