//! Each sampled stack's CPU time, and the guest function that it was spent for.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use skink_profile::analysis::ranked;
use skink_profile::decisions::{Optimization, SourceLocation};
use skink_profile::requests::ROUTE_TAG;
use skink_profile::{Category, Frame, Function, FunctionKind, Id, Profile, Sample, Stack};

use crate::engines;

/// A shorter time is only a handful of samples, too few to support a finding.
const NOTABLE_US: u64 = 25_000;

/// The CPU time of the samples that end at one stack.
#[derive(Clone, Copy)]
pub struct Spent {
    pub stack: Id<Stack>,
    pub us: u64,
    pub category: Category,
    /// The prefix of the stack that ends at its innermost guest frame.
    pub guest: Option<Id<Stack>>,
    /// The prefix that ends at its innermost frame of user code, which excludes the runtime's own scripts.
    pub user: Option<Id<Stack>>,
}

/// The input of every finder. Its profile must measure thread time.
pub struct Work<'a> {
    pub profile: &'a Profile,
    pub spent: Vec<Spent>,
    /// The result of [`Profile::cpu_us`], which walks every sample and so is called only once.
    pub cpu_us: u64,
}

impl<'a> Work<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let kinds = profile.functions.values().map(|it| {
            (
                it.kind == FunctionKind::Guest,
                engines::is_users(it),
                it.marks_async_caller() || it.marks_pool_job(),
            )
        });
        let kinds = Vec::from_iter(kinds);
        let by_frame = Vec::from_iter(profile.frames.values().map(|frame| kinds[frame.function.index()]));
        let mut running_us = vec![0; profile.stacks.len()];
        for sample in profile.samples().filter(|sample| sample.is_running()) {
            running_us[sample.stack.index()] += sample.weight;
        }
        let (mut spent, mut innermost) = (Vec::new(), Vec::with_capacity(profile.stacks.len()));
        for ((stack, &Stack { parent, frame }), us) in profile.stacks.iter().zip(running_us) {
            let (is_guest, is_users, is_async) = by_frame[frame.index()];
            // A function that is suspended, or that ran on another thread, is not running the work below it.
            let (guest, user) =
                parent.filter(|_| !is_async).map_or((None, None), |parent| innermost[parent.index()]);
            let (guest, user) = (is_guest.then_some(stack).or(guest), is_users.then_some(stack).or(user));
            innermost.push((guest, user));
            if us > 0 {
                spent.push(Spent { stack, us, category: profile.frames[frame].category, guest, user });
            }
        }
        Work { profile, cpu_us: profile.cpu_us(), spent }
    }

    pub fn is_notable(&self, us: u64, percent: u64) -> bool {
        us >= NOTABLE_US && us >= self.cpu_us / 100 * percent
    }

    /// Returns the stacks whose innermost guest frame is user code, each with that frame.
    pub fn by_users(&self) -> impl Iterator<Item = (&Spent, &'a Frame)> {
        let in_user_code = self.spent.iter().filter(|spent| spent.user == spent.guest);
        in_user_code.filter_map(|spent| Some((spent, self.profile.leaf(spent.user?))))
    }

    /// Returns the names of the native functions that the innermost guest frame has called, leaf first.
    pub fn natives(&self, spent: &Spent) -> impl Iterator<Item = &'a str> {
        let (profile, guest) = (self.profile, spent.guest);
        let stacks = std::iter::successors(Some(spent.stack), |&stack| profile.stacks[stack].parent);
        stacks
            .take_while(move |&stack| Some(stack) != guest)
            .map(|stack| &*profile.functions[profile.leaf(stack).function].name)
    }

    /// Returns the time of user code at each location that has a record, with its function.
    ///
    /// A method's call has the same location as its lookup, so only time in an inline cache or in the code counts.
    pub fn lookups(&self) -> impl Iterator<Item = (Id<Function>, &'a Optimization, u64)> {
        self.by_users().filter_map(|(spent, frame)| {
            let record = &self.profile.decisions.optimizations[frame.optimization? as usize];
            // A cache that misses jumps into the runtime, and leaves no frame of its own.
            let callee = self.natives(spent).filter(|name| !name.contains("CEntry")).last();
            let is_lookup = callee.map_or(spent.guest == Some(spent.stack), |callee| callee.contains("IC"));
            is_lookup.then_some((frame.function, record, spent.us))
        })
    }

    pub fn users_line(&self, stack: Id<Stack>) -> Option<SourceLocation> {
        users_line(self.profile, stack)
    }

    pub fn line_of(&self, frame: &Frame) -> Option<SourceLocation> {
        line_of(self.profile, frame)
    }

    pub fn is_library(&self, function: Id<Function>) -> bool {
        is_library(&self.profile.functions[function])
    }

    /// Returns the route that has most of these samples' weight, if any has half.
    pub fn main_route<'s>(&self, samples: impl IntoIterator<Item = &'s Sample>) -> Option<&'a str> {
        let routes =
            ranked(samples.into_iter().map(|sample| (self.profile.tag(sample, ROUTE_TAG), sample.weight)));
        routes.first().filter(|&&(_, us)| us >= total(&routes) / 2)?.0
    }

    pub fn name(&self, function: Id<Function>) -> &'a str {
        &self.profile.functions[function].name
    }

    /// Returns the line with the most time in these frames if it has a fifth of it, and else the function's definition.
    pub fn hottest_line(&self, function: Id<Function>, frames: &[(&Frame, u64)]) -> SourceLocation {
        let lines = ranked(frames.iter().filter_map(|&(frame, us)| Some((frame.line?, us))));
        let stands_out = |&&(_, us): &&(u32, u64)| us >= total(frames) / 5;
        lines.first().filter(stands_out).map_or(self.profile.definition(function), |&(line, _)| {
            SourceLocation { function, line: Some(line), column: None }
        })
    }

    /// Returns the size of the function's V8 bytecode, or `None` if it is not known.
    pub fn bytecode_bytes(&self, function: Id<Function>) -> Option<u64> {
        let mut compilations = self.profile.decisions.compilations.iter();
        compilations
            .find(|compiled| compiled.function == function && compiled.tier == "Ignition")
            .map(|compiled| compiled.bytes)
    }
}

/// Returns the innermost line of the user's code in a stack, counting callers that only await it or have queued it. A library's
/// line is returned only if there is no other.
pub fn users_line(profile: &Profile, stack: Id<Stack>) -> Option<SourceLocation> {
    let mut lines = profile.frames_of(stack).filter_map(|frame| line_of(profile, frame));
    let first = lines.next()?;
    [first]
        .into_iter()
        .chain(lines)
        .find(|line| !is_library(&profile.functions[line.function]))
        .or(Some(first))
}

/// Returns `None` for a frame of the runtime.
fn line_of(profile: &Profile, frame: &Frame) -> Option<SourceLocation> {
    let function = &profile.functions[frame.function];
    engines::is_users(function).then(|| SourceLocation {
        function: frame.function,
        line: frame.line.or(function.line),
        column: None,
    })
}

fn is_library(function: &Function) -> bool {
    function.file.as_deref().is_some_and(|file| file.contains("/node_modules/"))
}

pub fn total<T>(parts: &[(T, u64)]) -> u64 {
    parts.iter().map(|&(_, us)| us).sum()
}

/// Groups values by key, in the order in which the keys first appear.
pub fn grouped<K: Copy + Eq + Hash, V>(items: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let (mut positions, mut groups) = (FxHashMap::default(), Vec::<(K, Vec<V>)>::new());
    for (key, value) in items {
        let position = *positions.entry(key).or_insert_with(|| {
            groups.push((key, Vec::new()));
            groups.len() - 1
        });
        groups[position].1.push(value);
    }
    groups
}
