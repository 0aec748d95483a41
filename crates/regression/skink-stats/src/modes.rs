//! Finds the clusters that a benchmark's values fall into.

use crate::scale::Scale;
use crate::summary::{quantile, sorted, spread};

const MOST_MODES: usize = 4;
/// Fewer values than both of these are outliers.
const LEAST_COUNT: usize = 3;
const LEAST_SHARE: f64 = 0.1;
/// As a step between levels. Closer clusters are of no interest.
const LEAST_GAP: f64 = 0.03;
/// How many of the widest empty stretches are tried for each cut.
const CUTS_TRIED: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mode {
    /// The median of its values.
    pub value: f64,
    /// From 0 to 1.
    pub share: f64,
    /// The greatest value that belongs to it: halfway to the next mode's least, or else infinite.
    pub up_to: f64,
}

/// In ascending order. Outliers count towards the nearest one.
pub fn modes(values: &[f64]) -> Vec<Mode> {
    let scale = Scale::of(values);
    clusters(&scale.levels(values), scale).iter().map(|cluster| cluster.mode(values.len(), scale)).collect()
}

/// A mode in levels.
#[derive(Clone, Copy, Debug)]
pub struct Cluster {
    pub center: f64,
    pub spread: f64,
    pub count: usize,
    pub up_to: f64,
}

impl Cluster {
    fn of(sorted: &[f64], up_to: f64, scale: Scale) -> Self {
        let center = quantile(sorted, 0.5);
        let spread = spread(sorted, center).max(scale.least_noise(center));
        Cluster { center, spread, count: sorted.len(), up_to }
    }

    pub fn mode(&self, total: usize, scale: Scale) -> Mode {
        let share = self.count as f64 / total as f64;
        Mode { value: scale.value(self.center), share, up_to: scale.value(self.up_to) }
    }
}

pub fn clusters(levels: &[f64], scale: Scale) -> Vec<Cluster> {
    let levels = sorted(levels.iter().copied());
    let least = LEAST_COUNT.max((LEAST_SHARE * levels.len() as f64) as usize);
    let mut ends = vec![0, levels.len()];
    while ends.len() <= MOST_MODES {
        let cut_in = |part: &[usize]| Some(part[0] + valley(&levels[part[0]..part[1]], least, scale)?);
        let Some(cut) = ends.windows(2).find_map(cut_in) else { break };
        ends.insert(ends.partition_point(|&end| end < cut), cut);
    }
    let up_to = |end: usize| levels.get(end).map_or(f64::INFINITY, |next| next.midpoint(levels[end - 1]));
    ends.windows(2).map(|part| Cluster::of(&levels[part[0]..part[1]], up_to(part[1]), scale)).collect()
}

/// Makes one of a cluster and the next.
pub fn join(clusters: &mut Vec<Cluster>, index: usize, levels: &[f64], scale: Scale) {
    let start = clusters[..index].iter().map(|cluster| cluster.count).sum();
    let next = clusters.remove(index + 1);
    let own = &sorted(levels.iter().copied())[start..][..clusters[index].count + next.count];
    clusters[index] = Cluster::of(own, next.up_to, scale);
}

/// The index at which sorted levels fall apart most clearly, if they do.
fn valley(levels: &[f64], least: usize, scale: Scale) -> Option<usize> {
    let gap_at = |cut: &usize| levels[*cut] - levels[cut - 1];
    let mut cuts =
        Vec::from_iter((least..(levels.len() + 1).saturating_sub(least)).filter(|cut| gap_at(cut) > 0.0));
    cuts.sort_by(|one, other| gap_at(other).total_cmp(&gap_at(one)));
    let clearness = |cut: usize| {
        let [low, high] = [&levels[..cut], &levels[cut..]].map(|part| Cluster::of(part, 0.0, scale));
        let gap = high.center - low.center;
        // A few values are close together by chance, so they are taken to spread as the others do.
        let pooled = (low.spread * low.count as f64 + high.spread * high.count as f64) / levels.len() as f64;
        let widths = [low, high].map(|part| part.spread.max(pooled * (8.0 / part.count as f64).min(1.0)));
        // Halving one normal distribution gives 1.1, and an even one 1.35.
        let needed = 1.45 + 5.0 / (levels.len() as f64).sqrt();
        // A long tail is no mode, however narrow the rest is.
        let width = (widths[0] + widths[1]).max(1.6 * widths[0].max(widths[1]));
        let by_spread = gap / width / needed;
        // A side that has several modes itself spreads widely, but then the empty stretch is telling.
        let by_chance = 1.0 / (low.count.min(high.count) as f64).sqrt();
        let by_emptiness = gap_at(&cut) / gap / (0.2 + 2.2 * by_chance);
        let is_resolved =
            gap > (LEAST_GAP * (1.0 + 2.0 * by_chance)).max(5.0 * scale.least_noise(low.center));
        if is_resolved { by_spread.max(by_emptiness) } else { 0.0 }
    };
    cuts.into_iter().take(CUTS_TRIED).find(|&cut| clearness(cut) > 1.0)
}
