//! Interns the stacks of retained samples.
//!
//! Their frames stay [`RawFrame`]s until a profile is built, and each keeps its code's description alive.

use rustc_hash::{FxHashMap, FxHashSet};
use skink_profile::{Id, Node, PrefixTree, Table};
use skink_symbols::Symbolizer;

use super::locate::{RawFrame, RawFrames};
use crate::code::{ActiveFunction, Code};

/// The estimated size of a raw frame, including its share of the table's index.
const FRAME_BYTES: usize = 88;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RawStack {
    pub parent: Option<Id<RawStack>>,
    pub frame: Id<RawFrame>,
}

impl Node for RawStack {
    fn parent(&self) -> Option<Id<Self>> {
        self.parent
    }

    fn with_parent(self, parent: Option<Id<Self>>) -> Self {
        RawStack { parent, ..self }
    }
}

/// A thread's previous stack, root first. The next stack usually shares a long prefix with it, which need not be
/// interned again.
#[derive(Default)]
pub struct Trail(Vec<Id<RawStack>>);

#[derive(Default)]
pub struct Stacks {
    pub stacks: PrefixTree<RawStack>,
    pub frames: Table<RawFrame>,
    /// The inline stack of each raw frame. It is looked up while the target runs, and not while the user waits for
    /// the profile.
    pub active_functions: Vec<Box<[ActiveFunction]>>,
    /// The code that the raw frames keep alive, each of which is counted once in `code_bytes`.
    counted_code: FxHashSet<*const Code>,
    code_bytes: usize,
}

impl Stacks {
    pub fn add(
        &mut self,
        located: RawFrames,
        Trail(trail): &mut Trail,
        symbolizer: &mut Symbolizer,
    ) -> Id<RawStack> {
        let RawFrames { mut frames, reached_root, .. } = located;
        if !reached_root {
            frames.push(RawFrame::Incomplete);
        }
        let is_same =
            |(stack, frame): &(&Id<RawStack>, &RawFrame)| self.frames[self.stacks[**stack].frame] == **frame;
        let shared = trail.iter().zip(frames.iter().rev()).take_while(is_same).count();
        trail.truncate(shared);
        for frame in frames.into_iter().rev().skip(shared) {
            let known = self.frames.len();
            let stack = self.push(trail.last().copied(), frame);
            // Symbols are read now, while the target runs and its files are most likely unchanged.
            if self.frames.len() > known
                && let RawFrame::Native(address) = self.frames[self.stacks[stack].frame]
            {
                symbolizer.look_up(address);
            }
            trail.push(stack);
        }
        trail.last().copied().unwrap_or_else(|| self.push(None, RawFrame::Unknown))
    }

    pub fn note(&mut self, name: &'static str) -> Id<RawStack> {
        self.push(None, RawFrame::Note(name))
    }

    pub fn push(&mut self, parent: Option<Id<RawStack>>, frame: RawFrame) -> Id<RawStack> {
        let frame = self.add_frame(frame);
        self.stacks.add(RawStack { parent, frame })
    }

    fn add_frame(&mut self, frame: RawFrame) -> Id<RawFrame> {
        self.frames.find(&frame).unwrap_or_else(|| {
            if let Some(code) = frame.code().filter(|&code| self.counted_code.insert(code)) {
                self.code_bytes += code.retained_bytes as usize;
            }
            let active = if let RawFrame::Engine(code, offset) | RawFrame::Awaiting(code, offset) = &frame {
                code.active_at(*offset)
            } else {
                Box::default()
            };
            self.code_bytes += size_of_val(&*active);
            self.active_functions.push(active);
            self.frames.add(frame)
        })
    }

    pub fn bytes(&self) -> usize {
        self.stacks.bytes() + self.frames.len() * FRAME_BYTES + self.code_bytes
    }

    /// Returns a copy with only the stacks in `used`, and updates those ids. It visits no other stack.
    pub fn subset<'a>(&self, used: impl Iterator<Item = &'a mut Id<RawStack>>) -> Stacks {
        let (mut subset, mut pending) = (Stacks::default(), Vec::new());
        let (mut stacks, mut frames) = (FxHashMap::default(), FxHashMap::default());
        for stack in used {
            let ancestors = std::iter::successors(Some(*stack), |&stack| self.stacks[stack].parent);
            pending.extend(ancestors.take_while(|stack| !stacks.contains_key(stack)));
            let outermost = pending.last().map_or(Some(*stack), |&stack| self.stacks[stack].parent);
            let mut parent = outermost.map(|known| stacks[&known]);
            while let Some(old) = pending.pop() {
                let frame = self.stacks[old].frame;
                let frame = *frames.entry(frame).or_insert_with(|| {
                    subset.active_functions.push(self.active_functions[frame.index()].clone());
                    subset.frames.add(self.frames[frame].clone())
                });
                let new = subset.stacks.add(RawStack { parent, frame });
                stacks.insert(old, new);
                parent = Some(new);
            }
            *stack = stacks[stack];
        }
        subset
    }

    /// Drops all stacks but those in `used`, and updates those ids. Every [`Trail`] is invalid afterwards.
    pub fn keep_only(&mut self, mut used: Vec<&mut Id<RawStack>>) {
        let Stacks { mut stacks, frames, .. } = std::mem::take(self);
        let mut is_used = vec![false; stacks.len()];
        used.iter().for_each(|stack| is_used[stack.index()] = true);
        for (id, stack) in stacks.iter().rev() {
            if let Some(parent) = stack.parent.filter(|_| is_used[id.index()]) {
                is_used[parent.index()] = true;
            }
        }
        let moved = stacks.rebuild(|id, stack| {
            is_used[id.index()]
                .then(|| RawStack { frame: self.add_frame(frames[stack.frame].clone()), ..stack })
        });
        self.stacks = stacks;
        used.iter_mut().for_each(|stack| **stack = moved[stack.index()].expect("it was marked as used"));
    }
}
