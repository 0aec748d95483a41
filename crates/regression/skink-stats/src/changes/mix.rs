//! Finds where one of two modes becomes more frequent, allowing for modes that persist over several runs.
//!
//! The modes are a Markov chain: with probability 1 − r a run keeps the last one's mode, and otherwise it draws
//! one, the upper with probability p. The test is the likelihood ratio for a change in p alone.

use std::f64::consts::PI;

use super::scores::median_cut;

/// Fewer points give no usable estimate of the modes' shares.
const SHORTEST_SIDE: usize = 16;
/// The probability of a false cut in a segment, whatever its length.
const FALSE_POSITIVE_RATE: f64 = 0.014;

/// The counts of transitions from each mode to each mode.
type Transitions = [[f64; 2]; 2];

pub fn cuts(is_upper: &[bool], may_cut: &[bool], share_of_history: f64) -> Vec<usize> {
    let (mut found, mut pending) = (Vec::new(), vec![(0, is_upper.len())]);
    while let Some((start, end)) = pending.pop() {
        if let Some(cut) =
            best_cut(&is_upper[start..end], &may_cut[start..end], FALSE_POSITIVE_RATE * share_of_history)
        {
            found.push(start + cut);
            pending.extend([(start, start + cut), (start + cut, end)]);
        }
    }
    found.sort_unstable();
    found
}

fn best_cut(is_upper: &[bool], may_cut: &[bool], error_rate: f64) -> Option<usize> {
    if is_upper.len() < 2 * SHORTEST_SIDE {
        return None;
    }
    let steps = || is_upper.array_windows().map(|&[from, to]| (usize::from(from), usize::from(to)));
    let (mut left, mut right) = (Transitions::default(), Transitions::default());
    steps().for_each(|(from, to)| right[from][to] += 1.0);
    let unchanged = log_likelihood(&[right]);
    let mut gains = Vec::new();
    for (cut, (from, to)) in (1..=is_upper.len() - SHORTEST_SIDE).zip(steps()) {
        if cut >= SHORTEST_SIDE && may_cut[cut] {
            gains.push((cut, log_likelihood(&[left, right]) - unchanged));
        }
        left[from][to] += 1.0;
        right[from][to] -= 1.0;
    }
    let best = gains.iter().map(|&(_, gain)| gain).fold(0.0, f64::max);
    // This is Siegmund's approximation of the maximal ratio's tail probability. It holds for large ratios.
    let span = (is_upper.len() as f64 / SHORTEST_SIDE as f64).ln();
    let chance = 2.0 * span * (best / PI).sqrt() * (-best).exp();
    median_cut(&gains).filter(|_| best > 1.0 && chance < error_rate)
}

/// Each part has its own p, and all have the same r.
fn log_likelihood(parts: &[Transitions]) -> f64 {
    let total = |part: &Transitions| part.as_flattened().iter().sum::<f64>();
    let upper_share = |part: &Transitions| (part[0][1] + part[1][1]) / total(part);
    let switches: f64 = parts.iter().map(|part| part[0][1] + part[1][0]).sum();
    let if_independent: f64 =
        parts.iter().map(|part| 2.0 * total(part) * upper_share(part) * (1.0 - upper_share(part))).sum();
    let redraws = (switches / if_independent.max(f64::MIN_POSITIVE)).min(1.0);
    let of_part = |part: &Transitions| {
        let (up, down) = (redraws * upper_share(part), redraws * (1.0 - upper_share(part)));
        let cells = part.as_flattened().iter().zip([1.0 - up, up, down, 1.0 - down]);
        cells.filter(|(count, _)| **count > 0.0).map(|(count, chance)| count * chance.ln()).sum::<f64>()
    };
    parts.iter().map(of_part).sum()
}
