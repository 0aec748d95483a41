//! The range of a chart's values, its ticks, and the words for what lies beyond it.

use skink_profile::text::counted;
use skink_stats::Better;
use skink_stats::summary::sorted;

use crate::render::changes::words::Meaning;

/// The scale includes the values up to this many times the bulk's range away from the bulk.
const REACH: f64 = 2.0;
/// Fewer values than this say little about their range, so the scale then reaches at least [`REACH_OF_FEW`] of them.
const FEW: usize = 8;
const REACH_OF_FEW: f64 = 0.25;
/// A unit that is longer is named once, and not at each tick.
const LONGEST_UNIT: usize = 6;

#[derive(Clone, Copy)]
pub struct Scale {
    low: f64,
    high: f64,
}

impl Scale {
    /// Covers `required` and the bulk of each group, which is all but `trim` of it at each end. It leaves out only
    /// values that are far from both. No group may be empty.
    pub fn of(groups: &[&[f64]], trim: f64, required: impl IntoIterator<Item = f64>) -> Self {
        let bulk = groups.iter().flat_map(|values| {
            let (values, last) = (sorted(values.iter().copied()), values.len() - 1);
            let left_out = ((trim * values.len() as f64).ceil() as usize).min(last / 2);
            [values[left_out], values[last - left_out]]
        });
        let bulk = Scale::around(bulk.chain(required));
        let is_few = groups.iter().any(|values| values.len() < FEW);
        let reach = (REACH * bulk.span()).max(bulk.magnitude() * if is_few { REACH_OF_FEW } else { 0.01 });
        let near =
            groups.iter().copied().flatten().filter(|&&it| it >= bulk.low - reach && it <= bulk.high + reach);
        let all = Scale::around(near.copied().chain([bulk.low, bulk.high]));
        // The range is at least 1% of the values, so that ticks differ within the digits that are shown.
        let margin = (0.06 * all.span()).max(0.005 * all.magnitude() - all.span() / 2.0);
        let margin = if margin > 0.0 { margin } else { 1.0 };
        let low = all.low - margin;
        Scale { low: if all.low >= 0.0 { low.max(0.0) } else { low }, high: all.high + margin }
    }

    fn around(values: impl Iterator<Item = f64>) -> Self {
        let empty = Scale { low: f64::INFINITY, high: f64::NEG_INFINITY };
        values.fold(empty, |scale, value| Scale { low: scale.low.min(value), high: scale.high.max(value) })
    }

    fn span(self) -> f64 {
        self.high - self.low
    }

    fn magnitude(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    /// Returns a value's position, which is between 0 and 1 unless it is beyond the scale.
    pub fn share(self, value: f64) -> f64 {
        (value - self.low) / self.span()
    }

    /// Returns round values within the scale, which divide it into at most `parts`.
    pub fn ticks(self, parts: usize) -> Vec<f64> {
        let least = self.span() / parts as f64;
        let power = 10f64.powf(least.log10().floor());
        let step = power * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= least).unwrap_or(10.0);
        let first = (self.low / step).ceil();
        let ticks = (0..=parts).map(|index| (first + index as f64) * step);
        ticks.take_while(|&tick| tick <= self.high).collect()
    }

    /// Returns a sentence for each end of the scale that has values beyond it. `noun` names one value.
    pub fn beyond(self, values: &[f64], noun: &str, meaning: Meaning) -> Vec<String> {
        let sentence = |(end, extent, sign): (&str, &str, f64)| {
            let beyond = values.iter().filter(|&&value| sign * (self.share(value) - 0.5) > 0.5);
            let furthest = beyond.clone().max_by(|one, other| (sign * **one).total_cmp(&(sign * **other)))?;
            let (count, furthest) = (beyond.count(), meaning.quantity(*furthest));
            let (verb, extent) = if count == 1 { ("is", "at") } else { ("are", extent) };
            Some(format!("{} {verb} {end} the scale, {extent} {furthest}.", counted(count, noun)))
        };
        [("above", "up to", 1.0), ("below", "down to", -1.0)].into_iter().filter_map(sentence).collect()
    }
}

/// The words on an axis of values.
pub struct Axis<'a> {
    /// It formats values with the unit, unless that is too long to repeat.
    pub labels: Meaning<'a>,
    /// A sentence with the direction, and with the unit if the labels lack it.
    pub caption: String,
}

impl<'a> Axis<'a> {
    pub fn of(meaning: Meaning<'a>) -> Self {
        let direction =
            if meaning.better == Better::Higher { "Higher is better." } else { "Lower is better." };
        match meaning.unit.filter(|unit| unit.len() > LONGEST_UNIT) {
            Some(unit) => {
                Axis { labels: Meaning { unit: None, ..meaning }, caption: format!("In {unit}. {direction}") }
            }
            None => Axis { labels: meaning, caption: direction.to_owned() },
        }
    }
}
