//! Confidence intervals.

/// The probability that either interval ever excludes the true change.
pub const ERROR_RATE: f64 = 0.05;

/// A confidence interval for a change in the metric. Its bounds may be infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub estimate: f64,
    pub high: f64,
}

impl Interval {
    pub(super) fn around(estimate: f64, margin: f64) -> Self {
        Interval { low: estimate - margin, estimate, high: estimate + margin }
    }

    /// Maps the interval through a monotonic function.
    pub(super) fn map(self, function: impl Fn(f64) -> f64) -> Self {
        let (one, other) = (function(self.low), function(self.high));
        Interval { low: one.min(other), estimate: function(self.estimate), high: one.max(other) }
    }
}
