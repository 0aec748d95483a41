//! What `compare` found, and its verdict in words. Text, JSON and HTML all render these values.

use skink_compare::{Cause, Outcome};
use skink_stats::Better;
use skink_stats::compare::{ERROR_RATE, Measure, Verdict};

use super::words::{Meaning, capitalized, signed_percent};

pub struct Compared {
    pub names: [String; 2],
    /// It is `None` for stored results.
    pub metric: Option<&'static str>,
    pub outcome: Outcome,
    pub cause: Option<anyhow::Result<Cause>>,
}

pub struct Conclusion {
    /// One sentence with the verdict, the change and its interval.
    pub headline: String,
    /// One sentence on how the modes changed, if there are several. It may hold a user's unit.
    pub modes: Option<String>,
}

impl Conclusion {
    pub fn of(outcome: &Outcome, metric: Option<&str>) -> Self {
        let Outcome { sides, question, comparison, shift } = outcome;
        let meaning = Meaning { unit: sides[1].traits.unit.as_deref(), better: question.better };
        let word = match comparison.verdict {
            Verdict::Regression => "Regression".to_owned(),
            Verdict::Improvement => "Improvement".to_owned(),
            Verdict::NoChange => format!("No change beyond {}%", question.threshold_percent),
            Verdict::Inconclusive => "Inconclusive".to_owned(),
        };
        let subject = match metric {
            Some("wall") => "wall time",
            Some("cpu") => "CPU time",
            Some("memory") => "peak memory",
            Some("allocated") => "allocated memory",
            _ if question.better == Better::Higher => "score",
            _ => "value",
        };
        let (interval, measure) =
            (comparison.interval(), if comparison.measure == Measure::Mean { "mean" } else { "median" });
        let [low, estimate, high] = [interval.low, interval.estimate, interval.high].map(signed_percent);
        let range = if interval.high.is_finite() {
            format!("{:.0}% interval {low} to {high}", 100.0 * (1.0 - ERROR_RATE))
        } else {
            "too few runs for an interval".to_owned()
        };
        let modes = meaning.shift(shift).filter(|_| comparison.verdict != Verdict::NoChange);
        let headline = if interval.estimate.is_finite() {
            format!("{word}: {estimate} in {measure} {subject} ({range}).")
        } else {
            format!("{word}: the {measure} {subject} changed from zero, so the change has no percentage.")
        };
        Conclusion { headline, modes: modes.map(|text| capitalized(&text) + ".") }
    }
}
