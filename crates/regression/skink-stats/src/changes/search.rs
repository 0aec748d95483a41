//! Segments a history by minimum description length, with a penalty for each cut.
//!
//! Each range is split at its best cut, or else in half to look closer. As the recursion returns, every cut that
//! saves less than its penalty is dropped. So the work grows as n log n.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::model::{Background, Model};
use super::replicates::Points;
use super::scores::{median_cut, step_scores};
use super::{SHORTEST_LAST_SEGMENT, SHORTEST_SEGMENT};
use crate::scale::Scale;
use crate::summary::sorted;

/// Below this depth ranges are halved, because best cuts may remove only a few points at a time.
const MAX_BEST_CUT_DEPTH: usize = 16;
/// Two levels count as modes beyond their own segment once it has switched between them this often.
const MIN_SWITCHES: usize = 3;
/// A random walk seldom crosses the gap between two distinct levels this often.
const SWITCHES_BEYOND_WANDER: usize = 8;

struct Search<'a> {
    points: &'a Points,
    background: Background,
    cut_penalty: f64,
    fitted: FxHashMap<Range<usize>, Model>,
}

pub struct Segment {
    pub range: Range<usize>,
    model: Model,
    /// Whether each point belongs to the second mode. The list is empty if there is only one mode.
    pub is_upper: Vec<bool>,
}

pub struct Segmentation {
    pub segments: Vec<Segment>,
    pub background: Background,
    /// The description length in nats, with the penalties of the cuts.
    pub cost: f64,
}

impl Segment {
    fn switches(&self) -> usize {
        self.is_upper.array_windows().filter(|[one, next]| one != next).count()
    }

    fn upper_share(&self) -> f64 {
        self.is_upper.iter().filter(|&&is_upper| is_upper).count() as f64 / self.range.len() as f64
    }

    fn established_gap(&self) -> Option<f64> {
        self.model.distinct_gap().filter(|_| self.switches() >= SWITCHES_BEYOND_WANDER)
    }
}

impl Segmentation {
    /// Returns the levels with each distinct second mode shifted onto the first.
    pub fn without_modes(&self, levels: &[f64]) -> Vec<f64> {
        let mut levels = levels.to_vec();
        for Segment { range, model, is_upper } in &self.segments {
            let upper = levels[range.clone()].iter_mut().zip(is_upper).filter(|(_, is_upper)| **is_upper);
            upper.for_each(|(level, _)| *level -= model.distinct_gap().unwrap_or(0.0));
        }
        levels
    }

    /// Whether distinct modes appear, vanish, move apart or change their shares at a cut.
    pub fn changes_modes(&self, cut: usize) -> bool {
        let [before, after] =
            [cut - 1, cut].map(|point| self.segments.partition_point(|segment| segment.range.end <= point));
        let sides = [before, after].map(|index| &self.segments[index]);
        match sides.map(Segment::established_gap) {
            [None, None] => false,
            [Some(one), Some(other)] => {
                let has_other_shares = (sides[0].upper_share() - sides[1].upper_share()).abs() > 0.2;
                before == after || has_other_shares || (one / other).ln().abs() > 0.25
            }
            _ => true,
        }
    }
}

/// The penalty of a cut grows with the length of the whole history, of which the points are `share_of_history`.
pub fn segments(points: &Points, scale: Scale, share_of_history: f64) -> Segmentation {
    let levels = &points.levels;
    let background = Background::of(levels, scale);
    let cut_penalty = (levels.len() as f64 / share_of_history).ln() + 2.0;
    let mut search = Search { points, background, cut_penalty, fitted: FxHashMap::default() };
    let mut ends = search.ends(0..levels.len(), 0);
    search.cut_at_rare_switches(&mut ends);
    if ends.len() > 2 {
        search.polish(&mut ends);
        // Modes that alternated in one segment also count as modes in the next, even if that has only one switch.
        let segments = Vec::from_iter(ends.array_windows().map(|&[start, end]| search.segment(start..end)));
        let sticky = segments.iter().filter(|it| it.model.is_sticky() && it.switches() >= MIN_SWITCHES);
        search.background.known_gaps.extend(sticky.filter_map(|it| it.model.gap()));
        search.fitted.clear();
        search.drop_needless(&mut ends);
        for index in 1..ends.len() - 1 {
            ends[index] = search.relocate(ends[index - 1]..ends[index + 1], ends[index]);
        }
        search.drop_needless(&mut ends);
    }
    let segments = ends.array_windows().map(|&[start, end]| search.segment(start..end)).collect();
    Segmentation { segments, cost: search.cost(&ends) - cut_penalty, background: search.background }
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
        let after =
            if range.end == self.points.levels.len() { SHORTEST_LAST_SEGMENT } else { SHORTEST_SEGMENT };
        let roomy = range.start + SHORTEST_SEGMENT..(range.end + 1).saturating_sub(after);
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

    /// Tries cuts where a segment switches once or twice between two levels. Splitting ranges in two can miss a short
    /// bump, because neither of its cuts pays without the other.
    fn cut_at_rare_switches(&mut self, ends: &mut Vec<usize>) {
        let mut switches = Vec::new();
        for &[start, end] in ends.array_windows() {
            let levels = &self.points.levels[start..end];
            let Some(model) = self.background.fit_two_modes(levels) else { continue };
            let own = lasting_switches(&self.background.labels(&model, levels));
            if own.len() < MIN_SWITCHES {
                switches.extend(own.into_iter().map(|switch| start + switch));
            }
        }
        let mut proposed = ends.clone();
        for cut in switches {
            let next = proposed.partition_point(|&end| end <= cut);
            if self.allowed_cuts(&(proposed[next - 1]..proposed[next])).any(|allowed| allowed == cut) {
                proposed.insert(next, cut);
            }
        }
        self.polish(&mut proposed);
        self.drop_needless(&mut proposed);
        if self.cost(&proposed) < self.cost(ends) {
            *ends = proposed;
        }
    }

    /// Moves each cut by a few points where that is clearly better. `relocate` cannot, if a side's model has adapted to
    /// the other side's points with a wider or a second mode.
    fn polish(&mut self, ends: &mut [usize]) {
        const REACH: usize = 64;
        const CLEAR_SAVING: f64 = 2.0;
        for index in 1..ends.len() - 1 {
            let cut = ends[index];
            let (start, end) =
                (ends[index - 1].max(cut.saturating_sub(REACH)), ends[index + 1].min(cut + REACH));
            let near = Vec::from_iter(
                self.allowed_cuts(&(start..end)).filter(|other| other.abs_diff(cut) < SHORTEST_SEGMENT),
            );
            let mut least = self.cost(&[start, cut, end]) - CLEAR_SAVING;
            for other in near {
                let cost = self.cost(&[start, other, end]);
                if cost < least {
                    (least, ends[index]) = (cost, other);
                }
            }
        }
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

    fn segment(&mut self, range: Range<usize>) -> Segment {
        let model = self.model(range.clone());
        Segment { is_upper: self.background.labels(&model, &self.points.levels[range.clone()]), range, model }
    }

    fn model(&mut self, range: Range<usize>) -> Model {
        *self.fitted.entry(range.clone()).or_insert_with(|| self.background.fit(&self.points.levels[range]))
    }
}

/// Returns the indexes at which the labels switch to a mode that they keep for long enough to make a segment.
fn lasting_switches(is_upper: &[bool]) -> Vec<usize> {
    let (mut switches, mut start, mut current) = (Vec::new(), 0, is_upper.first().copied());
    for stay in is_upper.chunk_by(|one, next| one == next) {
        if stay.len() >= SHORTEST_SEGMENT && current.replace(stay[0]) != Some(stay[0]) {
            switches.push(start);
        }
        start += stay.len();
    }
    switches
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
