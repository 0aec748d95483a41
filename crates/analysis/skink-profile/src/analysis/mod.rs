//! Where the time went.

mod filter;
mod functions;
mod markers;
mod tree;

use std::cmp::Reverse;
use std::hash::Hash;

pub use filter::Filter;
pub use functions::{FunctionWeight, function_weights, main_guest_callers};
pub use markers::{MarkerTotal, marker_totals};
use rustc_hash::FxHashMap;
pub use tree::{Direction, TreeNode, call_tree};

use crate::{Category, Profile};

/// The weight of the samples that end at each stack, by its index.
pub fn self_weights(profile: &Profile) -> Vec<u64> {
    let mut times = vec![0; profile.stacks.len()];
    for sample in profile.samples() {
        times[sample.stack.index()] += sample.weight;
    }
    times
}

/// The categories that have time, the largest first.
pub fn category_weights(profile: &Profile) -> Vec<(Category, u64)> {
    ranked(profile.samples().map(|sample| (profile.leaf(sample.stack).category, sample.weight)))
}

/// Adds up the times of equal keys. The largest comes first, and of equal ones the first seen.
pub fn ranked<K: Copy + Eq + Hash>(times: impl IntoIterator<Item = (K, u64)>) -> Vec<(K, u64)> {
    let mut positions = FxHashMap::default();
    let mut sums: Vec<(K, u64)> = Vec::new();
    for (key, time) in times.into_iter().filter(|&(_, time)| time > 0) {
        let position = *positions.entry(key).or_insert_with(|| {
            sums.push((key, 0));
            sums.len() - 1
        });
        sums[position].1 += time;
    }
    sums.sort_by_key(|&(_, time)| Reverse(time));
    sums
}
