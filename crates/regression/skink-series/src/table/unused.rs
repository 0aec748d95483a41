//! Checks that the columns without a role do not matter. If a benchmark's results depend on one, such as the machine
//! that ran it, then pooling its rows would show a change in that column as a change in the program.

use std::collections::HashSet;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use skink_stats::Better;
use skink_stats::compare::{Comparison, LEAST_VALUES, Question, Verdict};

use super::{Roles, Table, headings, result};
use crate::alerts::DEFAULT_THRESHOLD_PERCENT;
use crate::number::Decimal;
use crate::unit;

/// The comparisons share their error rate as if there were this many times as many, so that noise is rarely refused.
const CAUTION: usize = 50;

/// The results of one benchmark that share a value in the unused column.
#[derive(Default)]
struct Group<'a> {
    values: Vec<f64>,
    first_revision: Option<&'a str>,
    has_several_revisions: bool,
}

/// A benchmark's first unit, and its groups.
type Groups<'a> = (&'a str, IndexMap<&'a str, Group<'a>>);

impl Table {
    pub(super) fn check_unused(&self, roles: &Roles, decimal: Decimal) -> Result<()> {
        let question = Question { better: Better::Lower, threshold_percent: DEFAULT_THRESHOLD_PERCENT };
        for &column in roles.unused.iter().filter(|&&column| self.may_be_setting(column)) {
            let benchmarks = self.groups(column, roles, decimal)?;
            let count = CAUTION * benchmarks.values().map(|(_, groups)| groups.len()).sum::<usize>();
            for (name, (_, groups)) in &benchmarks {
                // A value that belongs to a single revision describes that revision, as its message does.
                let is_setting =
                    |group: &Group| group.has_several_revisions || group.first_revision.is_none();
                let large = groups.iter().filter(|(_, it)| it.values.len() >= LEAST_VALUES && is_setting(it));
                let Some((usual, base)) = large.clone().max_by_key(|(_, it)| it.values.len()) else {
                    continue;
                };
                for (other, group) in large.filter(|(other, _)| *other != usual) {
                    let verdict =
                        Comparison::of_table_row(&base.values, &group.values, question, count).verdict;
                    if matches!(verdict, Verdict::Regression | Verdict::Improvement) {
                        let heading = &self.headings[column];
                        bail!(
                            "the results of {name} differ between {usual} and {other} in the column {heading}. Keep them apart with --split-by '{heading}', or pool them with --ignore-column '{heading}'"
                        );
                    }
                }
            }
        }
        Ok(())
    }

    /// A setting has few values. Another measurement, such as a minimum beside a mean, has many.
    fn may_be_setting(&self, column: usize) -> bool {
        let distinct = HashSet::<&str>::from_iter(self.filled(column)).len();
        let heading = &self.headings[column];
        let is_statistic = ["min", "max", "mean", "median"].contains(&&*headings::plain(heading));
        (2..=self.rows.len() / LEAST_VALUES).contains(&distinct)
            && !headings::is_incidental(heading)
            && !is_statistic
            && unit::in_heading(heading).is_none()
    }

    fn groups(&self, column: usize, roles: &Roles, decimal: Decimal) -> Result<IndexMap<String, Groups<'_>>> {
        let mut benchmarks = IndexMap::<String, Groups>::new();
        for row in self.rows.iter().filter(|row| !row.cell(column).is_empty()) {
            let revision = roles.revision.map(|revision| row.cell(revision));
            for &values in &roles.values {
                let Some(cell) = row.result(values) else { continue };
                let (value, unit) = result(cell, decimal)?;
                let unit = if unit.is_empty() {
                    roles.unit_of(values).map_or("", |unit| row.cell(unit))
                } else {
                    unit
                };
                let (first_unit, groups) =
                    benchmarks.entry(self.name(row, values, roles)?).or_insert((unit, IndexMap::new()));
                let group = groups.entry(row.cell(column)).or_default();
                group.values.push(value * unit::factor(unit, first_unit).unwrap_or(1.0));
                group.first_revision = group.first_revision.or(revision);
                group.has_several_revisions |= group.first_revision != revision;
            }
        }
        // In a file of one revision, every value belongs to that revision.
        if roles.revision.is_some_and(|revision| !self.varies(revision)) {
            let groups = benchmarks.values_mut().flat_map(|(_, groups)| groups.values_mut());
            groups.for_each(|group| group.first_revision = None);
        }
        Ok(benchmarks)
    }
}
