//! Simulates benchmark results from a seed. The tests and Skink's own benchmark measure error rates on them.

use std::f64::consts::TAU;

use fastrand::Rng;

/// A benchmark with a fast and a slow mode.
#[derive(Clone, Copy, Debug)]
pub struct Benchmark {
    pub fast: f64,
    /// `gap` is how much slower the slow mode is, and `noise` the standard deviation within a mode. Both are
    /// fractions of a value.
    pub gap: f64,
    pub noise: f64,
    pub slow_share: f64,
    /// The probability that a run keeps the previous run's mode instead of drawing a new one.
    pub memory: f64,
    /// The probability that a run is disturbed, and takes up to twice as long.
    pub outliers: f64,
}

impl Benchmark {
    pub const ONE_MODE: Self =
        Benchmark { fast: 100.0, gap: 0.3, noise: 0.02, slow_share: 0.0, memory: 0.0, outliers: 0.0 };
    pub const TWO_MODES: Self = Benchmark { slow_share: 0.5, ..Self::ONE_MODE };

    /// Makes two equally frequent modes, each of which persists to the next run with probability `stay`.
    pub fn sticky(stay: f64) -> Self {
        Benchmark { memory: 2.0 * stay - 1.0, ..Self::TWO_MODES }
    }

    pub fn times(self, factor: f64) -> Self {
        Benchmark { fast: self.fast * factor, ..self }
    }
}

pub struct Machine {
    pub random: Rng,
    is_slow: Option<bool>,
}

impl Machine {
    pub fn new(seed: u64) -> Self {
        Machine { random: Rng::with_seed(seed), is_slow: None }
    }

    pub fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.random.f64()).ln()).sqrt() * (TAU * self.random.f64()).cos()
    }

    pub fn run(&mut self, benchmark: Benchmark) -> f64 {
        let kept = self.is_slow.filter(|_| self.random.f64() < benchmark.memory);
        let is_slow = *self.is_slow.insert(kept.unwrap_or_else(|| self.random.f64() < benchmark.slow_share));
        let disturbance = if self.random.f64() < benchmark.outliers { self.random.f64() } else { 0.0 };
        let factors = [f64::from(is_slow) * benchmark.gap, benchmark.noise * self.normal(), disturbance];
        factors.iter().fold(benchmark.fast, |value, factor| value * (1.0 + factor))
    }

    /// Multiplies the values by a random walk, whose steps have the standard deviation `step`, as a fraction.
    pub fn wandering(&mut self, mut values: Vec<f64>, step: f64) -> Vec<f64> {
        let mut level = 0.0;
        for value in &mut values {
            level += step * self.normal();
            *value *= f64::exp(level);
        }
        values
    }

    /// Runs each benchmark in turn, the given number of times.
    pub fn series(&mut self, parts: &[(Benchmark, usize)]) -> Vec<f64> {
        let runs = parts.iter().flat_map(|&(benchmark, count)| std::iter::repeat_n(benchmark, count));
        runs.map(|benchmark| self.run(benchmark)).collect()
    }
}
