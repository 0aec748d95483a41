//! Tracks how each object shape arose. Shapes form a tree: each is an older shape with one change.

use rustc_hash::FxHashMap;

use super::RawLocation;

const MAX_SHAPES: usize = 1_000_000;

pub enum ShapeChange {
    /// A new shape was allocated, so the one that was at this address is gone.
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
    /// The change, or the constructor's name if there is no parent. It is empty for one of the engine's internal
    /// shapes.
    pub text: String,
    pub at: Option<RawLocation>,
}

/// A parent comes before its children.
pub(super) type Shapes = Vec<ShapeNode>;

/// Maps addresses in one heap to shapes.
#[derive(Default)]
pub struct ShapeAddresses(FxHashMap<u64, u32>);

impl ShapeAddresses {
    /// Returns the shape at `address`. An unknown shape is from the engine's start-up, and is added as a root.
    /// Returns `None` if the limit has been reached or the address is 0.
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

    /// Returns `false` once the limit on shapes has been reached.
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
