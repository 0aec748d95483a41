//! Finds the columns of settings, such as a branch or a parameter, in which each value has its own series.
//!
//! A heading is not enough. A `branch` may be renamed or be new for each commit, and `threads` may be measured. So a
//! column splits a benchmark only if its values coexist in a revision, or interleave over time.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexMap;
use skink_stats::changes::LEAST_POINTS;
use skink_stats::compare::LEAST_VALUES;

use super::{Roles, Row, Table, headings};
use crate::{Options, number, unit};

pub enum Finding {
    /// Each value has its own series.
    Splits,
    /// The column is a setting that has one value for each benchmark.
    Constant,
    /// The column is a setting whose values follow each other in one history.
    Changes,
    /// The column is no result, and matters only if the results depend on it.
    Describes,
    /// The column is not a setting.
    Other,
}

/// A column's values for one benchmark: a list for each revision, the oldest first.
type Values<'a> = Vec<Vec<&'a str>>;

pub struct Finder<'a> {
    table: &'a Table,
    options: &'a Options,
    /// The rows, oldest first. Most tables have no column that needs them.
    rows: OnceCell<Vec<&'a Row>>,
}

impl<'a> Finder<'a> {
    pub fn new(table: &'a Table, options: &'a Options) -> Self {
        Finder { table, options, rows: OnceCell::new() }
    }

    /// Judges a column, given the settings that `roles` already has.
    pub fn judge(&self, column: usize, has_numbers: bool, roles: &Roles) -> Finding {
        let heading = &self.table.headings[column];
        let is_version = headings::is_version(heading);
        let is_declared = headings::is_declared_parameter(heading);
        let is_parameter = headings::is_parameter(heading);
        if !(is_version || is_declared || is_parameter || headings::is_setting(heading) && !has_numbers) {
            return if has_numbers { self.judge_numbers(column, roles) } else { Finding::Other };
        }
        let all = self.values(column, roles);
        let splits = if roles.revision.or(roles.time).is_none() {
            // A long list in which each row has its own branch is a history.
            let is_history = |cells: &[&str]| cells.len() >= LEAST_POINTS && distinct(cells) == cells.len();
            let mut varying = all.iter().flatten().filter(|cells| distinct(cells) > 1);
            varying.any(|cells| is_declared || is_parameter || !is_history(cells))
        } else if is_parameter && has_numbers {
            let (repeats, chances) = repeated_sweeps(&all);
            4 * repeats >= 3 * chances && all.iter().flatten().any(|cells| is_balanced(cells))
                || all.iter().any(|values| is_cyclic(&values.concat()))
        } else {
            all.iter().any(|values| coexist(values) || interleave(values))
        };
        if splits {
            Finding::Splits
        } else if all.iter().all(|values| distinct(&values.concat()) <= 1) {
            Finding::Constant
        } else if is_version {
            Finding::Describes
        } else {
            Finding::Changes
        }
    }

    /// Numbers under any heading are a parameter if revision after revision has the same several values.
    fn judge_numbers(&self, column: usize, roles: &Roles) -> Finding {
        let heading = &self.table.headings[column];
        if headings::is_size(heading) && self.has_all_values(column, roles) {
            return Finding::Splits;
        }
        let cells = Vec::from_iter(self.table.filled(column));
        let is_result = headings::is_value(heading) || unit::in_heading(heading).is_some();
        if is_result || headings::is_incidental(heading) || LEAST_VALUES * distinct(&cells) > cells.len() {
            return Finding::Other;
        }
        let numbers = HashSet::<_>::from_iter(cells.iter().copied());
        let numbers = Vec::from_iter(numbers.into_iter().filter_map(number::parse));
        let [least, most] =
            [f64::min, f64::max].map(|pick| numbers.iter().copied().reduce(pick).unwrap_or(0.0));
        let are_whole = numbers.iter().all(|number| number.fract() == 0.0);
        let are_consecutive = are_whole && most - least < numbers.len() as f64;
        let all = self.values(column, roles);
        let (repeats, chances) = repeated_sweeps(&all);
        let is_swept = all.iter().any(|values| values.len() > LEAST_VALUES) && chances >= LEAST_VALUES;
        if is_swept && 4 * repeats >= 3 * chances {
            // 1, 2, 3 may also number the replicates.
            return if are_consecutive { Finding::Describes } else { Finding::Splits };
        }
        // One side of a comparison has a single revision, in which a parameter follows the loops of a script.
        let is_looped = |values: &Values| {
            let cells = values.concat();
            let blocks = cells.chunk_by(|one, next| one == next).count();
            is_cyclic(&cells)
                || is_balanced(&cells) && blocks == distinct(&cells) && cells.len() >= LEAST_VALUES * blocks
        };
        let is_wide = are_whole && !are_consecutive && most >= 1.5 * least;
        if self.options.replicates && is_wide && all.iter().all(is_looped) {
            Finding::Splits
        } else {
            Finding::Other
        }
    }

    /// Whether most revisions have every value of a column.
    fn has_all_values(&self, column: usize, roles: &Roles) -> bool {
        let mut by_revision = HashMap::<&str, HashSet<&str>>::new();
        for row in &self.table.rows {
            by_revision.entry(revision(row, roles)).or_default().insert(row.cell(column));
        }
        let count = HashSet::<&str>::from_iter(self.table.filled(column)).len();
        let complete = by_revision.values().filter(|values| values.len() >= count).count();
        count > 1 && 2 * count <= self.table.rows.len() && 2 * complete > by_revision.len()
    }

    fn values(&self, column: usize, roles: &Roles) -> Vec<Values<'a>> {
        let mut benchmarks = HashMap::<Vec<&str>, IndexMap<&str, Vec<&str>>>::new();
        // A bad date is reported when the rows are read.
        let rows = self.rows.get_or_init(|| match self.table.in_order(roles, self.options) {
            Ok(rows) => rows.into_iter().map(|(row, _)| row).collect(),
            Err(_) => self.table.rows.iter().collect(),
        });
        for row in rows {
            let Some(cell) = row.result(column) else { continue };
            let name = roles.names.iter().chain(&roles.settings).map(|&part| row.cell(part)).collect();
            benchmarks.entry(name).or_default().entry(revision(row, roles)).or_default().push(cell);
        }
        benchmarks.into_values().map(|revisions| revisions.into_values().collect()).collect()
    }
}

fn revision<'a>(row: &'a Row, roles: &Roles) -> &'a str {
    roles.revision.or(roles.time).map_or("", |column| row.cell(column))
}

fn distinct(cells: &[&str]) -> usize {
    HashSet::<_>::from_iter(cells).len()
}

/// One revision with two values in a long history is where a branch was merged or renamed.
fn coexist(values: &Values) -> bool {
    let shared = values.iter().filter(|cells| distinct(cells) > 1).count();
    shared > 1
        || shared == 1 && (values.len() < LEAST_POINTS || values.last().is_some_and(|it| distinct(it) > 1))
}

/// Whether a value returns after a revision without it.
fn interleave(values: &Values) -> bool {
    let mut last_seen = HashMap::new();
    values.iter().enumerate().any(|(index, cells)| {
        cells.iter().any(|cell| last_seen.insert(cell, index).is_some_and(|last| last + 1 < index))
    })
}

fn counts<'a>(cells: &[&'a str]) -> BTreeMap<&'a str, usize> {
    let mut counts = BTreeMap::new();
    cells.iter().for_each(|&cell| *counts.entry(cell).or_default() += 1);
    counts
}

/// Whether there are several values, and each is as frequent as the others.
fn is_balanced(cells: &[&str]) -> bool {
    let counts = counts(cells);
    counts.len() > 1 && counts.values().all(|count| count * counts.len() == cells.len())
}

/// Whether several values repeat in a fixed order.
fn is_cyclic(cells: &[&str]) -> bool {
    let period = distinct(cells);
    period > 1 && cells.len() >= LEAST_VALUES * period && cells[period..] == cells[..cells.len() - period]
}

/// Counts the revisions that follow one with several values: those that have the same values, and all of them.
fn repeated_sweeps(all: &[Values]) -> (usize, usize) {
    let steps = all.iter().flat_map(|values| values.array_windows()).filter(|[one, _]| distinct(one) > 1);
    let repeats = steps.clone().filter(|[one, next]| counts(one).keys().eq(counts(next).keys()));
    (repeats.count(), steps.count())
}
