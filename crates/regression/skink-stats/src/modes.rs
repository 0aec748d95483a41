//! Finds the modes of a benchmark's values, by splitting the sorted values at gaps that are wide for their spread.

use crate::scale::Scale;
use crate::summary::{quantile, sorted, spread};

const MAX_MODES: usize = 4;
/// A mode needs at least this count and this share of the values. Smaller clusters are outliers.
const MIN_COUNT: usize = 3;
const MIN_SHARE: f64 = 0.1;
/// The least distance between modes, in levels. Closer clusters are of no interest.
const MIN_GAP: f64 = 0.03;
/// How many of the widest gaps are tried for each split.
const CUTS_TRIED: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mode {
    /// The median of its values.
    pub value: f64,
    /// The mode's share of all values, from 0 to 1.
    pub share: f64,
    /// The mode's upper bound: halfway to the next mode's least value, or infinity for the last mode.
    pub up_to: f64,
}

/// Returns the modes in ascending order. Outliers count towards the nearest mode.
pub fn modes(values: &[f64]) -> Vec<Mode> {
    let scale = Scale::of(values);
    clusters(&scale.levels(values), scale).iter().map(|cluster| cluster.mode(values.len(), scale)).collect()
}

/// A mode, expressed in levels.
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
        let spread = spread(sorted, center).max(scale.noise_floor(center));
        Cluster { center, spread, count: sorted.len(), up_to }
    }

    pub fn mode(&self, total: usize, scale: Scale) -> Mode {
        let share = self.count as f64 / total as f64;
        Mode { value: scale.value(self.center), share, up_to: scale.value(self.up_to) }
    }
}

pub fn clusters(levels: &[f64], scale: Scale) -> Vec<Cluster> {
    let levels = sorted(levels.iter().copied());
    let least = MIN_COUNT.max((MIN_SHARE * levels.len() as f64) as usize);
    let mut ends = vec![0, levels.len()];
    while ends.len() <= MAX_MODES {
        let cut_in = |part: &[usize]| Some(part[0] + valley(&levels[part[0]..part[1]], least, scale)?);
        let Some(cut) = ends.windows(2).find_map(cut_in) else { break };
        ends.insert(ends.partition_point(|&end| end < cut), cut);
    }
    let up_to = |end: usize| levels.get(end).map_or(f64::INFINITY, |next| next.midpoint(levels[end - 1]));
    ends.windows(2).map(|part| Cluster::of(&levels[part[0]..part[1]], up_to(part[1]), scale)).collect()
}

/// Merges the cluster at `index` with the next one.
pub fn join(clusters: &mut Vec<Cluster>, index: usize, levels: &[f64], scale: Scale) {
    let start = clusters[..index].iter().map(|cluster| cluster.count).sum();
    let next = clusters.remove(index + 1);
    let own = &sorted(levels.iter().copied())[start..][..clusters[index].count + next.count];
    clusters[index] = Cluster::of(own, next.up_to, scale);
}

/// Returns the index of the widest gap that clearly separates the sorted levels, or `None` if there is none.
fn valley(levels: &[f64], least: usize, scale: Scale) -> Option<usize> {
    let gap_at = |cut: &usize| levels[*cut] - levels[cut - 1];
    let mut cuts =
        Vec::from_iter((least..(levels.len() + 1).saturating_sub(least)).filter(|cut| gap_at(cut) > 0.0));
    cuts.sort_by(|one, other| gap_at(other).total_cmp(&gap_at(one)));
    let separation = |cut: usize| {
        let [low, high] = [&levels[..cut], &levels[cut..]].map(|part| Cluster::of(part, 0.0, scale));
        let gap = high.center - low.center;
        // A few values may be close together by chance, so a small cluster's spread is raised towards the pooled
        // spread.
        let pooled = (low.spread * low.count as f64 + high.spread * high.count as f64) / levels.len() as f64;
        let widths = [low, high].map(|part| part.spread.max(pooled * (8.0 / part.count as f64).min(1.0)));
        // Splitting one normal distribution in half scores 1.1, and a uniform one 1.35.
        let needed = 1.45 + 5.0 / (levels.len() as f64).sqrt();
        // A long tail is no mode, however narrow the rest is.
        let width = (widths[0] + widths[1]).max(1.6 * widths[0].max(widths[1]));
        let by_spread = gap / width / needed;
        // A side that is multimodal itself has a wide spread, so the width of the empty gap is a second criterion.
        let by_chance = 1.0 / (low.count.min(high.count) as f64).sqrt();
        let by_emptiness = gap_at(&cut) / gap / (0.2 + 2.2 * by_chance);
        let is_resolved = gap > (MIN_GAP * (1.0 + 2.0 * by_chance)).max(5.0 * scale.noise_floor(low.center));
        if is_resolved { by_spread.max(by_emptiness) } else { 0.0 }
    };
    cuts.into_iter().take(CUTS_TRIED).find(|&cut| separation(cut) > 1.0)
}
