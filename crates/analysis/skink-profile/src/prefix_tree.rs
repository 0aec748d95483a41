//! A table of stacks, in which each row is a frame and the id of its caller's row.
//!
//! A new stack mostly adds a long run of rows, each the only child of the one before it. Such a row is found by its
//! position, so only the rows at which the tree branches are hashed. Each added stack creates at most one of those.

use std::hash::Hash;
use std::ops::Index;

use rustc_hash::FxHashMap;

use crate::Id;

/// A row of a [`PrefixTree`].
pub trait Node: Copy + Eq + Hash {
    fn parent(&self) -> Option<Id<Self>>;

    fn with_parent(self, parent: Option<Id<Self>>) -> Self;
}

/// Distinct nodes, numbered in the order in which they were first added. A parent comes before its children.
#[derive(Clone, Debug)]
pub struct PrefixTree<T> {
    nodes: Vec<T>,
    /// The nodes that do not directly follow their parent.
    branches: FxHashMap<T, Id<T>>,
}

impl<T> Default for PrefixTree<T> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<T: Node> PrefixTree<T> {
    /// The node's parent must be in this tree.
    #[inline]
    pub fn add(&mut self, node: T) -> Id<T> {
        let (after_parent, end) = (node.parent().map_or(0, |parent| parent.index() + 1), self.nodes.len());
        let id = if self.nodes.get(after_parent).is_none_or(|first_child| *first_child == node) {
            Id::new(after_parent)
        } else {
            *self.branches.entry(node).or_insert(Id::new(end))
        };
        if id.index() == end {
            self.nodes.push(node);
        }
        id
    }

    /// Rebuilds the tree. `replace` gets each node's old id and the node with its new parent, and returns the node to
    /// add. If it returns `None`, the node is dropped and its children move to its parent.
    ///
    /// Returns the new id for each old one. A dropped node maps to its nearest surviving ancestor.
    pub fn rebuild(&mut self, mut replace: impl FnMut(Id<T>, T) -> Option<T>) -> Vec<Option<Id<T>>> {
        let old = std::mem::take(self);
        let mut moved: Vec<Option<Id<T>>> = Vec::with_capacity(old.len());
        for (id, node) in old.iter() {
            let parent = node.parent().and_then(|parent| moved[parent.index()]);
            moved.push(replace(id, node.with_parent(parent)).map(|node| self.add(node)).or(parent));
        }
        moved
    }
}

impl<T> PrefixTree<T> {
    pub fn with_capacity(capacity: usize) -> Self {
        PrefixTree { nodes: Vec::with_capacity(capacity), branches: FxHashMap::default() }
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Estimates the memory that the tree takes.
    pub fn bytes(&self) -> usize {
        self.nodes.len() * size_of::<T>() + 2 * self.branches.len() * size_of::<(T, Id<T>)>()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Id<T>, &T)> + ExactSizeIterator {
        self.nodes.iter().enumerate().map(|(index, node)| (Id::new(index), node))
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.nodes.iter()
    }
}

impl<T> Index<Id<T>> for PrefixTree<T> {
    type Output = T;

    fn index(&self, id: Id<T>) -> &T {
        &self.nodes[id.index()]
    }
}

impl<T: PartialEq> PartialEq for PrefixTree<T> {
    fn eq(&self, other: &Self) -> bool {
        self.nodes == other.nodes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Stack, Table};

    #[test]
    fn it_gives_the_same_ids_as_a_table_that_hashes_every_row() {
        for seed in 0..50 {
            let (mut tree, mut table) = (PrefixTree::default(), Table::default());
            let mut random = fastrand::Rng::with_seed(seed);
            for _ in 0..200 {
                let mut parent = None;
                for _ in 0..random.usize(..8) {
                    let node = Stack { parent, frame: Id::new(random.usize(..3)) };
                    parent = Some(tree.add(node));
                    assert_eq!(parent, Some(table.add(node)));
                }
            }
            assert!(tree.values().eq(table.values()));
        }
    }

    #[test]
    fn a_rebuild_hands_children_to_the_nearest_ancestor_and_merges_equal_stacks() {
        let mut tree = PrefixTree::default();
        let mut add = |frames: &[usize]| {
            frames
                .iter()
                .fold(None, |parent, &frame| Some(tree.add(Stack { parent, frame: Id::new(frame) })))
                .unwrap()
        };
        let [direct, indirect, removed] = [add(&[1, 2]), add(&[1, 0, 2]), add(&[0])];
        let moved = tree.rebuild(|_, stack| Some(stack).filter(|stack| stack.frame.index() != 0));
        assert_eq!(tree.len(), 2);
        assert_eq!(
            [direct, indirect, removed].map(|id| moved[id.index()]),
            [Some(Id::new(1)), Some(Id::new(1)), None]
        );
    }
}
