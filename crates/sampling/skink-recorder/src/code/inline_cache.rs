//! The history of one inline cache: its states, its key and the shapes that it has seen.

use skink_profile::decisions::{Attempt, strategy};

/// A cache goes megamorphic after four shapes. Keeping a few more shows what else it saw.
const MAX_SHAPES: usize = 8;
const MAX_STATES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CacheState {
    Monomorphic,
    Polymorphic,
    Megamorphic,
}

#[derive(Clone, Default)]
pub struct InlineCache {
    /// The states in time order. No two consecutive ones are equal.
    states: Vec<CacheState>,
    is_keyed: bool,
    pub key: Option<String>,
    has_many_keys: bool,
    pub shapes: Vec<u32>,
}

impl InlineCache {
    /// Creates a cache that is known only from a sampled call to a megamorphic stub.
    pub fn megamorphic(is_keyed: bool) -> Self {
        InlineCache {
            states: vec![CacheState::Megamorphic],
            is_keyed,
            has_many_keys: is_keyed,
            ..Default::default()
        }
    }

    pub fn note(&mut self, is_keyed: bool, state: CacheState, shape: Option<u32>, key: String) {
        self.is_keyed = is_keyed;
        if self.states.last() != Some(&state) {
            self.states.truncate(MAX_STATES - 1);
            self.states.push(state);
        }
        self.shapes
            .extend(shape.filter(|shape| self.shapes.len() < MAX_SHAPES && !self.shapes.contains(shape)));
        self.has_many_keys |= self.key.as_ref().is_some_and(|known| *known != key);
        self.key.get_or_insert(key);
    }

    pub fn state(&self) -> Option<CacheState> {
        self.states.last().copied()
    }

    pub fn property(&self) -> Option<String> {
        self.key.clone().filter(|key| !key.is_empty() && !self.has_many_keys && !self.is_keyed)
    }

    pub fn attempts(&self) -> impl Iterator<Item = Attempt> {
        self.states.iter().enumerate().map(|(index, state)| {
            let strategy = match state {
                CacheState::Monomorphic => "monomorphic inline cache",
                CacheState::Polymorphic => "polymorphic inline cache",
                CacheState::Megamorphic if self.is_keyed => strategy::MEGAMORPHIC_BY_KEY,
                CacheState::Megamorphic => strategy::MEGAMORPHIC,
            };
            let outcome = match self.states.get(index + 1) {
                None => "in use",
                Some(next) if next < state => "reset",
                Some(CacheState::Megamorphic) if self.has_many_keys => "met another key",
                Some(CacheState::Megamorphic) => "met too many shapes",
                Some(_) => "met another shape",
            };
            Attempt { strategy: strategy.to_owned(), outcome: outcome.to_owned() }
        })
    }
}
