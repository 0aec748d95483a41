//! Finds the time that user code spends inside certain functions of the engine or the runtime.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use skink_profile::analysis::ranked;
use skink_profile::decisions::SourceLocation;
use skink_profile::{Category, Frame, Function, FunctionKind, Id, Stack};

use crate::finding::Related;
use crate::work::{Spent, Work, grouped};

/// An operation that is entered this many times in the samples is repeated, and is not one long call.
const LEAST_REPEATS: usize = 4;
/// The lines within this distance of a call count as its surroundings.
const NEARBY_LINES: u32 = 3;
/// An operation that takes this many times as long as the code around it works on more than a handful of elements.
const LONG_RATIO: u64 = 8;

/// The samples of one stack in which user code has called a function of interest.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub spent: Spent,
    /// The prefix of the stack that ends at the user's frame, and that frame.
    pub user: Id<Stack>,
    pub frame: &'a Frame,
    /// The prefix that ends at the outermost function of interest.
    pub entry: Id<Stack>,
}

pub fn time_us(calls: &[Call]) -> u64 {
    calls.iter().map(|call| call.spent.us).sum()
}

pub fn by_function<'a>(calls: Vec<Call<'a>>) -> impl Iterator<Item = Vec<Call<'a>>> {
    grouped(calls.into_iter().map(|call| (call.frame.function, call))).into_iter().map(|(_, calls)| calls)
}

pub fn by_line<'a>(calls: Vec<Call<'a>>) -> impl Iterator<Item = (SourceLocation, Vec<Call<'a>>)> {
    grouped(calls.into_iter().map(|call| (location(call.frame), call))).into_iter()
}

pub fn location(frame: &Frame) -> SourceLocation {
    SourceLocation { function: frame.function, line: frame.line, column: None }
}

pub fn contains_any(name: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| name.contains(part))
}

impl<'a> Work<'a> {
    /// Returns the stacks that have a native function with one of `parts` in its name below their innermost user frame.
    pub fn calls_of(&self, parts: &[&str]) -> Vec<Call<'a>> {
        self.calls(|function| function.kind == FunctionKind::Native && contains_any(&function.name, parts))
    }

    pub fn calls(&self, is_wanted: impl Fn(&Function) -> bool) -> Vec<Call<'a>> {
        let profile = self.profile;
        let is_wanted = Vec::from_iter(profile.functions.values().map(is_wanted));
        let call = |&spent: &Spent| {
            let user = spent.user?;
            let wanted =
                self.below(user, spent.stack).filter(|&it| is_wanted[profile.leaf(it).function.index()]);
            Some(Call { spent, user, frame: profile.leaf(user), entry: wanted.last()? })
        };
        if is_wanted.contains(&true) { self.spent.iter().filter_map(call).collect() } else { Vec::new() }
    }

    /// Returns the prefixes of `stack` that are longer than `top`, the longest first.
    pub fn below(&self, top: Id<Stack>, stack: Id<Stack>) -> impl Iterator<Item = Id<Stack>> + use<'a> {
        let profile = self.profile;
        std::iter::successors(Some(stack), |&stack| profile.stacks[stack].parent)
            .take_while(move |&stack| stack != top)
    }

    pub fn function_at(&self, stack: Id<Stack>) -> &'a Function {
        &self.profile.functions[self.profile.leaf(stack).function]
    }

    /// Returns all that the user's frame has called, leaf first.
    pub fn callees(&self, call: &Call) -> impl Iterator<Item = &'a Function> {
        self.below(call.user, call.spent.stack).map(|stack| self.function_at(stack))
    }

    pub fn passes_through(&self, call: &Call, parts: &[&str]) -> bool {
        self.callees(call).any(|callee| contains_any(&callee.name, parts))
    }

    /// Returns the name of the function of interest that has the most time.
    pub fn main_entry(&self, calls: &[Call]) -> &'a str {
        let entries = ranked(calls.iter().map(|call| (&*self.function_at(call.entry).name, call.spent.us)));
        entries.first().map_or("", |&(name, _)| name)
    }

    /// Returns whether most of the time goes into moving or filling memory, which takes many elements. Collections are
    /// left out. libc's routines for this have no names without its debug symbols.
    pub fn is_bulk_work(&self, calls: &[Call]) -> bool {
        const MOVES: [&str; 5] = ["MoveRange", "CopyRange", "memcpy", "memmove", "NewFixedArray"];
        let is_in_libc = |call: &Call| {
            let library = self.function_at(call.spent.stack).library;
            library.is_some_and(|library| self.profile.libraries[library].name().starts_with("libc.so"))
        };
        let own = calls.iter().filter(|call| call.spent.category != Category::GarbageCollection);
        let (moving, rest): (Vec<Call>, Vec<Call>) =
            own.partition(|call| self.passes_through(call, &MOVES) || is_in_libc(call));
        time_us(&moving) > 2 * time_us(&rest)
    }

    /// Returns whether the calls are many. Samples cannot count calls, but one call passes through each of its phases
    /// once, so samples that keep returning to a phase are of separate calls.
    pub fn is_repeated<P: Copy + Eq + Hash>(
        &self,
        calls: &[Call],
        phase: impl Fn(&Call) -> Option<P>,
    ) -> bool {
        let phases =
            FxHashMap::from_iter(calls.iter().filter_map(|call| Some((call.spent.stack, phase(call)?))));
        let mut entries = FxHashMap::<P, usize>::default();
        for thread in &self.profile.threads {
            let mut last = None;
            // Time that no sample covers says nothing about where the thread was.
            let sampled =
                thread.samples.iter().filter(|it| self.profile.leaf(it.stack).category != Category::Other);
            for now in sampled.map(|sample| phases.get(&sample.stack).copied()) {
                if let Some(now) = now.filter(|_| now != last) {
                    *entries.entry(now).or_default() += 1;
                }
                last = now;
            }
        }
        entries.into_values().any(|count| count >= LEAST_REPEATS)
    }

    /// Returns the lines of user code that called the functions which end these stacks, by falling time.
    pub fn callers(&self, stacks: impl Iterator<Item = (Id<Stack>, u64)>) -> Vec<(SourceLocation, u64)> {
        ranked(stacks.filter_map(|(stack, us)| {
            let mut outer = self.profile.frames_of(self.profile.stacks[stack].parent?);
            Some((outer.find_map(|frame| self.line_of(frame))?, us))
        }))
    }

    pub fn callers_of(&self, calls: &[Call]) -> Vec<(SourceLocation, u64)> {
        self.callers(calls.iter().map(|call| (call.user, call.spent.us)))
    }

    /// Describes the callers that have a fifth of the time or more.
    pub fn called_by(&self, callers: &[(SourceLocation, u64)]) -> Vec<Related> {
        let main = callers.iter().filter(|&&(_, us)| us >= crate::work::total(callers) / 5);
        main.map(|&(at, _)| Related {
            text: format!("called by {}", self.name(at.function)),
            location: Some(at),
        })
        .collect()
    }

    /// Returns whether `us` is far more than the self time of the code near `places`. The loop that repeats an
    /// operation is there, so this compares one operation with one turn of that loop. `is_own` excludes stacks.
    pub fn outweighs_surroundings(
        &self,
        us: u64,
        places: &[SourceLocation],
        is_own: impl Fn(&Spent) -> bool,
    ) -> bool {
        let is_near = |frame: &Frame| {
            places.iter().any(|place| {
                place.function == frame.function
                    && place
                        .line
                        .zip(frame.line)
                        .is_none_or(|(one, other)| one.abs_diff(other) <= NEARBY_LINES)
            })
        };
        let near =
            self.spent.iter().filter(|spent| is_near(self.profile.leaf(spent.stack)) && !is_own(spent));
        us >= LONG_RATIO * near.map(|spent| spent.us).sum::<u64>()
    }

    /// Returns whether the calls take far longer than the code around their line and around its main caller.
    pub fn are_long(&self, at: SourceLocation, calls: &[Call]) -> bool {
        let caller = self.callers_of(calls).first().map(|&(caller, _)| caller);
        self.outweighs_surroundings(time_us(calls), &Vec::from_iter([at].into_iter().chain(caller)), |_| {
            false
        })
    }

    pub fn hottest_line_of(&self, calls: &[Call]) -> Option<SourceLocation> {
        let frames = Vec::from_iter(calls.iter().map(|call| (call.frame, call.spent.us)));
        Some(self.hottest_line(calls.first()?.frame.function, &frames))
    }
}
