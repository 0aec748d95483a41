//! What `alerts` says about a history. Text, JSON, Markdown and HTML all render this value.
//!
//! Its strings hold a user's text as it is, so each renderer must escape them.

use skink_profile::text::counted;
use skink_series::Point;
use skink_series::alerts::{Alert, Checked, Summary, summaries};

use super::doubts;
use super::words::{Meaning, capitalized, signed_percent};

const SHORT_HASH: usize = 12;

pub struct AlertsReport<'a> {
    pub series: &'a [Checked],
    /// The oldest comes first.
    pub groups: Vec<Group<'a>>,
    pub conclusion: String,
    /// A sentence that names the benchmarks which were not searched.
    skipped: Option<String>,
    /// Sentences on what the histories cannot tell.
    doubts: Vec<String>,
    pub warnings: &'a [String],
}

/// The alerts of all benchmarks at one revision. There is at least one.
pub struct Group<'a> {
    pub heading: String,
    pub rows: Vec<Row<'a>>,
}

pub struct Row<'a> {
    pub series: &'a Checked,
    pub alert: &'a Alert,
    /// How the modes changed, and which other alert undoes this one. It may be empty.
    pub remarks: String,
}

impl<'a> AlertsReport<'a> {
    pub fn of(series: &'a [Checked], warnings: &'a [String]) -> Self {
        let group = |summary: Summary<'a>| Group { heading: heading(&summary), rows: rows(&summary) };
        let groups = summaries(series).into_iter().map(group).collect();
        AlertsReport {
            series,
            groups,
            conclusion: conclusion(series),
            skipped: skipped(series),
            doubts: doubts::sentences(series),
            warnings,
        }
    }

    pub fn footnotes(&self) -> impl Iterator<Item = &String> {
        self.skipped.iter().chain(&self.doubts).chain(self.warnings)
    }
}

impl<'a> Row<'a> {
    pub fn of(series: &'a Checked, alert: &'a Alert) -> Self {
        let at =
            |index: usize| revision(&series.series.points[index]).unwrap_or_else(|| format!("point {index}"));
        let [undone, undoes] = if alert.is_regression {
            ["recovered at", "undoes the improvement at"]
        } else {
            ["lost again at", "recovers from the regression at"]
        };
        let is_wide = alert.change.range.start() != alert.change.range.end();
        let remarks = [
            is_wide.then(|| format!("most likely at {}", at(alert.change.index))),
            meaning(series).shift(&alert.change.shift),
            alert.undone_at.map(|index| format!("{undone} {}", at(index))),
            alert.change.undoes.map(|index| format!("{undoes} {}", at(index))),
            (!alert.is_new).then(|| "not new".to_owned()),
        ];
        Row { series, alert, remarks: Vec::from_iter(remarks.into_iter().flatten()).join("; ") }
    }

    /// Returns the change, its direction, the benchmark, the values before and after, and the remarks.
    pub fn cells(&self) -> [String; 6] {
        let (shift, name) = (&self.alert.change.shift, self.series.series.name.clone());
        let direction = if self.alert.is_regression { "regression" } else { "improvement" };
        let [before, after] = super::quantities::before_and_after(shift.typical, meaning(self.series));
        [signed_percent(shift.percent), direction.to_owned(), name, before, after, self.remarks.clone()]
    }
}

/// Returns the range in which a summary's changes lie, or `None` if their ranges differ.
fn common_range(summary: &Summary) -> Option<String> {
    let mut ranges = summary.iter().map(|(series, alert)| doubts::range(series, &alert.change));
    ranges.next().filter(|first| ranges.all(|range| range == *first))
}

/// A row names its own range if the heading does not.
fn rows<'a>(summary: &Summary<'a>) -> Vec<Row<'a>> {
    let mut rows = Vec::from_iter(summary.iter().map(|&(series, alert)| Row::of(series, alert)));
    if common_range(summary).is_none() {
        for Row { series, alert, remarks } in &mut rows {
            let separator = if remarks.is_empty() { "" } else { "; " };
            *remarks = format!("in {}{separator}{remarks}", doubts::range(series, &alert.change));
        }
    }
    rows
}

fn heading(summary: &Summary) -> String {
    let (series, alert) = summary[0];
    let [_, after] = series.around(alert);
    let range = match (common_range(summary), revision(after)) {
        (Some(range), Some(_)) => range,
        (Some(range), None) => capitalized(&range),
        (None, Some(likeliest)) => format!("Around {likeliest}"),
        (None, None) => format!("Around point {}", alert.change.index),
    };
    let date = after.time.map_or(String::new(), |time| format!(", {:.10}", time.to_string()));
    format!("{range}{date}: {}", tally(summary.iter().map(|&(_, alert)| alert)))
}

fn conclusion(checked: &[Checked]) -> String {
    let searched = || checked.iter().filter(|series| series.skipped.is_none());
    let points: usize = searched().map(|series| series.series.points.len()).sum();
    let alerts = || checked.iter().flat_map(|series| &series.alerts);
    let new = if alerts().all(|alert| alert.is_new) {
        String::new()
    } else {
        format!(" New: {}.", tally(alerts().filter(|alert| alert.is_new)))
    };
    let directions = super::quantities::directions(checked).map_or(String::new(), |text| format!(" {text}"));
    format!(
        "{} with {}: {}.{new}{directions}",
        counted(searched().count(), "benchmark"),
        counted(points, "point"),
        tally(alerts())
    )
}

fn skipped(checked: &[Checked]) -> Option<String> {
    const NAMED: usize = 5;
    let all = Vec::from_iter(
        checked.iter().filter_map(|series| Some(format!("{} ({})", series.series.name, series.skipped?))),
    );
    let more = if all.len() > NAMED { format!(", and {} more", all.len() - NAMED) } else { String::new() };
    (!all.is_empty()).then(|| format!("Not searched: {}{more}.", all[..all.len().min(NAMED)].join(", ")))
}

pub fn meaning(series: &Checked) -> Meaning<'_> {
    Meaning { unit: series.series.traits.unit.as_deref(), better: series.better }
}

fn tally<'a>(alerts: impl Iterator<Item = &'a Alert>) -> String {
    let (regressions, improvements): (Vec<_>, Vec<_>) = alerts.partition(|alert| alert.is_regression);
    let parts = [(regressions.len(), "regression"), (improvements.len(), "improvement")];
    let parts = Vec::from_iter(
        parts.into_iter().filter(|&(count, _)| count > 0).map(|(count, noun)| counted(count, noun)),
    );
    if parts.is_empty() { "no alerts".to_owned() } else { parts.join(" and ") }
}

pub fn revision(point: &Point) -> Option<String> {
    let is_long_hash = |name: &str| name.len() >= 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    point
        .revision
        .as_deref()
        .map(|name| if is_long_hash(name) { &name[..SHORT_HASH] } else { name }.to_owned())
}
