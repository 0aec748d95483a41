//! Collects points into series, and puts them in order.

use std::cmp::Ordering;

use anyhow::{Context, Result, ensure};
use indexmap::{IndexMap, IndexSet};

use crate::number::MAX_MAGNITUDE;
use crate::{Point, Series, Traits, limits, unit};

#[derive(Default)]
pub struct Collector {
    series: IndexMap<String, Series>,
    point_count: usize,
    bytes: usize,
}

impl Collector {
    /// Points must be added oldest first. Values are converted to the series' first unit. For the other traits, the
    /// newest point wins.
    pub fn add(&mut self, name: &str, traits: &Traits, point: Point) -> Result<()> {
        self.point_count += 1;
        self.bytes += point.revision.as_ref().map_or(0, String::len);
        if !self.series.contains_key(name) {
            self.bytes += name.len() + traits.unit.as_ref().map_or(0, String::len);
            self.series.insert(name.to_owned(), Series::default());
        }
        limits::RESULTS.check(self.point_count)?;
        limits::BENCHMARKS.check(self.series.len())?;
        limits::TEXT.check(self.bytes)?;
        let series = &mut self.series[name];
        let value = converted(point.value, traits, series)?;
        series.traits = Traits {
            unit: series.traits.unit.take().or_else(|| traits.unit.clone()),
            better: traits.better.or(series.traits.better),
            ..*traits
        };
        series.points.push(Point { value, ..point });
        Ok(())
    }

    /// Adds the samples behind a point that was just added.
    pub fn add_samples(&mut self, name: &str, traits: &Traits, samples: &[f64]) -> Result<()> {
        let Some(series) = self.series.get_mut(name) else { return Ok(()) };
        for &sample in samples {
            series.samples.push(converted(sample, traits, series)?);
        }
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
        self.series
            .into_iter()
            .map(|(name, series)| Series { name, points: gathered(series.points), ..series })
            .collect()
    }
}

fn converted(value: f64, traits: &Traits, series: &Series) -> Result<f64> {
    let factor = match (&traits.unit, &series.traits.unit) {
        (Some(new), Some(old)) => unit::factor(new, old).with_context(|| {
            format!("the unit is {new}, where it was {old} before, and they do not convert. In a table, --split-by unit keeps them apart")
        })?,
        _ => 1.0,
    };
    ensure!((value * factor).abs() < MAX_MAGNITUDE, "{value:e} is not a result");
    Ok(value * factor)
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

/// Whether a word could be a commit's hash.
pub fn is_hexadecimal(word: &str) -> bool {
    word.len() >= 7 && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether the names look like commit hashes, which have no order. Some hashes may consist of digits only.
pub fn are_hashes<'a>(mut names: impl Iterator<Item = &'a str> + Clone) -> bool {
    names.clone().all(is_hexadecimal) && names.any(|name| !name.bytes().all(|byte| byte.is_ascii_digit()))
}
