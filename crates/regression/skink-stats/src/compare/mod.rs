//! Decides whether one program is slower than another.
//!
//! The mean and the median each get a confidence interval, at half of the error rate (a Bonferroni correction). The
//! mean detects a slow mode that became more frequent. The median detects modes that moved, however far apart they
//! are and whatever outliers there are.

mod interval;
mod paired;
mod unpaired;

pub use self::interval::{ERROR_RATE, Interval};
use crate::Better;
use crate::scale::Scale;
use crate::summary::{mean, median, normal_critical_value};

/// The least number of values on each side. With fewer, no interval is informative.
pub const LEAST_VALUES: usize = 3;
/// A live comparison does not stop before this many rounds.
pub const LEAST_ROUNDS: usize = 10;

#[derive(Clone, Copy, Debug)]
pub struct Question {
    pub better: Better,
    pub threshold_percent: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Regression,
    Improvement,
    NoChange,
    Inconclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Mean,
    Median,
}

#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    pub verdict: Verdict,
    /// Whether the whole interval is on one side of the threshold, so that more runs are of no use.
    pub is_clear: bool,
    /// The statistic on which the verdict rests.
    pub measure: Measure,
    /// Both intervals are in percent. A change from zero is infinite.
    pub mean: Interval,
    pub median: Interval,
}

impl Comparison {
    /// Compares paired results, from rounds in which both programs ran in random order. The intervals are
    /// anytime-valid, so a caller may check after every round.
    pub fn of_rounds(base: &[f64], new: &[f64], question: Question) -> Self {
        let mut comparison = Self::by(base, new, question, |base, new| {
            let steps = paired::steps(base, new);
            [paired::mean_interval(&steps), paired::median_interval(&steps)]
        });
        comparison.is_clear &= base.len() >= LEAST_ROUNDS;
        comparison
    }

    /// Compares paired results once the budget is spent. A confidence sequence says little or nothing about a few rounds,
    /// so the mean then gets the interval for a fixed number of them. A caller must not use it to decide when to stop.
    pub fn of_all_rounds(base: &[f64], new: &[f64], question: Question) -> Self {
        Self::by(base, new, question, |base, new| {
            let steps = paired::steps(base, new);
            let sequential = paired::mean_interval(&steps);
            let is_too_few = steps.len() < LEAST_ROUNDS || sequential.high.is_infinite();
            let mean = if is_too_few { paired::final_mean_interval(&steps) } else { sequential };
            [mean, paired::median_interval(&steps)]
        })
    }

    /// Compares unpaired results, whose number must have been fixed in advance.
    pub fn of_lists(base: &[f64], new: &[f64], question: Question) -> Self {
        Self::of_table_row(base, new, question, 1)
    }

    /// Compares the unpaired results of one benchmark in a table of `rows`. The rows share the error rate (a Bonferroni
    /// correction), so [`ERROR_RATE`] bounds the probability that any interval of the table excludes its true change.
    pub fn of_table_row(base: &[f64], new: &[f64], question: Question, rows: usize) -> Self {
        // Each row has two intervals, and each interval two tails.
        let z = normal_critical_value(ERROR_RATE / (4 * rows.max(1)) as f64);
        Self::by(base, new, question, |base, new| {
            [unpaired::mean_interval(base, new, z), unpaired::median_interval(base, new, z)]
        })
    }

    pub fn interval(&self) -> Interval {
        match self.measure {
            Measure::Mean => self.mean,
            Measure::Median => self.median,
        }
    }

    fn by(
        base: &[f64],
        new: &[f64],
        question: Question,
        intervals: impl Fn(&[f64], &[f64]) -> [Interval; 2],
    ) -> Self {
        let scale = Scale::of(base.iter().chain(new));
        let (base, new) = (scale.levels(base), scale.levels(new));
        let in_percent = |steps: Interval, from: f64| steps.map(|step| scale.percent(from, step));
        let [of_mean, of_median] = intervals(&base, &new);
        let (mean, median) = (in_percent(of_mean, mean(&base)), in_percent(of_median, median(base)));
        let (verdict, is_clear, measure) = judge(mean, median, question);
        Comparison { verdict, is_clear, measure, mean, median }
    }
}

/// Says whether a tested program resembles a good or a bad one.
#[derive(Clone, Copy, Debug)]
pub struct Likeness {
    pub is_bad: bool,
    pub is_clear: bool,
    /// The change from the good program.
    pub percent: f64,
}

impl Likeness {
    /// Compares `tested` with `good` and with `bad`, to decide which it resembles. The question's threshold must be
    /// half of the change from good to bad, so that a regression in either comparison shows on which side of the
    /// midpoint `tested` lies. If that change is from zero, any other value is bad.
    pub fn of_rounds([good, tested, bad]: [&[f64]; 3], question: Question) -> Self {
        let question = Question { threshold_percent: question.threshold_percent.min(f64::MAX), ..question };
        let steps =
            [(good, tested), (tested, bad)].map(|(base, new)| Comparison::of_rounds(base, new, question));
        let [from_good, to_bad] = steps.map(|step| step.verdict == Verdict::Regression);
        let sizes = steps.map(|step| question.better.worsening(step.interval().estimate));
        let is_bad = if from_good == to_bad { sizes[0] > sizes[1] } else { from_good };
        Likeness { is_bad, is_clear: from_good || to_bad, percent: steps[0].interval().estimate }
    }
}

/// A change needs an interval that excludes zero, and an estimate beyond the threshold.
fn judge(mean: Interval, median: Interval, question: Question) -> (Verdict, bool, Measure) {
    let threshold = question.threshold_percent;
    let mut changes = Vec::new();
    for (verdict, sign) in [(Verdict::Regression, 1.0), (Verdict::Improvement, -1.0)] {
        let [mean, median] =
            [mean, median].map(|it| it.map(|change| sign * question.better.worsening(change)));
        // Users experience the mean, so the median cannot overrule it.
        let measures =
            [(Measure::Mean, mean), (Measure::Median, median)].into_iter().filter(|_| mean.high > threshold);
        let changed = measures.filter(|(_, it)| it.low > 0.0 && it.estimate > threshold);
        changes.extend(changed.map(|(measure, it)| (verdict, measure, it.low)));
    }
    match changes.into_iter().max_by(|one, other| one.2.total_cmp(&other.2)) {
        Some((verdict, measure, at_least)) => (verdict, at_least > threshold, measure),
        None if -threshold <= mean.low && mean.high <= threshold => (Verdict::NoChange, true, Measure::Mean),
        None => (Verdict::Inconclusive, false, Measure::Mean),
    }
}
