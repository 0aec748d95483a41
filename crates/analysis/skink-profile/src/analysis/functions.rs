//! Self and total weights by function.

use std::cmp::Reverse;

use super::{ranked, self_weights};
use crate::{Function, FunctionKind, Id, Profile, Stack, Tier};

/// One function's weight, summed over all its tiers, inlined copies and threads.
#[derive(Clone, Debug, PartialEq)]
pub struct FunctionWeight {
    pub function: Id<Function>,
    pub self_weight: u64,
    /// A recursive function counts once in each sample.
    pub total_weight: u64,
    /// The part of the total weight in which the function was inlined.
    pub inlined_weight: u64,
    /// The total weight by tier, largest first. In a recursion, the outermost call's tier counts.
    pub tiers: Vec<(Id<Tier>, u64)>,
    /// The self weight by line, largest first. Frames without a line are left out.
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

/// Returns every function that is in a sample, sorted by self weight and then by total weight, largest first.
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

    let mut weights: Vec<_> = profile.functions.iter().map(|(id, _)| FunctionWeight::none(id)).collect();
    let (mut open_calls, mut has_tier) = (vec![0u32; weights.len()], vec![false; weights.len()]);
    while let Some(visit) = pending.pop() {
        let stack = match visit {
            Visit::Enter(stack) => stack,
            Visit::Leave { function, counted_tier } => {
                open_calls[function.index()] -= 1;
                has_tier[function.index()] &= !counted_tier;
                continue;
            }
        };
        let frame = profile.leaf(stack);
        let (row, own, below) =
            (&mut weights[frame.function.index()], own[stack.index()], below[stack.index()]);
        row.self_weight += own;
        row.lines.extend(frame.line.filter(|_| own > 0).map(|line| (line, own)));
        if open_calls[frame.function.index()] == 0 {
            row.total_weight += below;
            row.inlined_weight += frame.inlining.map_or(0, |_| below);
        }
        // An outer call that only awaits has no tier.
        let counts_tier =
            frame.tier.is_some() && !std::mem::replace(&mut has_tier[frame.function.index()], true);
        if counts_tier {
            if let Some((_, weight)) = row.tiers.iter_mut().find(|(tier, _)| Some(*tier) == frame.tier) {
                *weight += below;
            } else if let Some(tier) = frame.tier {
                row.tiers.push((tier, below));
            }
        }
        open_calls[frame.function.index()] += 1;
        pending.push(Visit::Leave { function: frame.function, counted_tier: counts_tier });
        let children = std::iter::successors(first_child[stack.index()], |child| next_sibling[child.index()]);
        pending.extend(children.map(Visit::Enter));
    }

    weights.retain(|row| row.total_weight > 0);
    for row in &mut weights {
        row.tiers.sort_by_key(|&(_, weight)| Reverse(weight));
        if row.lines.len() > 1 {
            row.lines = ranked(row.lines.drain(..));
        }
    }
    weights.sort_by_cached_key(|row| Reverse((row.self_weight, row.total_weight)));
    weights
}

enum Visit {
    Enter(Id<Stack>),
    Leave { function: Id<Function>, counted_tier: bool },
}

/// For each function, returns the nearest guest caller that accounts for the most of its self weight, and that
/// weight.
pub fn main_guest_callers(profile: &Profile) -> Vec<Option<(Id<Function>, u64)>> {
    let (mut nearest, mut weights) =
        (Vec::<Option<Id<Function>>>::with_capacity(profile.stacks.len()), Vec::new());
    for ((id, stack), weight) in profile.stacks.iter().zip(self_weights(profile)) {
        let (function, caller) =
            (profile.leaf(id).function, stack.parent.and_then(|parent| nearest[parent.index()]));
        weights.extend(caller.filter(|_| weight > 0).map(|caller| ((function, caller), weight)));
        nearest.push(if profile.functions[function].kind == FunctionKind::Guest {
            Some(function)
        } else {
            caller
        });
    }
    let mut callers = vec![None; profile.functions.len()];
    for ((function, caller), weight) in ranked(weights) {
        callers[function.index()].get_or_insert((caller, weight));
    }
    callers
}
