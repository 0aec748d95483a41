//! Collects points into series, and puts them in order.

use std::cmp::Ordering;

use anyhow::{Result, ensure};
use indexmap::{IndexMap, IndexSet};

use crate::{Point, Series, Traits};

#[derive(Default)]
pub struct Collector(IndexMap<String, Series>);

impl Collector {
    /// Points must be added oldest first. The newest point's traits win.
    pub fn add(&mut self, name: String, traits: Traits, point: Point) -> Result<()> {
        let series = self.0.entry(name).or_default();
        if let (Some(old), Some(new)) = (&series.traits.unit, &traits.unit) {
            ensure!(old == new, "the unit is {new}, where it was {old} before");
        }
        series.traits = Traits {
            unit: series.traits.unit.take().or(traits.unit),
            better: traits.better.or(series.traits.better),
            ..traits
        };
        series.points.push(point);
        Ok(())
    }

    pub fn finish(self) -> Vec<Series> {
        // A revision that was run again later belongs where it was first run.
        let gathered = |points: Vec<Point>| {
            let mut revisions = IndexSet::new();
            let mut place =
                |index: usize, point: &Point| revisions.insert_full(point.revision.clone().ok_or(index)).0;
            let mut placed = Vec::from_iter(
                points.into_iter().enumerate().map(|(index, point)| (place(index, &point), point)),
            );
            placed.sort_by_key(|&(place, _)| place);
            placed.into_iter().map(|(_, point)| point).collect()
        };
        self.0
            .into_iter()
            .map(|(name, series)| Series { name, points: gathered(series.points), ..series })
            .collect()
    }
}

/// Compares in natural order, in which `run-9` comes before `run-10`.
pub fn natural(one: &str, other: &str) -> Ordering {
    fn parts(text: &str) -> impl Iterator<Item = (usize, &[u8])> {
        text.as_bytes().chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit()).map(|part| {
            let number = &part[part.iter().take_while(|&&byte| byte == b'0').count()..];
            if part[0].is_ascii_digit() { (number.len(), number) } else { (usize::MAX, part) }
        })
    }
    parts(one).cmp(parts(other))
}

/// Whether the names look like commit hashes, which have no order. Some hashes may consist of digits only.
pub fn are_hashes<'a>(mut names: impl Iterator<Item = &'a str> + Clone) -> bool {
    let is_hexadecimal = |name: &str| name.len() >= 7 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    names.clone().all(is_hexadecimal) && names.any(|name| !name.bytes().all(|byte| byte.is_ascii_digit()))
}
