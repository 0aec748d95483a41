//! Stacks and weights for the formats that have a tree of nodes, and a node and a time for each sample.

use std::fmt::Display;
use std::hash::Hash;

use anyhow::Result;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use skink_profile::notes::INCOMPLETE;
use skink_profile::{Category, Frame, Id, Stack};

use crate::damage::damaged;
use crate::draft::{Draft, DraftSample};

pub type NodeTree<Key> = IndexMap<Key, TreeNode<Key>, FxBuildHasher>;

pub struct TreeNode<Key> {
    pub parent: Option<Key>,
    pub frame: Frame,
    /// Whether the node only holds the tree together. It is then left out of its descendants' stacks.
    pub is_root: bool,
}

/// Returns each node's stack. A node whose parent is missing goes under `[incomplete stack]`.
pub fn stacks<Key: Copy + Eq + Hash + Display>(
    nodes: &NodeTree<Key>,
    draft: &mut Draft,
) -> Result<FxHashMap<Key, Id<Stack>>> {
    let mut stacks = FxHashMap::default();
    for &start in nodes.keys() {
        let parent_of = |key: &Key| nodes[key].parent.filter(|parent| nodes.contains_key(parent));
        let ancestors = std::iter::successors(Some(start), parent_of);
        let pending =
            Vec::from_iter(ancestors.take_while(|key| !stacks.contains_key(key)).take(nodes.len() + 1));
        if pending.len() > nodes.len() {
            return Err(damaged(format!("the parents of node {start} form a cycle")));
        }
        for key in pending.into_iter().rev() {
            let caller = match nodes[&key].parent.map(|parent| (parent, nodes.get(&parent))) {
                None | Some((_, Some(TreeNode { is_root: true, .. }))) => None,
                Some((parent, Some(_))) => Some(stacks[&parent]),
                Some((_, None)) => {
                    let note = draft.profile.note(INCOMPLETE, Category::Other);
                    Some(draft.push(None, note)?)
                }
            };
            stacks.insert(key, draft.push(caller, nodes[&key].frame)?);
        }
    }
    Ok(stacks)
}

/// Sorts one thread's samples, and lets each last until the next. The last one lasts until `end`, or else for the
/// median gap. A damaged sample has no stack: it ends the previous one, and its own time is left out.
pub fn weigh_until_next(mut points: Vec<(f64, Option<Id<Stack>>)>, end: Option<f64>) -> Vec<DraftSample> {
    points.sort_by(|one, other| one.0.total_cmp(&other.0));
    let gaps = Vec::from_iter(points.array_windows().map(|[one, next]| next.0 - one.0));
    let last_weight = match end.zip(points.last()) {
        Some((end, (time, _))) => (end - time).max(0.0),
        None => median(gaps.clone()).unwrap_or(0.0),
    };
    let weighed = points.into_iter().zip(gaps.into_iter().chain([last_weight]));
    weighed.filter_map(|((time, stack), weight)| Some(DraftSample::new(time, weight, stack?))).collect()
}

pub fn median(mut values: Vec<f64>) -> Option<f64> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
