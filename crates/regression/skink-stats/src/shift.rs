//! Classifies how two sets of values differ: their modes moved, or one mode became more frequent.

use crate::modes::{Cluster, Mode, clusters, join};
use crate::scale::Scale;
use crate::summary::{effective_count, margin_of_difference, mean, variance};

/// A difference is significant at this many standard errors.
const SIGNIFICANT_Z: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShiftKind {
    None,
    /// The only mode moved, or every one did.
    Moved,
    SomeModesMoved,
    /// The modes stayed, and their shares changed.
    Mix,
    MovedAndMix,
    /// The modes of one side are not those of the other.
    Reshaped,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Shift {
    pub kind: ShiftKind,
    /// If `before` and `after` have equal lengths, their modes correspond, and a share may be zero.
    pub before: Vec<Mode>,
    pub after: Vec<Mode>,
    /// For each pair of corresponding modes, whether it moved by more than noise.
    pub has_moved: Vec<bool>,
    /// Each side's mean of its modes' values, weighted by their shares. Shares that differ only by chance are pooled.
    pub typical: [f64; 2],
    /// The change in the typical value. It is infinite for a change from zero.
    pub percent: f64,
}

impl Shift {
    /// A mode counts as moved if its step is significant and exceeds half of `threshold_percent`.
    pub fn between(before: &[f64], after: &[f64], threshold_percent: f64) -> Self {
        let scale = Scale::of(before.iter().chain(after));
        let levels = [before, after].map(|values| scale.levels(values));
        let moved = |from: &Cluster, to: &Cluster| {
            let step = to.center - from.center;
            step.abs() > SIGNIFICANT_Z * error_of_step(from, to)
                && scale.percent(from.center, step).abs() > threshold_percent / 2.0
        };
        let sides = matched_clusters(&levels, scale);
        let [from, to] = &sides;
        let has_moved = Vec::from_iter(from.iter().zip(to).map(|(from, to)| moved(from, to)));
        let moves = has_moved.iter().filter(|&&has_moved| has_moved).count();
        let kind = match (moves, has_other_shares(&sides, &levels)) {
            _ if from.len() != to.len() && have_other_means(&levels) => ShiftKind::Reshaped,
            _ if from.len() != to.len() => ShiftKind::None,
            (0, false) => ShiftKind::None,
            (0, true) => ShiftKind::Mix,
            (_, true) => ShiftKind::MovedAndMix,
            _ if moves == from.len() => ShiftKind::Moved,
            _ => ShiftKind::SomeModesMoved,
        };
        let pools_shares = matches!(kind, ShiftKind::Moved | ShiftKind::SomeModesMoved);
        let typical = sides.each_ref().map(|side| {
            let count = |index: usize| {
                if pools_shares { from[index].count + to[index].count } else { side[index].count }
            };
            let total = (0..side.len()).map(count).sum::<usize>() as f64;
            (0..side.len()).map(|index| scale.value(side[index].center) * (count(index) as f64 / total)).sum()
        });
        let [start, end] = typical.map(|value| scale.level(value));
        let modes = |side: usize| sides[side].iter().map(|it| it.mode(levels[side].len(), scale)).collect();
        Shift {
            kind,
            before: modes(0),
            after: modes(1),
            has_moved,
            typical,
            percent: scale.percent(start, end - start),
        }
    }
}

/// Clusters both sides, with equal numbers of clusters if that describes both well.
fn matched_clusters(levels: &[Vec<f64>; 2], scale: Scale) -> [Vec<Cluster>; 2] {
    let mut sides = levels.each_ref().map(|levels| clusters(levels, scale));
    match_counts(&mut sides, levels, scale);
    if let [[low, high], [other_low, other_high]] = [&sides[0][..], &sides[1][..]] {
        let gaps = [high.center - low.center, other_high.center - other_low.center];
        let wider = usize::from(gaps[1] > gaps[0]);
        // Outliers that only one side has are not the other's second mode.
        if gaps[wider] > 3.0 * gaps[1 - wider]
            && sides[wider].iter().any(|it| is_rare(it, levels[wider].len()))
        {
            join(&mut sides[wider], 0, &levels[wider], scale);
            match_counts(&mut sides, levels, scale);
        }
    }
    sides
}

fn match_counts(sides: &mut [Vec<Cluster>; 2], levels: &[Vec<f64>; 2], scale: Scale) {
    let poorer = usize::from(sides[1].len() < sides[0].len());
    let centers = || sides.iter().flatten().map(|cluster| cluster.center);
    let extent = centers().fold(f64::MIN, f64::max) - centers().fold(f64::MAX, f64::min);
    while sides[0].len() != sides[1].len() {
        let (richer, own_levels) = (&sides[1 - poorer], &levels[1 - poorer]);
        // The cost of merging two neighbours is their relative distance times the smaller one's share.
        let losses = richer.array_windows().map(|[low, high]| {
            (high.center - low.center) / extent * low.count.min(high.count) as f64 / own_levels.len() as f64
        });
        let least = losses.enumerate().min_by(|one, other| one.1.total_cmp(&other.1));
        match (least, in_terms_of(richer, &sides[poorer], &levels[poorer])) {
            (Some((index, ..0.05)), _) | (Some((index, ..0.2)), None) => {
                join(&mut sides[1 - poorer], index, own_levels, scale)
            }
            (_, Some(filled)) => sides[poorer] = filled,
            _ => break,
        }
    }
}

fn is_rare(cluster: &Cluster, total: usize) -> bool {
    cluster.count < total / 5
}

/// Returns the standard error of the step between two medians. A median's is 1.25 times a mean's.
fn error_of_step(from: &Cluster, to: &Cluster) -> f64 {
    let [one, other] = [from, to].map(|cluster| cluster.count.max(1) as f64);
    let pooled = (one * from.spread.powi(2) + other * to.spread.powi(2)) / (one + other);
    1.25 * (pooled / one + pooled / other).sqrt()
}

fn have_other_means(levels: &[Vec<f64>; 2]) -> bool {
    let sides = levels.each_ref().map(|levels| (variance(levels), levels.len() as f64));
    (mean(&levels[1]) - mean(&levels[0])).abs() > margin_of_difference(sides, SIGNIFICANT_Z)
}

/// Assigns a side with fewer modes to the other side's modes, some of which it may have too rarely for detection.
/// Returns `None` if it does not fit them.
fn in_terms_of(richer: &[Cluster], poorer: &[Cluster], levels: &[f64]) -> Option<Vec<Cluster>> {
    let index_of = |level: f64| richer.partition_point(|cluster| cluster.up_to < level);
    let mut filled = Vec::from_iter(richer.iter().map(|&cluster| Cluster { count: 0, ..cluster }));
    levels.iter().for_each(|&level| filled[index_of(level)].count += 1);
    let extent = richer[richer.len() - 1].center - richer[0].center;
    for own in poorer {
        let (index, total) = (index_of(own.center), richer.iter().map(|cluster| cluster.count).sum());
        let known = &mut filled[index];
        // A blend of two unresolved modes must not be matched with one mode of the other side.
        let is_blurred = own.spread > (1.5 * known.spread).max(extent / 3.0);
        if (own.center - known.center).abs() > 2.0 * known.spread.max(own.spread)
            || is_blurred
            || is_rare(&richer[index], total)
        {
            return None;
        }
        (known.center, known.spread) = (own.center, own.spread);
    }
    Some(filled)
}

fn has_other_shares(sides: &[Vec<Cluster>; 2], levels: &[Vec<f64>; 2]) -> bool {
    (0..sides[0].len().min(sides[1].len()) - 1).any(|mode| {
        let [before, after] = [0, 1].map(|side| {
            Vec::from_iter(levels[side].iter().map(|&level| f64::from(level <= sides[side][mode].up_to)))
        });
        let pooled = mean(&[&before[..], &after].concat());
        let error =
            (pooled * (1.0 - pooled) * (1.0 / effective_count(&before) + 1.0 / effective_count(&after)))
                .sqrt();
        (mean(&after) - mean(&before)).abs() > 2.5 * error
    })
}
