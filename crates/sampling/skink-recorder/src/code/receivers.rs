//! The objects that samples found at one property access.

use std::cmp::Reverse;
use std::rc::Rc;

use crate::decisions::RawLocation;

/// A site counts this many pairs of property and shape. Samples of any others are left out.
const MAX_SEEN: usize = 32;
/// Shapes that look alike are told apart up to this number.
const MAX_COPIES: usize = 4;

/// What a shape looks like. Distinct shapes can look alike, as when a class is declared twice.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Outline {
    pub constructor: Option<String>,
    /// Its properties in order, as the steps of a profile's shape.
    pub steps: Vec<String>,
}

/// A shape that an adapter has described.
pub struct SampledShape {
    pub outline: Outline,
    /// Where its class is declared.
    pub declared_at: Option<RawLocation>,
    /// Identifies the shape that this one was derived from. Two of these can be compared only within one era.
    pub root: u64,
    pub era: u64,
}

#[derive(Clone)]
pub struct Seen {
    pub property: String,
    pub shape: Rc<SampledShape>,
    pub samples: u64,
}

#[derive(Clone, Default)]
pub struct Receivers(Vec<Seen>);

impl Receivers {
    /// Counts samples. Shapes that look alike count apart only if they are known to be distinct.
    pub fn note(&mut self, new: Seen) {
        let is_alike = |seen: &Seen| seen.property == new.property && seen.shape.outline == new.shape.outline;
        let alike = Vec::from_iter((0..self.0.len()).filter(|&index| is_alike(&self.0[index])));
        let find = |test: &dyn Fn(&SampledShape) -> bool| {
            alike.iter().copied().find(|&index| test(&self.0[index].shape))
        };
        let same = find(&|shape| (shape.era, shape.root) == (new.shape.era, new.shape.root))
            .or_else(|| find(&|shape| shape.era != new.shape.era))
            .or_else(|| alike.get(MAX_COPIES - 1).copied());
        match same {
            Some(index) => self.0[index] = Seen { samples: self.0[index].samples + new.samples, ..new },
            None if self.0.len() < MAX_SEEN => self.0.push(new),
            None => {}
        }
    }

    pub fn merge(&mut self, other: &Receivers) {
        other.0.iter().for_each(|seen| self.note(seen.clone()));
    }

    /// Returns the shapes of the property with most samples, the most frequent first. Several accesses can share one
    /// source position.
    pub fn of_main_property(&self) -> Vec<&Seen> {
        let of = |property: &str| Vec::from_iter(self.0.iter().filter(|seen| seen.property == property));
        let all = self.0.iter().map(|seen| of(&seen.property));
        let mut main =
            all.max_by_key(|seen| seen.iter().map(|seen| seen.samples).sum::<u64>()).unwrap_or_default();
        main.sort_by_key(|seen| Reverse(seen.samples));
        main
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each sample is a property, the shape's only step, its root and its era.
    fn counts(samples: &[(&str, &str, u64, u64)]) -> Vec<(String, u64)> {
        let mut receivers = Receivers::default();
        for &(property, step, root, era) in samples {
            let outline = Outline { constructor: None, steps: vec![step.to_owned()] };
            let shape = Rc::new(SampledShape { outline, declared_at: None, root, era });
            receivers.note(Seen { property: property.to_owned(), shape, samples: 1 });
        }
        let main = receivers.of_main_property().into_iter();
        main.map(|seen| (seen.shape.outline.steps.concat(), seen.samples)).collect()
    }

    #[test]
    fn a_shape_that_moves_stays_one_and_shapes_that_only_look_alike_do_not() {
        assert_eq!(counts(&[("x", "a", 1, 0), ("x", "a", 2, 1), ("x", "a", 3, 2)]), [("a".into(), 3)]);
        assert_eq!(
            counts(&[("x", "a", 1, 0), ("x", "a", 2, 0), ("x", "a", 2, 0)]),
            [("a".into(), 2), ("a".into(), 1)]
        );
        assert_eq!(counts(&Vec::from_iter((0..99).map(|root| ("x", "a", root, 0)))).len(), MAX_COPIES);
    }

    #[test]
    fn the_shapes_of_another_access_at_the_same_position_are_left_out() {
        assert_eq!(
            counts(&[("y", "c", 3, 0), ("x", "a", 1, 0), ("x", "b", 2, 0), ("x", "b", 2, 0)]),
            [("b".into(), 2), ("a".into(), 1)]
        );
    }
}
