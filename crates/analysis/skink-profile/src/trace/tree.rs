//! A trace's call tree, merged over all threads.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::Trace;
use crate::{Function, Id};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallNode {
    pub function: Id<Function>,
    /// 0 at the top. A node's parent is the last one before it with a smaller depth.
    pub depth: usize,
    pub calls: u64,
    pub self_ns: u64,
    pub total_ns: u64,
}

/// Merges the threads' call trees. Returns the nodes with a total of at least `min_ns`, parents before children and
/// the heaviest sibling first.
pub fn call_tree(trace: &Trace, min_ns: u64) -> Vec<CallNode> {
    let mut nodes = IndexMap::<(Option<usize>, Id<Function>), CallNode, FxBuildHasher>::default();
    for thread in &trace.threads {
        let mut merged: Vec<usize> = Vec::with_capacity(thread.paths.len());
        for path in &thread.paths {
            let parent = path.parent.map(|parent| merged[parent as usize]);
            let depth = parent.map_or(0, |parent| nodes[parent].depth + 1);
            let entry = nodes.entry((parent, path.function));
            merged.push(entry.index());
            let node = entry.or_insert(CallNode {
                function: path.function,
                depth,
                calls: 0,
                self_ns: 0,
                total_ns: 0,
            });
            node.calls = node.calls.saturating_add(path.calls);
            node.self_ns = node.self_ns.saturating_add(path.self_ns);
        }
    }

    let (mut children, mut pending) = (vec![Vec::new(); nodes.len()], Vec::new());
    for index in (0..nodes.len()).rev() {
        let total_ns = nodes[index].total_ns.saturating_add(nodes[index].self_ns);
        nodes[index].total_ns = total_ns;
        let parent = nodes.get_index(index).and_then(|(&(parent, _), _)| parent);
        if let Some(parent) = parent {
            nodes[parent].total_ns = nodes[parent].total_ns.saturating_add(total_ns);
        }
        if total_ns >= min_ns {
            parent.map_or(&mut pending, |parent| &mut children[parent]).push(index);
        }
    }
    let mut tree = Vec::new();
    pending.sort_by_key(|&index| nodes[index].total_ns);
    while let Some(index) = pending.pop() {
        tree.push(nodes[index]);
        children[index].sort_by_key(|&child| nodes[child].total_ns);
        pending.append(&mut children[index]);
    }
    tree
}
