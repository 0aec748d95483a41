//! Aggregates a profile's samples: by function, by category and into call trees. The analyses add up weights in
//! whatever unit the profile's measure has.

mod filter;
mod functions;
mod groups;
mod internals;
mod markers;
mod tree;
mod waits;

use std::cmp::Reverse;
use std::hash::Hash;

pub use filter::Filter;
pub use functions::{FunctionWeight, function_weights, main_guest_callers};
pub use groups::{Group, by_file, by_module, by_package, by_sample};
pub use internals::{Fold, folds};
pub use markers::{MarkerTotal, marker_totals};
use rustc_hash::FxHashMap;
pub use tree::{Direction, TreeNode, call_tree};
pub use waits::{add_wait_leaves, main_waits, remove_idle_waits, wait_weights};

use crate::{Category, Profile};

/// Returns the weight of the samples that end at each stack, by stack index.
pub fn self_weights(profile: &Profile) -> Vec<u64> {
    let mut weights = vec![0; profile.stacks.len()];
    for sample in profile.samples() {
        weights[sample.stack.index()] += sample.weight;
    }
    weights
}

/// Returns the categories that have any weight, largest first.
pub fn category_weights(profile: &Profile) -> Vec<(Category, u64)> {
    ranked(profile.samples().map(|sample| (profile.leaf(sample.stack).category, sample.weight)))
}

/// Sums the weights of equal keys, and sorts the sums with the largest first. Ties keep the order in which they were
/// first seen.
pub fn ranked<K: Copy + Eq + Hash>(weights: impl IntoIterator<Item = (K, u64)>) -> Vec<(K, u64)> {
    let mut positions = FxHashMap::default();
    let mut sums: Vec<(K, u64)> = Vec::new();
    for (key, weight) in weights.into_iter().filter(|&(_, weight)| weight > 0) {
        let position = *positions.entry(key).or_insert_with(|| {
            sums.push((key, 0));
            sums.len() - 1
        });
        sums[position].1 += weight;
    }
    sums.sort_by_key(|&(_, weight)| Reverse(weight));
    sums
}
