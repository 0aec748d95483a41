//! The stacks of the samples that are held. Their frames stay places in code until a profile is built, and keep
//! that code's description alive.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use skink_profile::{Id, Node, PrefixTree, Table};
use skink_symbols::Symbolizer;

use super::locate::{Located, Place};
use crate::code::{ActiveFunction, Code};

/// With its share of the table's index.
const PLACE_BYTES: usize = 88;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RawStack {
    pub parent: Option<Id<RawStack>>,
    pub place: Id<Place>,
}

impl Node for RawStack {
    fn parent(&self) -> Option<Id<Self>> {
        self.parent
    }
}

/// A thread's last stack, root first. The next one mostly begins the same, and is only added from where
/// it differs.
#[derive(Default)]
pub struct Trail(Vec<Id<RawStack>>);

#[derive(Default)]
pub struct Stacks {
    pub stacks: PrefixTree<RawStack>,
    pub places: Table<Place>,
    /// By place. They are looked up while the target runs, and not while the user waits for the profile.
    pub active_functions: Vec<Box<[ActiveFunction]>>,
    /// The code that the places keep alive.
    held: FxHashSet<*const Code>,
    code_bytes: usize,
}

impl Stacks {
    pub fn add(
        &mut self,
        located: Located,
        Trail(trail): &mut Trail,
        symbolizer: &mut Symbolizer,
    ) -> Id<RawStack> {
        let Located { mut places, reached_root } = located;
        places.extend((!reached_root).then_some(Place::Incomplete));
        let is_same =
            |(stack, place): &(&Id<RawStack>, &Place)| self.places[self.stacks[**stack].place] == **place;
        let shared = trail.iter().zip(places.iter().rev()).take_while(is_same).count();
        trail.truncate(shared);
        for place in places.into_iter().rev().skip(shared) {
            let known = self.places.len();
            let stack = self.push(trail.last().copied(), place);
            // Symbols are read now, while the target runs and its files are as it found them.
            if self.places.len() > known
                && let Place::Native(address) = self.places[self.stacks[stack].place]
            {
                symbolizer.look_up(address);
            }
            trail.push(stack);
        }
        trail.last().copied().unwrap_or_else(|| self.push(None, Place::Unknown))
    }

    pub fn note(&mut self, name: &'static str) -> Id<RawStack> {
        self.push(None, Place::Note(name))
    }

    fn push(&mut self, parent: Option<Id<RawStack>>, place: Place) -> Id<RawStack> {
        let place = self.places.find(&place).unwrap_or_else(|| {
            if let Place::Engine(code, _) | Place::Named { code, .. } = &place
                && self.held.insert(Rc::as_ptr(code))
            {
                self.code_bytes += code.held_bytes as usize;
            }
            let active = if let Place::Engine(code, offset) = &place {
                code.active_at(*offset)
            } else {
                Box::default()
            };
            self.code_bytes += size_of_val(&*active);
            self.active_functions.push(active);
            self.places.add(place)
        });
        self.stacks.add(RawStack { parent, place })
    }

    pub fn bytes(&self) -> usize {
        self.stacks.bytes() + self.places.len() * PLACE_BYTES + self.code_bytes
    }

    /// Lets go of all but these, and gives them their new ids. No trail holds after that.
    pub fn keep_only(&mut self, mut used: Vec<&mut Id<RawStack>>) {
        let old = std::mem::take(self);
        let mut is_used = vec![false; old.stacks.len()];
        used.iter().for_each(|stack| is_used[stack.index()] = true);
        for (id, stack) in old.stacks.iter().rev() {
            if let Some(parent) = stack.parent.filter(|_| is_used[id.index()]) {
                is_used[parent.index()] = true;
            }
        }
        let mut new_ids: Vec<Option<Id<RawStack>>> = Vec::with_capacity(is_used.len());
        for (stack, is_used) in old.stacks.values().zip(is_used) {
            let parent = stack.parent.and_then(|parent| new_ids[parent.index()]);
            new_ids.push(is_used.then(|| self.push(parent, old.places[stack.place].clone())));
        }
        used.iter_mut().for_each(|stack| **stack = new_ids[stack.index()].expect("it was marked as used"));
    }
}
