//! The profile, which holds the tables, and its threads.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use crate::decisions::{Decisions, SourceLocation};
use crate::requests::Route;
use crate::trace::Trace;
use crate::{
    Categories, Category, Context, Counter, EventLoop, Frame, Function, FunctionKind, Id, Library, Marker,
    Measure, PrefixTree, Run, Sample, Sources, Stack, Table, Tier,
};

/// Every id in a profile is valid in its tables, and a stack's parent comes before it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub run: Run,
    /// What the weights of the threads' [`samples`](Thread::samples) count.
    pub measure: Measure,
    pub categories: Categories,
    pub libraries: Table<Library>,
    pub tiers: Table<Tier>,
    pub functions: Table<Function>,
    pub frames: Table<Frame>,
    pub stacks: PrefixTree<Stack>,
    pub contexts: Table<Context>,
    pub threads: Vec<Thread>,
    pub counters: Vec<Counter>,
    pub decisions: Decisions,
    pub event_loops: Vec<EventLoop>,
    /// The routes that were requested, in a recording that [followed requests](Run::requests).
    pub routes: Vec<Route>,
    pub sources: Sources,
    /// The traced calls, in a profile from `skink trace`.
    pub trace: Option<Trace>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
    /// The process's command line. After `exec`, the same ids continue in a new `Thread` with the new command line.
    pub process: String,
    pub name: String,
    pub start_us: u64,
    pub end_us: u64,
    /// The samples of the profile's measure, in time order.
    pub samples: Vec<Sample>,
    /// The samples of each further measure, such as allocated bytes beside CPU time.
    pub other_samples: BTreeMap<Measure, Vec<Sample>>,
    /// Sorted by start time.
    pub markers: Vec<Marker>,
}

impl Thread {
    /// Returns the thread's samples of every measure.
    pub fn all_samples_mut(&mut self) -> impl Iterator<Item = &mut Sample> {
        self.samples.iter_mut().chain(self.other_samples.values_mut().flatten())
    }

    /// Returns the weight of the samples in which the thread was running.
    pub fn running_weight(&self) -> u64 {
        self.samples.iter().filter(|sample| sample.is_running()).map(|sample| sample.weight).sum()
    }
}

impl Profile {
    pub fn samples(&self) -> impl Iterator<Item = &Sample> {
        self.threads.iter().flat_map(|thread| &thread.samples)
    }

    /// Returns the samples of a measure other than the profile's own.
    pub fn other_samples<'a>(&'a self, measure: &'a Measure) -> impl Iterator<Item = &'a Sample> {
        self.threads.iter().filter_map(move |thread| thread.other_samples.get(measure)).flatten()
    }

    pub fn tag(&self, sample: &Sample, key: &str) -> Option<&str> {
        self.contexts[sample.context?].0.get(key).map(String::as_str)
    }

    pub fn total_weight(&self) -> u64 {
        self.samples().map(|sample| sample.weight).sum()
    }

    /// Every measure that can be chosen, the current one first.
    pub fn measures(&self) -> Vec<Measure> {
        let others = self.threads.iter().flat_map(|thread| thread.other_samples.keys());
        let mut all = IndexSet::<_>::from_iter([&self.measure].into_iter().chain(others));
        // A program may have kept nothing, or have allocated nothing in the retained time. A filter that chooses a measure
        // drops all others.
        if (all.contains(&Measure::AllocatedBytes) || all.contains(&Measure::LiveBytes))
            && self.run.allocation_interval > 0
            && self.measure.is_thread_time()
        {
            all.extend([
                &Measure::AllocatedBytes,
                &Measure::LiveBytes,
                &Measure::PromotedBytes,
                &Measure::FreedBytes,
            ]);
        }
        // A timed trace does not know when its threads were waiting.
        if all.contains(&Measure::ElapsedTime) && self.trace.is_none() {
            all.insert(&Measure::CpuTime);
        }
        all.into_iter().cloned().collect()
    }

    /// Returns the CPU time in the samples, which is 0 if they do not measure a thread's time.
    pub fn cpu_us(&self) -> u64 {
        if self.measure.is_thread_time() { self.threads.iter().map(Thread::running_weight).sum() } else { 0 }
    }

    /// Returns the index of the thread with the most running weight.
    pub fn busiest_thread(&self) -> Option<usize> {
        (0..self.threads.len()).max_by_key(|&index| self.threads[index].running_weight())
    }

    /// Returns every reference to a function outside the frames: in decisions, the trace and markers.
    pub fn functions_outside_frames_mut(&mut self) -> impl Iterator<Item = &mut Id<Function>> {
        let markers = self.threads.iter_mut().flat_map(|thread| &mut thread.markers);
        (self.decisions.functions_mut())
            .chain(self.trace.iter_mut().flat_map(Trace::functions_mut))
            .chain(markers.filter_map(Marker::function_mut))
    }

    /// Replaces the frame of each stack, and merges the stacks that become equal.
    pub fn replace_frames_in_stacks(&mut self, replace: impl Fn(Id<Frame>) -> Id<Frame>) {
        let moved = self.stacks.rebuild(|_, stack| Some(Stack { frame: replace(stack.frame), ..stack }));
        for sample in self.threads.iter_mut().flat_map(Thread::all_samples_mut) {
            sample.stack = moved[sample.stack.index()].expect("no stack was left out");
        }
    }

    pub fn definition(&self, function: Id<Function>) -> SourceLocation {
        let Function { line, column, .. } = self.functions[function];
        SourceLocation { function, line, column }
    }

    pub fn leaf(&self, stack: Id<Stack>) -> &Frame {
        &self.frames[self.stacks[stack].frame]
    }

    /// A stack's frames, from its leaf to its root.
    pub fn frames_of(&self, stack: Id<Stack>) -> impl Iterator<Item = &Frame> {
        std::iter::successors(Some(stack), |&stack| self.stacks[stack].parent).map(|stack| self.leaf(stack))
    }

    pub fn push_frame(&mut self, parent: Option<Id<Stack>>, frame: Frame) -> Id<Stack> {
        let frame = self.frames.add(frame);
        self.stacks.add(Stack { parent, frame })
    }

    /// A frame that stands for no code, such as `[unknown]`.
    pub fn note(&mut self, name: &str, category: Category) -> Frame {
        Frame::new(self.functions.add(Function::named(name, FunctionKind::Note)), category)
    }

    /// Returns `file:line`, or else the library's name.
    pub fn location(&self, function: &Function) -> Option<String> {
        match (&function.file, function.line) {
            (Some(file), Some(line)) => Some(format!("{file}:{line}")),
            (Some(file), None) => Some(file.clone()),
            (None, _) => function.library.map(|library| self.libraries[library].name().to_owned()),
        }
    }
}
