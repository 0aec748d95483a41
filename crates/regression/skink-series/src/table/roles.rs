//! Decides what each column of a table holds, from its heading or else from its cells. Each role claims a column in
//! turn, and the remaining numeric columns are results.

use anyhow::{Context, Result};

use super::cells::Table;
use super::headings::{self, COUNTERS, DIRECTIONS, NAMES, REVISIONS, TIMES, UNITS, plain};
use super::settings::{Finder, Finding};
use crate::number::Written;
use crate::order::are_hashes;
use crate::time::Time;
use crate::{Options, unit};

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
    /// Pairs of a column of results and the column, such as `time_unit`, that holds its unit.
    own_units: Vec<(usize, usize)>,
    pub better: Option<usize>,
    pub values: Vec<usize>,
    pub(super) unused: Vec<usize>,
    /// The columns of settings whose values follow each other in one series.
    pooled: Vec<usize>,
    /// Whether a benchmark's name includes the heading of its column.
    pub(super) names_have_headings: bool,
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
        let is_unit = |column: usize| {
            headings::subject_of_unit(&table.headings[column]).is_some() && !has_numbers(column)
        };
        let unit_columns = Vec::from_iter(free.columns.extract_if(.., |column| is_unit(*column)));
        let (finder, mut others, mut described) = (Finder::new(table, options), Vec::new(), Vec::new());
        let mut results_left = roles.values.len() + free.columns.iter().filter(|it| has_results(it)).count();
        // Text comes first, since a number that a setting determines is a result.
        free.columns.sort_by_cached_key(|&column| has_numbers(column));
        for &column in &free.columns {
            let is_last_result = has_results(&column) && results_left == 1;
            let finding = if is_last_result || table.lists.contains(&column) {
                Finding::Other
            } else {
                finder.judge(column, is_filled(column) && has_numbers(column), &roles)
            };
            match finding {
                Finding::Splits => roles.settings.push(column),
                Finding::Constant => {}
                Finding::Changes => roles.pooled.push(column),
                Finding::Describes => described.push(column),
                Finding::Other => {
                    others.push(column);
                    continue;
                }
            }
            results_left -= usize::from(has_results(&column));
        }
        roles.settings.sort_unstable();
        others.sort_unstable();
        if roles.values.is_empty() {
            (roles.values, roles.unused) = others.iter().partition(|column| has_results(column));
            roles.keep_results(table);
        } else {
            roles.unused = others;
        }
        roles.unused.extend(described);
        unit_columns.into_iter().for_each(|column| roles.assign_unit(table, column));
        roles.unused.retain(|&column| is_filled(column));
        roles.names_have_headings = roles.values.len() > 1;
        Ok(roles)
    }

    /// A column such as `time_unit` holds the unit of the results with `time` in their headings. If there are none, it
    /// holds the unit of those that have no other.
    fn assign_unit(&mut self, table: &Table, column: usize) {
        let subject = headings::subject_of_unit(&table.headings[column]).unwrap_or_default();
        let mut owners = self.values.clone();
        owners.retain(|&value| plain(&table.headings[value]).contains(&subject));
        if owners.is_empty()
            && self.unit.is_none()
            && ["time", "value", "score", "result"].contains(&&*subject)
        {
            owners = self.values.clone();
            owners.retain(|&value| unit::in_heading(&table.headings[value]).is_none());
        }
        if owners.is_empty() {
            self.unused.push(column);
        }
        self.own_units.extend(owners.into_iter().map(|value| (value, column)));
    }

    /// Returns the column that holds the unit of a column of results.
    pub fn unit_of(&self, values: usize) -> Option<usize> {
        self.own_units.iter().find(|(own, _)| *own == values).map(|&(_, unit)| unit).or(self.unit)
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

    pub fn notes(&self, table: &Table, options: &Options) -> Vec<String> {
        let mut notes = Vec::new();
        for heading in self.settings.iter().map(|&column| &table.headings[column]) {
            if !options.split_columns.iter().any(|chosen| plain(chosen) == plain(heading)) {
                notes.push(format!(
                    "Each value in the column {heading} has its own series. --ignore-column '{heading}' pools them."
                ));
            }
        }
        for heading in self.pooled.iter().map(|&column| &table.headings[column]) {
            notes.push(format!(
                "The column {heading} changes within a series. --split-by '{heading}' keeps its values apart."
            ));
        }
        let unused = Vec::from_iter(self.unused.iter().map(|&column| &*table.headings[column]));
        if !unused.is_empty() {
            notes.push(format!("These columns were not used: {}.", unused.join(", ")));
        }
        notes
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
