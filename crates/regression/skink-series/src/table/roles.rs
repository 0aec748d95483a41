//! Decides what each column of a table holds, from its heading or else from its cells. Each role claims a column in
//! turn, and the remaining numeric columns are results.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};

use super::cells::Table;
use super::headings::{self, COUNTERS, DIRECTIONS, NAMES, REVISIONS, TIMES, UNITS, plain};
use crate::Options;
use crate::number::Written;
use crate::order::are_hashes;
use crate::time::Time;

#[derive(Default)]
pub struct Roles {
    pub revision: Option<usize>,
    pub time: Option<usize>,
    /// The column with the time of day, if that is separate from the date.
    pub clock: Option<usize>,
    /// The column that numbers the rows.
    pub counter: Option<usize>,
    /// In long form, these columns together name a row's benchmark.
    pub names: Vec<usize>,
    /// The columns of settings, such as a branch or a parameter, that have several values. Each value has its own series.
    pub settings: Vec<usize>,
    pub unit: Option<usize>,
    pub better: Option<usize>,
    pub values: Vec<usize>,
    pub(super) unused: Vec<usize>,
}

/// The columns that have no role yet.
struct UnassignedColumns<'a> {
    table: &'a Table,
    columns: Vec<usize>,
}

impl UnassignedColumns<'_> {
    fn take(&mut self, fits: impl Fn(usize) -> bool) -> Option<usize> {
        let index = self.columns.iter().position(|&column| fits(column))?;
        Some(self.columns.remove(index))
    }

    fn take_headed(&mut self, headings: &[&str], fits: impl Fn(usize) -> bool) -> Option<usize> {
        let table = self.table;
        headings.iter().find_map(|heading| {
            self.take(|column| plain(&table.headings[column]) == *heading && fits(column))
        })
    }

    /// Takes the columns that an option names.
    fn take_chosen<'h>(&mut self, headings: impl IntoIterator<Item = &'h String>) -> Result<Vec<usize>> {
        let all = &self.table.headings;
        let find = |heading: &String| {
            let exact = all.iter().position(|own| own == heading);
            exact
                .or_else(|| all.iter().position(|own| plain(own) == plain(heading)))
                .with_context(|| format!("it has no column {heading}. Its columns are: {}", all.join(", ")))
        };
        let chosen = headings.into_iter().map(find).collect::<Result<Vec<_>>>()?;
        self.columns.retain(|column| !chosen.contains(column));
        Ok(chosen)
    }
}

impl Roles {
    pub fn of(table: &Table, options: &Options) -> Result<Self> {
        let mut free = UnassignedColumns { table, columns: (0..table.headings.len()).collect() };
        let mostly = |column, fits: &dyn Fn(&str) -> bool| {
            let cells = table.filled(column).take(1000);
            2 * cells.clone().filter(|text| fits(text)).count() >= cells.count()
        };
        let has_numbers =
            |column| mostly(column, &|text| Written::find(text).is_some() || text.parse::<f64>().is_ok());
        let has_dates = |column| mostly(column, &|text| Time::parse_either_way(text).is_some());
        let is_filled = |column| table.filled(column).next().is_some();
        let has_fractions = |column| table.filled(column).any(|text| text.contains(['.', ',']));
        let is_only_result = |column| {
            has_numbers(column)
                && (0..table.headings.len()).all(|other| other == column || !has_numbers(other))
        };
        // A column headed `time` or `build` may also hold a duration, which is a result.
        let measures = |column: usize| match &*plain(&table.headings[column]) {
            "time" | "build" => {
                is_only_result(column)
                    || has_numbers(column) && !is_monotonic(table, column) && has_fractions(column)
            }
            _ => false,
        };

        free.take_chosen(&options.ignored_columns)?;
        let mut roles = Roles {
            revision: free.take_chosen(&options.revision_column)?.pop(),
            time: free.take_chosen(&options.time_column)?.pop(),
            names: free.take_chosen(&options.name_column)?,
            values: free.take_chosen(&options.value_columns)?,
            unit: free.take_headed(UNITS, |_| true),
            better: free.take_headed(DIRECTIONS, |_| true),
            settings: free.take_chosen(&options.split_columns)?,
            ..Roles::default()
        };
        roles.revision = (roles.revision.or_else(|| free.take_headed(REVISIONS, |column| !measures(column))))
            .or_else(|| free.take(|column| are_hashes(table.filled(column))));
        let is_time = |column| {
            !measures(column) && (has_dates(column) || !has_numbers(column)) && !is_clock(table, column)
        };
        roles.time = (roles.time.or_else(|| free.take_headed(TIMES, is_time)))
            .or_else(|| free.take(|column| is_filled(column) && has_dates(column) && !has_numbers(column)));
        roles.clock = roles.time.and_then(|_| free.take(|column| is_clock(table, column)));
        while options.name_column.is_none()
            && let Some(name) = free.take_headed(NAMES, |column| !is_filled(column) || !has_numbers(column))
        {
            roles.names.push(name);
        }
        roles.names.retain(|&column| is_filled(column) || table.rows.is_empty());
        roles.names.sort_unstable();

        let is_counter = |column: usize| {
            let heading = plain(&table.headings[column]);
            let is_unnamed = heading.is_empty() || heading == "unnamed0";
            let is_named = [COUNTERS, TIMES, REVISIONS].concat().contains(&&*heading);
            let counts = is_monotonic(table, column) && !has_fractions(column);
            is_filled(column)
                && !is_only_result(column)
                && (is_named && !measures(column) && (heading != "time" || counts) || is_unnamed && counts)
        };
        roles.counter =
            free.take(|column| is_counter(column) && has_numbers(column) && is_monotonic(table, column));
        let has_results = |&column: &usize| {
            has_numbers(column) && !is_counter(column) && (is_filled(column) || table.rows.is_empty())
        };
        let is_setting = |column: usize| {
            let heading = &table.headings[column];
            !is_only_result(column)
                && !table.lists.contains(&column)
                && (headings::is_setting(heading) && !has_numbers(column)
                    || headings::is_parameter(heading)
                    || headings::is_size(heading) && is_swept(table, column, roles.revision.or(roles.time)))
        };
        let (settings, others): (Vec<_>, Vec<_>) =
            free.columns.iter().partition(|&&column| is_setting(column));
        roles.settings.extend(settings.into_iter().filter(|&column| table.varies(column)));
        if roles.values.is_empty() {
            (roles.values, roles.unused) = others.iter().partition(|column| has_results(column));
            roles.keep_results(table);
        } else {
            roles.unused = others;
        }
        roles.unused.retain(|&column| is_filled(column));
        Ok(roles)
    }

    /// Moves the numeric columns that only describe the results to `unused`.
    fn keep_results(&mut self, table: &Table) {
        let is_result = |&column: &usize| {
            let heading = &table.headings[column];
            let is_count = headings::is_count(heading) && table.filled(column).all(is_whole);
            table.lists.contains(&column) || !is_count && !headings::is_spread(heading)
        };
        if self.values.iter().any(is_result) {
            self.unused.extend(self.values.extract_if(.., |column| !is_result(column)));
        }
        // If a table in long form has a `value` column, its other numeric columns are metadata.
        let value = self.values.iter().position(|&column| headings::is_value(&table.headings[column]));
        if let Some(index) = value.filter(|_| !self.names.is_empty()) {
            let value = self.values.remove(index);
            self.unused.extend(std::mem::replace(&mut self.values, vec![value]));
        }
    }

    pub fn note(&self, table: &Table) -> Option<String> {
        let unused = Vec::from_iter(self.unused.iter().map(|&column| &*table.headings[column]));
        (!unused.is_empty()).then(|| format!("These columns were not used: {}.", unused.join(", ")))
    }
}

fn is_whole(text: &str) -> bool {
    crate::number::parse(text).is_none_or(|number| number.fract() == 0.0)
}

fn is_monotonic(table: &Table, column: usize) -> bool {
    let numbers = Vec::from_iter(table.filled(column).filter_map(crate::number::parse));
    numbers.is_sorted() || numbers.iter().rev().is_sorted()
}

fn is_clock(table: &Table, column: usize) -> bool {
    let is_time_of_day =
        |text: &str| text.contains(':') && Time::parse_either_way(&format!("2000-01-01 {text}")).is_some();
    table.filled(column).next().is_some() && table.filled(column).all(is_time_of_day)
}

/// Whether a column behaves as a parameter: nearly every revision has the same several values.
fn is_swept(table: &Table, column: usize, revision: Option<usize>) -> bool {
    let mut by_revision = HashMap::<&str, HashSet<&str>>::new();
    for row in &table.rows {
        by_revision.entry(revision.map_or("", |it| row.cell(it))).or_default().insert(row.cell(column));
    }
    let count = HashSet::<&str>::from_iter(table.filled(column)).len();
    let complete = by_revision.values().filter(|values| values.len() >= count).count();
    count > 1 && 2 * count <= table.rows.len() && 2 * complete > by_revision.len()
}
