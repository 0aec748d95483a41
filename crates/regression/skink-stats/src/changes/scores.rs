//! Scores the candidate change points of a sequence, and picks one.

use crate::summary::mean;

/// Returns, for each cut from 1 on, the sum of squares that a step there explains.
pub fn step_scores(values: &[f64]) -> impl Iterator<Item = (usize, f64)> {
    let (count, center, mut sum) = (values.len() as f64, mean(values), 0.0);
    (1..values.len()).map(move |cut| {
        sum += values[cut - 1] - center;
        (cut, sum * sum * count / (cut as f64 * (count - cut as f64)))
    })
}

/// Returns the posterior median of cuts with these log likelihoods. On average it is nearer the truth than the most
/// likely cut.
pub fn median_cut(cuts: &[(usize, f64)]) -> Option<usize> {
    cut_quantile(cuts, 0.5)
}

/// Returns a quantile of the posterior distribution of cuts with these log likelihoods.
pub fn cut_quantile(cuts: &[(usize, f64)], share: f64) -> Option<usize> {
    let greatest = cuts.iter().map(|&(_, likelihood)| likelihood).reduce(f64::max)?;
    let weights = || cuts.iter().map(|&(cut, likelihood)| (cut, (likelihood - greatest).exp()));
    let mut remaining = weights().map(|(_, weight)| weight).sum::<f64>() * share;
    let is_past_share = |&(_, weight): &(usize, f64)| {
        remaining -= weight;
        remaining <= 0.0
    };
    weights().find(is_past_share).map(|(cut, _)| cut)
}
