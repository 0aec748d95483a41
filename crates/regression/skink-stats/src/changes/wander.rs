//! Tells a level that wanders from one that steps. The search cuts a random walk into many segments, but no single
//! revision is to blame for such a cut.
//!
//! The alternative to flat segments is the local level model: a random walk plus noise, which may also jump at cuts.
//! For each ratio of the walk's variance to the noise's, a Kalman filter gives the likelihood, and the cuts that save less
//! than their penalty are dropped. If a walk then has a shorter description than flat segments, it explains those cuts.

use super::search::Segmentation;
use crate::summary::{median, spread};

/// The history is judged in blocks of at most this many points, each with some of its neighbours' points.
const BLOCK: usize = 400;
const OVERLAP: usize = 50;
/// The ratios of variances that are tried, from a slow drift under much noise to a pure walk.
const RATIOS: [f64; 7] = [0.004, 0.015, 0.06, 0.25, 1.0, 4.0, 100.0];
/// A jump costs the logarithm of the number of points, and in a walk this many nats more. Flat segments get the benefit of
/// the doubt, because a staircase of small regressions resembles a walk.
const JUMP_PENALTY: f64 = 2.5;
/// The cost in nats of assuming a walk at all. It keeps one small step from passing for a walk.
const WALK_PENALTY: f64 = 6.0;
/// Flat segments may end at multiples of this many points.
const GRID: usize = 3;
/// A level that is this many standard deviations from its neighbours' median is an outlier.
const OUTLIER_SIGMAS: f64 = 4.0;

/// Returns those of the sorted `cuts` that a random walk explains.
pub fn explained_cuts(levels: &[f64], segmentation: &Segmentation, cuts: &[usize]) -> Vec<usize> {
    let levels = segmentation.without_modes(levels);
    let (length, floor) =
        (levels.len().div_ceil(levels.len().div_ceil(BLOCK)), segmentation.background.noise_floor);
    let mut explained = Vec::new();
    for own in (0..levels.len()).step_by(length).map(|start| start..start + length) {
        if !cuts.iter().any(|cut| own.contains(cut)) {
            continue;
        }
        let (start, end) = (own.start.saturating_sub(OVERLAP), levels.len().min(own.end + OVERLAP));
        let mut is_cut = vec![false; end - start];
        cuts.iter().filter(|&&cut| start < cut && cut < end).for_each(|cut| is_cut[cut - start] = true);
        let block = Block { levels: without_outliers(&levels[start..end], floor), noise_floor: floor };
        let walks = RATIOS.iter().map(|&ratio| block.best_jumps(ratio, is_cut.clone()));
        // The search may have taken several small steps for modes, so flat segments may also end between its cuts.
        let on_grid = (0..end - start).map(|index| is_cut[index] || (index > 0 && index % GRID == 0));
        let mut flat_costs =
            [is_cut.clone(), on_grid.collect()].into_iter().map(|it| block.best_jumps(0.0, it).0);
        if let Some((cost, is_jump)) = walks.min_by(|one, other| one.0.total_cmp(&other.0))
            && flat_costs.all(|flat_cost| cost + WALK_PENALTY < flat_cost)
        {
            let is_explained = |&&cut: &&usize| {
                own.contains(&cut) && !is_jump[cut - start] && !segmentation.changes_modes(cut)
            };
            explained.extend(cuts.iter().filter(is_explained));
        }
    }
    explained
}

fn without_outliers(levels: &[f64], noise_floor: f64) -> Vec<Option<f64>> {
    const NEIGHBOURS: usize = 5;
    let steps = Vec::from_iter(levels.array_windows().map(|[one, next]| next - one));
    let reach = OUTLIER_SIGMAS * (spread(&steps, 0.0) / 2f64.sqrt()).max(noise_floor);
    let kept = |(index, &level): (usize, &f64)| {
        let start = index.saturating_sub(NEIGHBOURS / 2).min(levels.len().saturating_sub(NEIGHBOURS));
        let center = median(levels[start..].iter().take(NEIGHBOURS).copied());
        ((level - center).abs() <= reach).then_some(level)
    };
    levels.iter().enumerate().map(kept).collect()
}

struct Block {
    /// An outlier is `None`.
    levels: Vec<Option<f64>>,
    noise_floor: f64,
}

/// A Kalman filter's estimate of the level. Its variance is in units of the noise's variance.
#[derive(Clone, Copy)]
struct Estimate {
    level: f64,
    variance: f64,
}

#[derive(Default)]
struct Pass {
    /// The estimate after each point. It is `None` until a segment has had a level.
    estimates: Vec<Option<Estimate>>,
    /// The sum of the squared standardized innovations, and the sum of the logarithms of their variances.
    squares: f64,
    log_variances: f64,
}

impl Block {
    /// Drops the least useful jump until each saves its penalty. Returns the description length and the remaining jumps.
    fn best_jumps(&self, ratio: f64, mut is_jump: Vec<bool>) -> (f64, Vec<bool>) {
        let (length, count) = (self.levels.len(), self.levels.iter().flatten().count().max(1) as f64);
        let penalty = count.ln() + if ratio > 0.0 { JUMP_PENALTY } else { 0.0 };
        loop {
            let forward = self.filter(ratio, (0..length).map(|index| (index, is_jump[index])));
            let backward = (0..length).rev().map(|index| (index, is_jump.get(index + 1) == Some(&true)));
            let backward = self.filter(ratio, backward);
            let cost = |squares: f64| {
                count / 2.0 * (squares / count + self.noise_floor.powi(2) / (1.0 + ratio)).ln()
            };
            let saving = |cut: usize| {
                let sides = forward.estimates[cut - 1].zip(backward.estimates[length - 1 - cut]);
                sides.map_or(0.0, |(before, after)| {
                    let squares =
                        (after.level - before.level).powi(2) / (before.variance + after.variance + ratio);
                    cost(forward.squares + squares) - cost(forward.squares)
                })
            };
            let savings =
                Vec::from_iter((1..length).filter(|&cut| is_jump[cut]).map(|cut| (cut, saving(cut))));
            match savings.iter().min_by(|one, other| one.1.total_cmp(&other.1)) {
                Some(&(cut, saving)) if saving < penalty => is_jump[cut] = false,
                _ => {
                    let penalties = penalty * savings.len() as f64;
                    return (cost(forward.squares) + forward.log_variances / 2.0 + penalties, is_jump);
                }
            }
        }
    }

    /// Filters the points in the given order. Each is an index, and whether the level may have jumped before it.
    fn filter(&self, ratio: f64, order: impl Iterator<Item = (usize, bool)>) -> Pass {
        let (mut pass, mut estimate) = (Pass::default(), None::<Estimate>);
        for (index, has_jumped) in order {
            let predicted =
                estimate.filter(|_| !has_jumped).map(|it| Estimate { variance: it.variance + ratio, ..it });
            estimate = match (predicted, self.levels[index]) {
                (Some(Estimate { level, variance }), Some(seen)) => {
                    let gain = variance / (variance + 1.0);
                    pass.squares += (seen - level).powi(2) * (1.0 - gain);
                    pass.log_variances += variance.ln_1p();
                    Some(Estimate { level: level + gain * (seen - level), variance: gain })
                }
                (None, Some(level)) => {
                    // The first level counts on the same scale as the others, whatever the ratio.
                    pass.log_variances += ratio.ln_1p();
                    Some(Estimate { level, variance: 1.0 })
                }
                (predicted, None) => predicted,
            };
            pass.estimates.push(estimate);
        }
        pass
    }
}
