//! Segments a history by minimum description length, with a penalty for each cut.
//!
//! Each range is split at its best cut, or else in half to look closer. As the recursion returns, every cut that
//! saves less than its penalty is dropped. So the work grows as n log n.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::SHORTEST_SEGMENT;
use super::model::{Background, Model};
use super::replicates::Points;
use super::scores::{median_cut, step_scores};
use crate::scale::Scale;
use crate::summary::sorted;

/// Below this depth ranges are halved, because best cuts may remove only a few points at a time.
const MAX_BEST_CUT_DEPTH: usize = 16;

struct Search<'a> {
    points: &'a Points,
    background: Background,
    cut_penalty: f64,
    fitted: FxHashMap<Range<usize>, Model>,
}

/// Returns each segment, and for one with two modes, which of its points belong to the second.
pub fn segments(points: &Points, scale: Scale) -> Vec<(Range<usize>, Vec<bool>)> {
    let levels = &points.levels;
    let background = Background::of(levels, scale);
    let cut_penalty = (levels.len() as f64).ln() + 2.0;
    let mut search = Search { points, background, cut_penalty, fitted: FxHashMap::default() };
    let mut ends = search.ends(0..levels.len(), 0);
    if ends.len() > 2 {
        // Modes that alternated in one segment also count as modes in the next, even if that has only one switch.
        let models = Vec::from_iter(ends.array_windows().map(|&[start, end]| search.model(start..end)));
        search.background.known_gaps.extend(models.iter().filter(|it| it.is_sticky()).filter_map(Model::gap));
        search.fitted.clear();
        search.drop_needless(&mut ends);
        for index in 1..ends.len() - 1 {
            ends[index] = search.relocate(ends[index - 1]..ends[index + 1], ends[index]);
        }
        search.drop_needless(&mut ends);
    }
    let labelled = |&[start, end]: &[usize; 2]| {
        let model = search.model(start..end);
        (start..end, search.background.labels(&model, &levels[start..end]))
    };
    ends.array_windows().map(labelled).collect()
}

impl Search<'_> {
    /// Returns the range's start, its cuts and its end.
    fn ends(&mut self, range: Range<usize>, depth: usize) -> Vec<usize> {
        let whole = vec![range.start, range.end];
        let middle = range.start.midpoint(range.end);
        let Some(middle) = self.allowed_cuts(&range).min_by_key(|cut| cut.abs_diff(middle)) else {
            return whole;
        };
        let mut best = (f64::INFINITY, middle);
        for guess in self.guesses(&range) {
            let cut = self.relocate(range.clone(), guess);
            let cost = self.cost(&[range.start, cut, range.end]);
            best = if cost < best.0.min(self.cost(&whole)) { (cost, cut) } else { best };
        }
        let split = if depth < MAX_BEST_CUT_DEPTH { best.1 } else { middle };
        let mut ends = self.ends(range.start..split, depth + 1);
        ends.extend(&self.ends(split..range.end, depth + 1)[1..]);
        if ends.len() == 3 && best.0.is_infinite() {
            return whole;
        }
        self.drop_needless(&mut ends);
        // Several cuts may each be needed given the others, and together still be only alternating modes.
        let choices =
            [whole, vec![range.start, best.1, range.end], ends].map(|ends| (self.cost(&ends), ends));
        choices
            .into_iter()
            .min_by(|one, other| one.0.total_cmp(&other.0))
            .map(|(_, ends)| ends)
            .unwrap_or_default()
    }

    fn allowed_cuts(&self, range: &Range<usize>) -> impl Iterator<Item = usize> {
        let roomy = range.start + SHORTEST_SEGMENT..(range.end + 1).saturating_sub(SHORTEST_SEGMENT);
        roomy.filter(|&cut| self.points.may_cut[cut])
    }

    /// Proposes cuts where the mean rank changes most, and where the ranks' histogram does, which also detects
    /// interleaved modes.
    fn guesses(&self, range: &Range<usize>) -> Vec<usize> {
        let levels = &self.points.levels[range.clone()];
        let in_order = sorted(levels.iter().copied());
        let ranks =
            Vec::from_iter(levels.iter().map(|level| in_order.partition_point(|other| other < level)));
        let by_step = Vec::from_iter(step_scores(&Vec::from_iter(ranks.iter().map(|&rank| rank as f64))));
        let (forward, backward) = (histogram_costs(ranks.iter()), histogram_costs(ranks.iter().rev()));
        let best = |least: f64, score: &dyn Fn(usize) -> f64| {
            let scores = self.allowed_cuts(range).map(|cut| (cut, score(cut - range.start)));
            scores.filter(|&(_, score)| score > least).max_by(|one, other| one.1.total_cmp(&other.1))
        };
        let (count, rank_variance) = (levels.len(), (levels.len() as f64).powi(2) / 12.0);
        // Fitting is slow, and a cut that scores less than these thresholds would not outweigh its penalty.
        let guesses = [
            best(5.0, &|cut| by_step[cut - 1].1 / rank_variance),
            best(2.0, &|cut| forward[count] - forward[cut] - backward[count - cut]),
        ];
        guesses.into_iter().flatten().map(|(cut, _)| cut).collect()
    }

    /// Moves a cut to the position that the models of its two sides favour.
    fn relocate(&mut self, range: Range<usize>, cut: usize) -> usize {
        let (left, right) = (self.model(range.start..cut), self.model(cut..range.end));
        let levels = &self.points.levels[range.clone()];
        let before = self.background.running_likelihood(&left, levels.iter());
        let after = self.background.running_likelihood(&right, levels.iter().rev());
        let likelihood = |cut: usize| (cut, before[cut - range.start] + after[range.end - cut]);
        median_cut(&Vec::from_iter(self.allowed_cuts(&range).map(likelihood))).unwrap_or(cut)
    }

    /// Drops the cuts that save less than their penalty, the least useful first.
    fn drop_needless(&mut self, ends: &mut Vec<usize>) {
        loop {
            let gains = ends
                .array_windows()
                .map(|&[start, cut, end]| self.cost(&[start, end]) - self.cost(&[start, cut, end]));
            match gains.enumerate().min_by(|one, other| one.1.total_cmp(&other.1)) {
                Some((index, gain)) if gain <= 0.0 => ends.remove(index + 1),
                _ => return,
            };
        }
    }

    fn cost(&mut self, ends: &[usize]) -> f64 {
        ends.array_windows().map(|&[start, end]| self.model(start..end).cost + self.cut_penalty).sum()
    }

    fn model(&mut self, range: Range<usize>) -> Model {
        *self.fitted.entry(range.clone()).or_insert_with(|| self.background.fit(&self.points.levels[range]))
    }
}

/// Returns the code length in nats of each prefix of the ranks, under an adaptive histogram.
fn histogram_costs<'a>(ranks: impl ExactSizeIterator<Item = &'a usize>) -> Vec<f64> {
    let (count, mut costs) = (ranks.len(), vec![0.0]);
    let mut bins = vec![0.5; count.isqrt().min(32)];
    let (bin_count, mut total) = (bins.len(), 0.5 * bins.len() as f64);
    for rank in ranks {
        let bin = &mut bins[rank * bin_count / count];
        costs.push(costs[costs.len() - 1] + f64::ln(total / *bin));
        (*bin, total) = (*bin + 1.0, total + 1.0);
    }
    costs
}
