//! Call trees of functions, in both directions.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::self_weights;
use crate::{Function, Id, Profile, Stack};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the roots to what they call.
    TopDown,
    /// From the leaves to what calls them.
    BottomUp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TreeNode {
    pub function: Id<Function>,
    /// 0 at the top. A node's parent is the last one before it with a smaller depth.
    pub depth: usize,
    pub self_weight: u64,
    pub total_weight: u64,
    /// Whether the function was inlined for more than half of this node's weight.
    pub inlined: bool,
}

/// A stack that a node stands for, and the weight that it contributes.
type Member = (Id<Stack>, u64);

/// Returns the nodes with a total weight of at least `min_weight`, parents before children and the heaviest sibling
/// first.
pub fn call_tree(profile: &Profile, direction: Direction, min_weight: u64) -> Vec<TreeNode> {
    let own = self_weights(profile);
    let mut below = own.clone();
    let mut children: Vec<Vec<Member>> = vec![Vec::new(); profile.stacks.len()];
    let mut top: Vec<Member> = Vec::new();
    for (id, stack) in profile.stacks.iter().rev() {
        match (direction, stack.parent) {
            (Direction::BottomUp, _) => top.push((id, own[id.index()])),
            (Direction::TopDown, None) => top.push((id, below[id.index()])),
            (Direction::TopDown, Some(parent)) => {
                below[parent.index()] += below[id.index()];
                children[parent.index()].push((id, below[id.index()]));
            }
        }
    }

    let mut nodes = Vec::new();
    let mut pending = Vec::new();
    push_groups(profile, top.into_iter(), 0, min_weight, &mut pending);
    while let Some((mut node, members)) = pending.pop() {
        let members = members.into_iter();
        let depth = node.depth + 1;
        match direction {
            Direction::TopDown => {
                node.self_weight = members.clone().map(|(stack, _)| own[stack.index()]).sum();
                let callees = members.flat_map(|(stack, _)| children[stack.index()].iter().copied());
                push_groups(profile, callees, depth, min_weight, &mut pending);
            }
            Direction::BottomUp => {
                node.self_weight = if node.depth == 0 { node.total_weight } else { 0 };
                let callers =
                    members.filter_map(|(stack, weight)| Some((profile.stacks[stack].parent?, weight)));
                push_groups(profile, callers, depth, min_weight, &mut pending);
            }
        }
        nodes.push(node);
    }
    nodes
}

/// Groups siblings by function, and queues them so that the heaviest is taken first.
fn push_groups(
    profile: &Profile,
    members: impl Iterator<Item = Member>,
    depth: usize,
    min_weight: u64,
    pending: &mut Vec<(TreeNode, Vec<Member>)>,
) {
    let mut groups = IndexMap::<_, Vec<Member>, FxBuildHasher>::default();
    for member in members.filter(|&(_, weight)| weight > 0) {
        groups.entry(profile.leaf(member.0).function).or_default().push(member);
    }
    let first = pending.len();
    for (function, members) in groups {
        let total_weight = members.iter().map(|(_, weight)| weight).sum();
        let inlined = members.iter().filter(|(stack, _)| profile.leaf(*stack).inlining.is_some());
        let inlined = inlined.map(|(_, weight)| weight).sum::<u64>() > total_weight / 2;
        if total_weight >= min_weight {
            pending.push((TreeNode { function, depth, self_weight: 0, total_weight, inlined }, members));
        }
    }
    pending[first..].sort_by_key(|(node, _)| node.total_weight);
}
