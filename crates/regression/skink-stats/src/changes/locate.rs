//! Finds the range of points in which a change lies.
//!
//! A model for each side gives a posterior distribution of the change's position. Models that were fitted at one cut
//! favour that cut, and a few new points do not show all their modes. So the range is the union of the credible
//! intervals under every plausible pair of models.

use std::ops::{Range, RangeInclusive};

use super::model::{Background, Model};
use super::replicates::Points;
use super::scores::cut_quantile;

/// This many points on each side of the cut are considered.
const REACH: usize = 200;
/// The posterior probability that is left out at each end of the likeliest pair's interval. A less likely pair leaves
/// out more.
const TAIL: f64 = 0.001;
/// A pair of models that would leave out more than this is not plausible.
const MAX_TAIL: f64 = 0.1;
/// The search's cut stays the estimate unless another is likelier by this many nats.
const CLEARLY_LIKELIER: f64 = 3.0;

/// The log likelihood of each possible cut, under one pair of models.
type Curve = Vec<(usize, f64)>;

/// Returns the likeliest position of the change at `cut`, and its range. Both lie strictly between `start` and `end`.
pub fn locate(
    points: &Points,
    background: &Background,
    [start, cut, end]: [usize; 3],
) -> (usize, RangeInclusive<usize>) {
    let span = start.max(cut.saturating_sub(REACH))..end.min(cut + REACH);
    let mut curves = curves_at(points, background, &span, cut);
    let at_cut = curves[0].iter().find(|(own, _)| *own == cut).map_or(f64::NEG_INFINITY, |it| it.1);
    let is_misplaced = peak(&curves[0]) > at_cut + CLEARLY_LIKELIER;
    let likeliest = cut_quantile(&curves[0], 0.5).filter(|_| is_misplaced).unwrap_or(cut);

    let (first, last) = union_of_intervals(&curves, likeliest).into_inner();
    for edge in [first, last].into_iter().filter(|&edge| edge != cut) {
        curves.extend(curves_at(points, background, &span, edge));
    }
    (likeliest, union_of_intervals(&curves, likeliest))
}

/// Fits a model to each side of `cut`. Returns the curve of that pair, and then those of its alternatives.
fn curves_at(points: &Points, background: &Background, span: &Range<usize>, cut: usize) -> Vec<Curve> {
    let (levels, split) = (&points.levels[span.clone()], cut - span.start);
    let sides = [&levels[..split], &levels[split..]];
    let [left, right] = Model::with_pooled_outliers(sides.map(|side| (background.fit(side), side.len())));
    let mut pairs = vec![[left, right]];
    if sides[0].len() >= sides[1].len() || left.gap().is_some() {
        pairs.extend(left.variants_towards(&right).into_iter().map(|right| [left, right]));
    }
    if sides[0].len() < sides[1].len() || right.gap().is_some() {
        pairs.extend(right.variants_towards(&left).into_iter().map(|left| [left, right]));
    }
    let curve = |[left, right]: &[Model; 2]| {
        let before = background.running_likelihood(left, levels.iter());
        let after = background.running_likelihood(right, levels.iter().rev());
        let cuts = (span.start + 1..span.end).filter(|&cut| points.may_cut[cut]);
        cuts.map(|cut| (cut, before[cut - span.start] + after[span.end - cut])).collect()
    };
    pairs.iter().map(curve).collect()
}

fn union_of_intervals(curves: &[Curve], likeliest: usize) -> RangeInclusive<usize> {
    let best = curves.iter().map(peak).fold(f64::NEG_INFINITY, f64::max);
    let tails = curves.iter().map(|curve| (curve, TAIL * ((best - peak(curve)) / 2.0).exp()));
    let plausible = tails.filter(|&(_, tail)| tail < MAX_TAIL);
    let edges = plausible
        .flat_map(|(curve, tail)| [tail, 1.0 - tail].map(|share| cut_quantile(curve, share)))
        .flatten();
    edges.fold(likeliest..=likeliest, |range, edge| edge.min(*range.start())..=edge.max(*range.end()))
}

fn peak(curve: &Curve) -> f64 {
    curve.iter().map(|&(_, likelihood)| likelihood).fold(f64::NEG_INFINITY, f64::max)
}
