//! How each shape came about. Shapes form a tree: each is an older one with one change.

use rustc_hash::FxHashMap;

use super::RawLocation;

const MAX_SHAPES: usize = 1_000_000;

pub enum ShapeChange {
    /// Whatever was at the address is gone.
    Allocated {
        address: u64,
    },
    Moved {
        from: u64,
        to: u64,
    },
    /// A constructor's first shape.
    Initial {
        address: u64,
        constructor: String,
        at: Option<RawLocation>,
    },
    Derived {
        from: u64,
        to: u64,
        change: String,
        at: Option<RawLocation>,
    },
}

pub(super) struct ShapeNode {
    pub parent: Option<u32>,
    /// The change, or without a parent the constructor. It is empty for a shape of the engine's own.
    pub text: String,
    pub at: Option<RawLocation>,
}

/// A parent comes before its children.
pub(super) type Shapes = Vec<ShapeNode>;

/// Which shape is where, in one heap.
#[derive(Default)]
pub struct ShapeAddresses(FxHashMap<u64, u32>);

impl ShapeAddresses {
    /// One that has not been heard of is from the engine's start-up. Nothing, past the limit.
    pub(super) fn find(&mut self, address: u64, shapes: &mut Shapes) -> Option<u32> {
        let known = self.0.get(&address).copied();
        known.or_else(|| self.add(address, ShapeNode { parent: None, text: String::new(), at: None }, shapes))
    }

    fn add(&mut self, address: u64, node: ShapeNode, shapes: &mut Shapes) -> Option<u32> {
        self.0.remove(&address);
        let index = (address != 0 && shapes.len() < MAX_SHAPES).then_some(shapes.len() as u32)?;
        shapes.push(node);
        self.0.insert(address, index);
        Some(index)
    }

    /// Returns whether it was within the limit.
    pub(super) fn apply(&mut self, change: ShapeChange, shapes: &mut Shapes) -> bool {
        match change {
            ShapeChange::Allocated { address } => _ = self.0.remove(&address),
            ShapeChange::Moved { from, to } => {
                self.0.remove(&to);
                self.0.remove(&from).map(|shape| self.0.insert(to, shape));
            }
            ShapeChange::Initial { address, constructor, at } => {
                self.add(address, ShapeNode { parent: None, text: constructor, at }, shapes);
            }
            ShapeChange::Derived { from, to, change, at } => {
                let parent = self.find(from, shapes);
                self.add(to, ShapeNode { parent, text: change, at }, shapes);
            }
        }
        shapes.len() < MAX_SHAPES
    }
}
