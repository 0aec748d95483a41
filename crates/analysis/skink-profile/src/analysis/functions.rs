use std::cmp::Reverse;

use super::{ranked, self_weights};
use crate::{Function, FunctionKind, Id, Profile, Stack, Tier};

/// One function's time, over all its tiers, inlined copies and threads.
#[derive(Clone, Debug, PartialEq)]
pub struct FunctionWeight {
    pub function: Id<Function>,
    pub self_weight: u64,
    /// A recursive function counts once in each sample.
    pub total_weight: u64,
    /// The part of the total in which it was inlined.
    pub inlined_weight: u64,
    /// The total by tier, the largest first. In a recursion the outermost call decides.
    pub tiers: Vec<(Id<Tier>, u64)>,
    /// Self time by line, the largest first, as far as lines are known.
    pub lines: Vec<(u32, u64)>,
}

impl FunctionWeight {
    pub fn none(function: Id<Function>) -> Self {
        FunctionWeight {
            function,
            self_weight: 0,
            total_weight: 0,
            inlined_weight: 0,
            tiers: vec![],
            lines: vec![],
        }
    }
}

/// Every function that is in a sample, by self time and then by total time.
pub fn function_weights(profile: &Profile) -> Vec<FunctionWeight> {
    let own = self_weights(profile);
    let mut below = own.clone();
    let mut first_child = vec![None; profile.stacks.len()];
    let mut next_sibling = first_child.clone();
    let mut pending = Vec::new();
    for (id, stack) in profile.stacks.iter().rev() {
        match stack.parent {
            _ if below[id.index()] == 0 => {}
            None => pending.push(Visit::Enter(id)),
            Some(parent) => {
                below[parent.index()] += below[id.index()];
                next_sibling[id.index()] = first_child[parent.index()].replace(id);
            }
        }
    }

    let mut times: Vec<_> = profile.functions.iter().map(|(id, _)| FunctionWeight::none(id)).collect();
    let mut open_calls = vec![0u32; times.len()];
    while let Some(visit) = pending.pop() {
        let stack = match visit {
            Visit::Enter(stack) => stack,
            Visit::Leave(function) => {
                open_calls[function.index()] -= 1;
                continue;
            }
        };
        let frame = profile.leaf(stack);
        let (time, own, below) =
            (&mut times[frame.function.index()], own[stack.index()], below[stack.index()]);
        time.self_weight += own;
        time.lines.extend(frame.line.filter(|_| own > 0).map(|line| (line, own)));
        if open_calls[frame.function.index()] == 0 {
            time.total_weight += below;
            time.inlined_weight += frame.inlining.map_or(0, |_| below);
            if let Some((_, us)) = time.tiers.iter_mut().find(|(tier, _)| Some(*tier) == frame.tier) {
                *us += below;
            } else if let Some(tier) = frame.tier {
                time.tiers.push((tier, below));
            }
        }
        open_calls[frame.function.index()] += 1;
        pending.push(Visit::Leave(frame.function));
        let children = std::iter::successors(first_child[stack.index()], |child| next_sibling[child.index()]);
        pending.extend(children.map(Visit::Enter));
    }

    times.retain(|time| time.total_weight > 0);
    for time in &mut times {
        time.tiers.sort_by_key(|&(_, us)| Reverse(us));
        if time.lines.len() > 1 {
            time.lines = ranked(time.lines.drain(..));
        }
    }
    times.sort_by_cached_key(|time| Reverse((time.self_weight, time.total_weight)));
    times
}

enum Visit {
    Enter(Id<Stack>),
    Leave(Id<Function>),
}

/// For each function, the nearest guest function above it for which it spent most of its self time, and that time.
pub fn main_guest_callers(profile: &Profile) -> Vec<Option<(Id<Function>, u64)>> {
    let (mut nearest, mut times) =
        (Vec::<Option<Id<Function>>>::with_capacity(profile.stacks.len()), Vec::new());
    for ((id, stack), us) in profile.stacks.iter().zip(self_weights(profile)) {
        let (function, caller) =
            (profile.leaf(id).function, stack.parent.and_then(|parent| nearest[parent.index()]));
        times.extend(caller.filter(|_| us > 0).map(|caller| ((function, caller), us)));
        nearest.push(if profile.functions[function].kind == FunctionKind::Guest {
            Some(function)
        } else {
            caller
        });
    }
    let mut callers = vec![None; profile.functions.len()];
    for ((function, caller), us) in ranked(times) {
        callers[function.index()].get_or_insert((caller, us));
    }
    callers
}
