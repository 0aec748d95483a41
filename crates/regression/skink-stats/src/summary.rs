//! Summary statistics. Callers must not pass an empty list.

/// The ratio of a normal distribution's standard deviation to its median absolute deviation (MAD).
const SIGMAS_PER_MAD: f64 = 1.4826;

pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// Returns a quantile of sorted values, with linear interpolation.
pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    let position = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[position as usize], sorted[position.ceil() as usize]);
    below + (above - below) * position.fract()
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    let count = values.len();
    let (lower, &mut middle, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    match count % 2 {
        1 => middle,
        _ => middle.midpoint(lower.iter().copied().fold(f64::MIN, f64::max)),
    }
}

/// Returns a robust estimate of the standard deviation, from the MAD.
pub fn spread(values: &[f64], median_value: f64) -> f64 {
    SIGMAS_PER_MAD * median(values.iter().map(|value| (value - median_value).abs()))
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Returns the unbiased sample variance, or 0 for one value.
pub fn variance(values: &[f64]) -> f64 {
    let center = mean(values);
    values.iter().map(|value| (value - center).powi(2)).sum::<f64>() / (values.len() - 1).max(1) as f64
}

/// Returns the effective sample size, given the values' lag-1 autocorrelation.
pub fn effective_count(values: &[f64]) -> f64 {
    let (count, center) = (values.len() as f64, mean(values));
    let products: f64 = values.windows(2).map(|pair| (pair[0] - center) * (pair[1] - center)).sum();
    let correlation = products / (variance(values) * (count - 1.0)).max(f64::MIN_POSITIVE);
    // Independent values show this much autocorrelation by chance.
    if correlation < 1.5 / count.sqrt() {
        return count;
    }
    // This corrects the estimate's downward bias in short series.
    let correlation = (correlation + (1.0 + 3.0 * correlation) / count).min(1.0);
    (count * (1.0 - correlation) / (1.0 + correlation)).max(2.0)
}

/// Returns the value that a standard normal variable exceeds with probability `tail`, which is at most 0.5. It is within
/// 0.0005.
pub fn normal_critical_value(tail: f64) -> f64 {
    // This is Hastings's rational approximation.
    let t = (-2.0 * tail.ln()).sqrt();
    t - (2.515517 + t * (0.802853 + t * 0.010328)) / (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308)))
}

/// Returns the quantile of Student's t that has the tail probability of the normal quantile `z`. It is within 3% from
/// 3 degrees of freedom on.
pub fn student(z: f64, freedom: f64) -> f64 {
    let freedom = freedom.max(1.0);
    // This is Wallace's approximation, solved for t.
    let scaled = z * (8.0 * freedom + 3.0) / (8.0 * freedom + 1.0);
    (freedom * (scaled * scaled / freedom).exp_m1()).sqrt()
}

/// Returns Welch's margin of error for the difference of two means. Each side is a variance and a sample size.
pub fn margin_of_difference(sides: [(f64, f64); 2], z: f64) -> f64 {
    let errors = sides.map(|(variance, count)| variance / count);
    let weights: f64 = (0..2).map(|side| errors[side].powi(2) / (sides[side].1 - 1.0).max(1.0)).sum();
    let error = errors[0] + errors[1];
    if weights > 0.0 { student(z, error * error / weights) * error.sqrt() } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn student_agrees_with_the_tables() {
        let table = [(1.96, 3.0, 3.182), (1.96, 10.0, 2.228), (2.576, 5.0, 4.032), (3.291, 20.0, 3.850)];
        for (z, freedom, t) in table {
            assert!((student(z, freedom) / t - 1.0).abs() < 0.03, "{} is not {t}", student(z, freedom));
        }
    }

    #[test]
    fn normal_critical_values_agree_with_the_tables() {
        for (tail, z) in [(0.025, 1.96), (0.0125, 2.2414), (0.0005, 3.2905), (1e-6, 4.7534)] {
            assert!((normal_critical_value(tail) - z).abs() < 5e-4, "{tail}");
        }
    }

    #[test]
    fn a_median_lies_between_the_middle_values() {
        assert_eq!((median([4.0, 1.0, 9.0, 2.0]), median([3.0]), median([5.0, -1.0, 2.0])), (3.0, 3.0, 2.0));
    }
}
