//! The profile and its tables of libraries, functions, frames, stacks and threads.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::decisions::{Decisions, SourceLocation};
use crate::trace::Trace;
use crate::{
    Categories, Category, Context, Counter, EventLoop, Id, Marker, Measure, Node, PrefixTree, Run, Sample,
    Sources, Table,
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
    pub sources: Sources,
    /// The traced calls, in a profile from `skink trace`.
    pub trace: Option<Trace>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Library {
    pub path: String,
    /// In hexadecimal; empty if the file has none.
    pub build_id: String,
}

/// An engine's name for one of its execution tiers, such as `TurboFan`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tier(pub String);

/// Where a tier stands among those of its engine, from the slowest to the fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TierRank {
    Interpreter,
    Baseline,
    Optimized,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FunctionKind {
    /// Code in the language that the engine runs: JavaScript, WebAssembly, a regular expression, Java.
    Guest,
    /// Compiled ahead of time, or an engine's own stub.
    Native,
    /// A pseudo-function that annotates a stack, such as `[unknown]`.
    Note,
}

/// One function of the source, whichever tiers ran it and wherever it was inlined.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: String,
    pub kind: FunctionKind,
    pub file: Option<String>,
    /// Where the function is defined. Lines and columns count from 1.
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub library: Option<Id<Library>>,
}

impl Function {
    pub fn named(name: impl Into<String>, kind: FunctionKind) -> Self {
        Function { name: name.into(), kind, file: None, line: None, column: None, library: None }
    }
}

/// A function at one line and in one tier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub function: Id<Function>,
    pub category: Category,
    pub tier: Option<Id<Tier>>,
    /// The line that is running, in the function's file.
    pub line: Option<u32>,
    /// This is set only in scripts that have a source map, and only until that is applied. It is not saved.
    pub column: Option<u32>,
    pub inlining: Option<Inlining>,
    /// An index into the optimizations of the profile's decisions.
    pub optimization: Option<u32>,
}

impl Frame {
    pub fn new(function: Id<Function>, category: Category) -> Self {
        Frame { function, category, tier: None, line: None, column: None, inlining: None, optimization: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inlining {
    /// The function whose machine code this is.
    pub host: Id<Function>,
    /// 1 for a function inlined straight into the host.
    pub depth: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stack {
    pub parent: Option<Id<Stack>>,
    pub frame: Id<Frame>,
}

impl Node for Stack {
    fn parent(&self) -> Option<Id<Self>> {
        self.parent
    }

    fn with_parent(self, parent: Option<Id<Self>>) -> Self {
        Stack { parent, ..self }
    }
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

impl Inlining {
    /// Returns the inlining of the frame at `depth` in a host's machine code, or `None` for the host itself, at depth
    /// 0.
    pub fn at(depth: usize, host: Id<Function>) -> Option<Self> {
        (depth > 0).then(|| Inlining { host, depth: depth.try_into().unwrap_or(u8::MAX) })
    }
}

impl Library {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

impl Profile {
    pub fn samples(&self) -> impl Iterator<Item = &Sample> {
        self.threads.iter().flat_map(|thread| &thread.samples)
    }

    pub fn total_weight(&self) -> u64 {
        self.samples().map(|sample| sample.weight).sum()
    }

    /// Every measure that can be chosen, the current one first.
    pub fn measures(&self) -> Vec<Measure> {
        let others = self.threads.iter().flat_map(|thread| thread.other_samples.keys());
        let mut all = IndexSet::<_>::from_iter([&self.measure].into_iter().chain(others));
        if all.contains(&Measure::ElapsedTime) {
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
