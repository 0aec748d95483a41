//! Models a segment without a change: one normal mode, or a hidden Markov model of two, plus uniform outliers.
//!
//! Models are fitted by expectation-maximization and compared by description length, so a second mode has to pay for
//! its parameters.

use std::f64::consts::TAU;

use super::SHORTEST_SEGMENT;
use super::scores::step_scores;
use crate::scale::Scale;
use crate::summary::{quantile, sorted};

const MAX_ITERATIONS: usize = 10;
const MAX_OUTLIERS: f64 = 0.1;
/// Two levels count as modes only if a run switches between them with at least this probability.
const MIN_SWITCHING: f64 = 0.045;
/// A level this many standard deviations from a mode does not belong to it.
const DISTINCT_SIGMAS: f64 = 4.0;

/// What all segments of one history have in common.
pub struct Background {
    /// A prior estimate of the standard deviation within a mode, which regularizes that of a short segment.
    noise: f64,
    pub noise_floor: f64,
    outlier_density: f64,
    /// The distances between the modes that the history is known to have.
    pub known_gaps: Vec<f64>,
}

#[derive(Clone, Copy, Debug)]
struct Normal {
    center: f64,
    sigma: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Model {
    /// With one mode, the second is never entered.
    modes: [Normal; 2],
    /// The probability of leaving each mode in one run.
    leaving: [f64; 2],
    outliers: f64,
    /// The description length in nats: that of the model, plus that of the levels given the model.
    pub cost: f64,
}

impl Background {
    pub fn of(levels: &[f64], scale: Scale) -> Self {
        // The smaller successive differences are those within a mode. For a normal variable, a quarter are below 0.45
        // sigma.
        let steps = sorted(levels.array_windows().map(|[one, next]| (next - one).abs()));
        let all = sorted(levels.iter().copied());
        let noise_floor = scale.noise_floor(quantile(&all, 0.5));
        let noise = (quantile(&steps, 0.25) / 0.45).max(noise_floor);
        let range = (all[all.len() - 1] - all[0]).max(20.0 * noise);
        Background { noise, noise_floor, outlier_density: 1.0 / range, known_gaps: Vec::new() }
    }

    /// Returns the model with the shortest description length.
    pub fn fit(&self, levels: &[f64]) -> Model {
        let in_order = sorted(levels.iter().copied());
        let one = self.refined(self.model_of([&in_order, &in_order], [0.0, 1.0]), levels).0;
        let with_two = self.two_mode_fits(levels, &in_order).filter_map(|(model, is_upper)| {
            let is_known = |gap: &f64| model.gap().is_some_and(|own| (own / gap - 1.0).abs() < 0.15);
            (modes_alternate(&is_upper) || self.known_gaps.iter().any(is_known)).then_some(model)
        });
        with_two.fold(one, |best, model| if model.cost < best.cost { model } else { best })
    }

    /// Returns the best model with two modes, however seldom they alternate.
    pub fn fit_two_modes(&self, levels: &[f64]) -> Option<Model> {
        let in_order = sorted(levels.iter().copied());
        let models = self.two_mode_fits(levels, &in_order).map(|(model, _)| model);
        models.min_by(|one, other| one.cost.total_cmp(&other.cost))
    }

    fn two_mode_fits(&self, levels: &[f64], in_order: &[f64]) -> impl Iterator<Item = (Model, Vec<bool>)> {
        // Outliers may dominate the first split, so the second winsorizes more of them.
        let mut cuts = vec![best_cut(in_order, 0.01), best_cut(in_order, MAX_OUTLIERS)];
        cuts.dedup_by(|one, other| one.abs_diff(*other) <= levels.len() / 16);
        cuts.into_iter().filter(|&cut| cut > 0).map(move |cut| {
            let upper_share = 1.0 - cut as f64 / levels.len() as f64;
            let start = self.model_of(
                [&in_order[..cut], &in_order[cut..]],
                [upper_share / 2.0, (1.0 - upper_share) / 2.0],
            );
            self.refined(start, levels)
        })
    }

    /// Returns whether each level belongs to the second mode. The list is empty if there is only one mode.
    pub fn labels(&self, model: &Model, levels: &[f64]) -> Vec<bool> {
        if model.gap().is_some() { self.improved(model, levels).2 } else { Vec::new() }
    }

    /// Returns the log likelihood of each prefix of the levels. The chain is reversible, so they may come in reverse
    /// order.
    pub fn running_likelihood<'a>(&self, model: &Model, levels: impl Iterator<Item = &'a f64>) -> Vec<f64> {
        let (mut belief, mut sums) = (model.shares(), vec![0.0]);
        for &level in levels {
            let likelihood;
            (belief, likelihood) = model.updated(belief, self.densities(model, level));
            sums.push(sums[sums.len() - 1] + likelihood.ln());
        }
        sums
    }

    /// Makes an initial estimate from the sorted levels of each mode.
    fn model_of(&self, parts: [&[f64]; 2], leaving: [f64; 2]) -> Model {
        let modes = parts.map(|part| {
            let [low, center, high] = [0.25, 0.5, 0.75].map(|share| quantile(part, share));
            Normal { center, sigma: ((high - low) / 1.35).max(self.noise / 2.0) }
        });
        Model { modes, leaving, outliers: 0.01, cost: f64::INFINITY }
    }

    fn outlier_density(&self, model: &Model) -> f64 {
        model.outliers * self.outlier_density
    }

    fn densities(&self, model: &Model, level: f64) -> [f64; 2] {
        let density = |Normal { center, sigma }: Normal| {
            let normal = (-0.5 * ((level - center) / sigma).powi(2)).max(-40.0).exp() / (sigma * TAU.sqrt());
            (1.0 - model.outliers) * normal + self.outlier_density(model)
        };
        [density(model.modes[0]), if model.gap().is_some() { density(model.modes[1]) } else { 1.0 }]
    }

    fn refined(&self, mut model: Model, levels: &[f64]) -> (Model, Vec<bool>) {
        let (mut last_cost, mut rounds) = (f64::INFINITY, 1..MAX_ITERATIONS);
        loop {
            let (cost, next, is_upper) = self.improved(&model, levels);
            if last_cost - cost < 0.2 + 2e-4 * levels.len() as f64 || rounds.next().is_none() {
                return (Model { cost, ..model }, is_upper);
            }
            (last_cost, model) = (cost, next);
        }
    }

    /// Runs one Baum-Welch iteration. Returns the model's cost, an improved model, and each level's mode.
    fn improved(&self, model: &Model, levels: &[f64]) -> (f64, Model, Vec<bool>) {
        let (mut belief, mut cost, mut product) = (model.shares(), 0.0, 1.0);
        let forward = Vec::from_iter(levels.iter().map(|&level| {
            let densities = self.densities(model, level);
            let likelihood;
            (belief, likelihood) = model.updated(belief, densities);
            // Logarithms are slow, so one is taken only before the product overflows.
            product *= likelihood;
            if !(1e-100..1e100).contains(&product) {
                cost -= f64::ln(std::mem::replace(&mut product, 1.0));
            }
            (belief, densities)
        }));
        cost -= f64::ln(product);

        let (mut moments, mut left, mut outliers) = ([[0.0; 3]; 2], [0.0; 2], 0.0);
        let (mut visits, mut is_upper, mut later) = ([0.0; 2], vec![false; levels.len()], None::<[f64; 2]>);
        for (index, &(belief, densities)) in forward.iter().enumerate().rev() {
            let mut probabilities = belief;
            if let Some(later) = later {
                let expected = model.advanced(belief);
                let surprise = [0, 1].map(|mode| later[mode] / expected[mode].max(f64::MIN_POSITIVE));
                for mode in 0..2 {
                    let leaves = belief[mode] * model.leaving[mode] * surprise[1 - mode];
                    probabilities[mode] =
                        leaves + belief[mode] * (1.0 - model.leaving[mode]) * surprise[mode];
                    left[mode] += leaves;
                }
            }
            for mode in 0..2 {
                let as_outlier = probabilities[mode] * self.outlier_density(model) / densities[mode];
                let (weight, offset) =
                    (probabilities[mode] - as_outlier, levels[index] - model.modes[mode].center);
                let [count, sum, squares] = moments[mode];
                moments[mode] = [count + weight, sum + weight * offset, squares + weight * offset * offset];
                visits[mode] += probabilities[mode];
                outliers += as_outlier;
            }
            (is_upper[index], later) = (probabilities[1] > 0.5, Some(probabilities));
        }

        let mut next = Model {
            outliers: ((outliers + 0.25) / (levels.len() as f64 + 50.0)).min(MAX_OUTLIERS),
            ..*model
        };
        let has_two = model.gap().is_some();
        for mode in 0..=usize::from(has_two) {
            let [count, sum, squares] = moments[mode];
            let step = sum / count.max(1e-9);
            let variance = (squares - sum * step + 2.0 * self.noise.powi(2)).max(0.0) / (count + 1.0);
            next.modes[mode] = Normal {
                center: model.modes[mode].center + step,
                sigma: variance.sqrt().max(self.noise_floor),
            };
            // A center costs 2 nats, and each parameter half the logarithm of its sample size, as in the BIC.
            cost += 2.0 + (if has_two { 1.5 } else { 1.0 }) * (visits[mode] + 1.0).ln();
            if has_two {
                next.leaving[mode] = (left[mode] + 0.25) / (visits[mode] + 0.5);
            }
        }
        (cost, next, is_upper)
    }
}

impl Model {
    /// Returns the distance between the modes, or `None` if there is only one.
    pub fn gap(&self) -> Option<f64> {
        (self.leaving[0] > 0.0).then(|| (self.modes[1].center - self.modes[0].center).abs())
    }

    /// Returns the step from the first mode to the second, or `None` unless there are two that hardly overlap.
    pub fn distinct_gap(&self) -> Option<f64> {
        let [first, second] = self.modes;
        let is_distinct = self.gap()? > DISTINCT_SIGMAS * first.sigma.midpoint(second.sigma);
        is_distinct.then_some(second.center - first.center)
    }

    /// Returns whether a level belongs to the second mode. Returns `None` if it may belong to both, or is an outlier.
    pub fn certain_mode(&self, level: f64) -> Option<bool> {
        let [first, second] = self.modes.map(|mode| (level - mode.center).abs() / mode.sigma);
        (first.min(second) < DISTINCT_SIGMAS && first.max(second) > 1.5 * DISTINCT_SIGMAS)
            .then_some(second < first)
    }

    /// Gives two models, each with its number of levels, one rate of outliers. A short side's own rate is mostly its prior.
    pub fn with_pooled_outliers(sides: [(Model, usize); 2]) -> [Model; 2] {
        let seen = sides
            .map(|(model, count)| (model.outliers * (count as f64 + 50.0) - 0.25).clamp(0.0, count as f64));
        let outliers =
            ((seen[0] + seen[1] + 0.05) / ((sides[0].1 + sides[1].1) as f64 + 50.0)).min(MAX_OUTLIERS);
        sides.map(|(model, _)| Model { outliers, ..model })
    }

    /// Returns the simple changes of this model that may have produced the levels to which `other` was fitted: all modes
    /// moved, one did, or their shares changed.
    pub fn variants_towards(&self, other: &Model) -> Vec<Model> {
        let has_two = self.gap().is_some();
        let mut variants = Vec::new();
        for (index, own) in self.entered_modes().iter().enumerate() {
            let target = other.modes[if other.gap().is_some() { index } else { 0 }].center;
            let mut moved = *self;
            moved.modes[index].center = target;
            variants.push(moved);
            if has_two {
                moved.modes[1 - index].center += target - own.center;
                let mut leaving = [0.9 * (self.leaving[0] + self.leaving[1]).min(1.0); 2];
                leaving[index] /= 9.0;
                variants.extend([moved, Model { leaving, ..*self }]);
            }
        }
        variants
    }

    fn entered_modes(&self) -> &[Normal] {
        &self.modes[..=usize::from(self.gap().is_some())]
    }

    /// Whether the model has two modes that each persist for several runs, and so could be mistaken for changes.
    pub fn is_sticky(&self) -> bool {
        self.gap().is_some() && self.leaving.iter().all(|&chance| chance < 0.3)
    }

    fn shares(&self) -> [f64; 2] {
        [self.leaving[1], self.leaving[0]].map(|entering| entering / (self.leaving[0] + self.leaving[1]))
    }

    /// The prediction step: returns the modes' probabilities one run later.
    fn advanced(&self, belief: [f64; 2]) -> [f64; 2] {
        [0, 1]
            .map(|mode| belief[mode] * (1.0 - self.leaving[mode]) + belief[1 - mode] * self.leaving[1 - mode])
    }

    /// The update step: returns the modes' probabilities given the next level, and that level's likelihood.
    fn updated(&self, belief: [f64; 2], densities: [f64; 2]) -> ([f64; 2], f64) {
        let expected = self.advanced(belief);
        let joint = [expected[0] * densities[0], expected[1] * densities[1]];
        let likelihood = joint[0] + joint[1];
        (joint.map(|chance| chance / likelihood), likelihood)
    }
}

/// Returns the best split of sorted levels into two groups, after winsorizing the share `ignored` at each end.
/// Returns 0 if there is none.
fn best_cut(in_order: &[f64], ignored: f64) -> usize {
    let (low, high) = (quantile(in_order, ignored), quantile(in_order, 1.0 - ignored));
    let winsorized = Vec::from_iter(in_order.iter().map(|level| level.clamp(low, high.max(low))));
    let steps = step_scores(&winsorized).filter(|&(cut, _)| in_order[cut] > in_order[cut - 1]);
    steps.max_by(|one, other| one.1.total_cmp(&other.1)).map_or(0, |(cut, _)| cut)
}

/// Whether the labels alternate as modes do. A level that is reached once or twice and then kept is a change, though
/// a chain would fit it.
fn modes_alternate(is_upper: &[bool]) -> bool {
    let stays = Vec::from_iter(is_upper.chunk_by(|one, next| one == next));
    // The last stay may continue beyond the segment.
    let is_sustained =
        |index: &usize| stays[*index].len() >= if index + 1 == stays.len() { 2 } else { SHORTEST_SEGMENT };
    let mut sustained = Vec::from_iter((0..stays.len()).filter(is_sustained).map(|index| stays[index][0]));
    let outliers: usize =
        (0..stays.len()).filter(|index| !is_sustained(index)).map(|index| stays[index].len()).sum();
    sustained.dedup();
    let expected = MIN_SWITCHING * is_upper.len() as f64;
    let too_few = (expected - 3.0 * expected.sqrt()).max(2.0);
    outliers > 2 || sustained.len() <= 1 || (sustained.len() - 1) as f64 > too_few
}
