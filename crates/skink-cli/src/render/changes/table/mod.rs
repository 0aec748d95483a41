//! A comparison of many benchmarks. Text, JSON and Markdown all render [`ComparisonTable`].
//!
//! Its strings hold a user's text as it is, so each renderer must escape them.

mod json;
mod markdown;
mod text;

use skink_compare::Outcome;
use skink_profile::text::counted;
use skink_series::pair::Pair;
use skink_stats::compare::{ERROR_RATE, Measure, Verdict};
use skink_stats::summary::{mean, median};

pub use self::json::table_json;
pub use self::markdown::table_markdown;
pub use self::text::table_text;
use super::comparison_json::better_name;
use super::quantities::before_and_after;
use super::words::{Meaning, signed_percent};

const TITLES: [&str; 8] = ["Change", "Interval", "Base", "New", "Values", "Better", "Verdict", "Benchmark"];
/// The verdicts in the order of the rows, each with its word.
const VERDICTS: [(Verdict, &str); 4] = [
    (Verdict::Regression, "regression"),
    (Verdict::Improvement, "improvement"),
    (Verdict::Inconclusive, "inconclusive"),
    (Verdict::NoChange, "no change"),
];

pub struct ComparisonTable {
    names: [String; 2],
    /// The largest regression comes first.
    rows: Vec<TableRow>,
    warnings: Vec<String>,
}

pub enum TableRow {
    Judged {
        name: String,
        outcome: Box<Outcome>,
    },
    /// A side lacks the benchmark, or has too few values.
    Skipped(Pair),
}

impl ComparisonTable {
    pub fn new(names: [String; 2], mut rows: Vec<TableRow>, warnings: Vec<String>) -> Self {
        let place = |row: &TableRow| match row {
            TableRow::Judged { outcome, .. } => {
                (rank(outcome.comparison.verdict), -outcome.comparison.interval().estimate.abs())
            }
            TableRow::Skipped(_) => (VERDICTS.len(), 0.0),
        };
        rows.sort_by(|one, other| {
            let (one, other) = (place(one), place(other));
            one.0.cmp(&other.0).then(one.1.total_cmp(&other.1))
        });
        ComparisonTable { names, rows, warnings }
    }

    /// Returns the first row's verdict, or `None` if no benchmark was judged.
    pub fn verdict(&self) -> Option<Verdict> {
        self.verdicts().next()
    }

    fn verdicts(&self) -> impl Iterator<Item = Verdict> {
        self.rows.iter().filter_map(|row| match row {
            TableRow::Judged { outcome, .. } => Some(outcome.comparison.verdict),
            TableRow::Skipped(_) => None,
        })
    }

    fn conclusion(&self) -> String {
        let counts = VERDICTS.map(|(verdict, word)| {
            let count = self.verdicts().filter(|&own| own == verdict).count();
            (count > 0).then(|| match verdict {
                Verdict::Regression | Verdict::Improvement => counted(count, word),
                Verdict::Inconclusive => format!("{count} {word}"),
                Verdict::NoChange => format!("{count} unchanged"),
            })
        });
        let judged = self.verdicts().count();
        let skipped = (judged < self.rows.len()).then(|| format!("{} not judged", self.rows.len() - judged));
        let tally = Vec::from_iter(counts.into_iter().chain([skipped]).flatten()).join(", ");
        let confidence = 100.0 * (1.0 - ERROR_RATE);
        let intervals = match judged {
            0 => String::new(),
            1 => format!(" The interval has {confidence:.0}% confidence."),
            _ => format!(" The {judged} intervals together have {confidence:.0}% confidence."),
        };
        format!("{}: {tally}.{intervals}", counted(self.rows.len(), "benchmark"))
    }
}

impl TableRow {
    /// Returns the cells under [`TITLES`]. Base and new are medians or means, whichever the verdict rests on.
    fn cells(&self) -> [String; 8] {
        let (name, values, meaning) = self.parts();
        let is_median =
            matches!(self, TableRow::Judged { outcome, .. } if outcome.comparison.measure == Measure::Median);
        let typical = |own: &[f64]| if is_median { median(own.iter().copied()) } else { mean(own) };
        let typical = match values {
            [[], own] | [own, []] => [typical(own); 2],
            _ => values.map(typical),
        };
        let [base, new] = before_and_after(typical, meaning);
        let [base, new] = [(base, values[0]), (new, values[1])]
            .map(|(text, own)| if own.is_empty() { String::new() } else { text });
        let (change, interval, verdict) = match self {
            TableRow::Judged { outcome, .. } => {
                let (it, verdict) = (outcome.comparison.interval(), outcome.comparison.verdict);
                let is_bounded = it.low.is_finite() && it.high.is_finite();
                let interval = is_bounded.then(|| [it.low, it.high].map(signed_percent).join(" to "));
                (signed_percent(it.estimate), interval.unwrap_or_default(), VERDICTS[rank(verdict)].1)
            }
            TableRow::Skipped(pair) => {
                let has_change = typical[0] != 0.0 && values.iter().all(|own| !own.is_empty());
                let change =
                    has_change.then(|| signed_percent(100.0 * (typical[1] - typical[0]) / typical[0].abs()));
                (change.unwrap_or_default(), String::new(), reason(pair))
            }
        };
        let counts = format!("{}, {}", values[0].len(), values[1].len());
        let [better, verdict, name] = [better_name(meaning.better), verdict, name].map(str::to_owned);
        [change, interval, base, new, counts, better, verdict, name]
    }

    fn parts(&self) -> (&str, [&[f64]; 2], Meaning<'_>) {
        match self {
            TableRow::Judged { name, outcome } => {
                let unit = outcome.sides[1].traits.unit.as_deref();
                let values = outcome.sides.each_ref().map(|side| &side.values[..]);
                (name, values, Meaning { unit, better: outcome.question.better })
            }
            TableRow::Skipped(Pair { name, traits, values, .. }) => {
                let better = traits.better.unwrap_or_default();
                (name, values.each_ref().map(Vec::as_slice), Meaning { unit: traits.unit.as_deref(), better })
            }
        }
    }
}

fn rank(verdict: Verdict) -> usize {
    VERDICTS.iter().take_while(|(own, _)| *own != verdict).count()
}

/// Says why a benchmark was not judged.
fn reason(pair: &Pair) -> &'static str {
    match pair.values.each_ref().map(Vec::len) {
        [0, _] => "only in new",
        [_, 0] => "only in base",
        _ => "too few values",
    }
}
