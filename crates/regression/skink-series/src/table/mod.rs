//! Turns a table of text cells, from CSV or JSON, into series.
//!
//! `csv` finds the table in delimited text, and `roles` decides what each column holds. This module then parses the
//! cells and sorts the rows by time, and `unused` checks that no column which matters was left out.

mod cells;
mod csv;
mod formula;
mod headings;
mod roles;
mod settings;
mod unused;

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use skink_stats::Better;

pub use self::cells::{Row, Table};
pub use self::formula::escape_formula;
use self::formula::unescape_formula;
pub use self::roles::Roles;
use crate::number::{Decimal, Written};
use crate::order::{Collector, natural};
use crate::time::{DateOrder, Time};
use crate::{History, Options, Point, Traits, limits, unit};

/// What the benchmarks' names include in any of the tables that are read together.
#[derive(Default)]
pub struct Naming {
    settings: Vec<String>,
    has_headings: bool,
}

impl Table {
    pub fn find_naming(&self, naming: &mut Naming, options: &Options) -> Result<()> {
        let roles = Roles::of(self, options)?;
        naming.settings.extend(roles.settings.iter().map(|&column| self.headings[column].clone()));
        naming.has_headings |= roles.names_have_headings;
        Ok(())
    }

    pub fn decimal(&self, roles: &Roles, options: &Options) -> Result<Decimal> {
        if let Some(decimal) = options.decimal {
            return Ok(decimal);
        }
        let cells = roles.values.iter().flat_map(|&column| self.filled(column));
        let usual = if self.delimiter == Some(b';') { Decimal::Comma } else { Decimal::Point };
        limits::RESULTS.check(cells.clone().count())?;
        Decimal::of(Vec::from_iter(cells.filter_map(Written::find)).iter(), usual)
    }

    pub fn history(mut self, naming: &Naming, options: &Options) -> Result<History> {
        ensure!(!self.rows.is_empty(), "it has no results");
        self.drop_aggregates();
        let mut shared = options.clone();
        let is_shared = |it: &&String| naming.settings.contains(it);
        shared.split_columns.extend(self.headings.iter().filter(is_shared).cloned());
        let mut roles = Roles::of(&self, &shared)?;
        roles.settings.dedup();
        roles.names_have_headings |= naming.has_headings;
        ensure!(
            !roles.values.is_empty(),
            "it has no column of numbers. Its columns are: {}",
            self.headings.join(", ")
        );
        self.notes.splice(..0, roles.notes(&self, options));
        let originals = self.rows.iter().filter(|row| row.copies.is_none());
        let empty =
            originals.flat_map(|row| roles.values.iter().filter(|&&it| row.cell(it).is_empty())).count();
        if empty > 0 {
            self.notes.push(format!("Empty results were left out: {empty}."));
        }
        let (decimal, mut collector) = (self.decimal(&roles, options)?, Collector::default());
        let defaults =
            Vec::from_iter(roles.values.iter().map(|&column| heading_traits(&self.headings[column])));
        for (row, time) in self.in_order(&roles, options)? {
            let text = |column: Option<usize>| Some(row.cell(column?)).filter(|text| !text.is_empty());
            let revision = text(roles.revision).map(|text| unescape_formula(text).to_owned());
            let better = roles.better.map(|column| self.direction(row, column)).transpose()?.flatten();
            for (&column, default) in roles.values.iter().zip(&defaults) {
                let Some(cell) = row.result(column) else { continue };
                let name = self.name(row, column, &roles)?;
                let mut add = || {
                    let (value, own_unit) = result(cell, decimal)?;
                    let stated =
                        Some(own_unit).filter(|unit| !unit.is_empty()).or(text(roles.unit_of(column)));
                    let (factor, mut traits) = in_stated_unit(default, stated);
                    traits.better = better.or(traits.better);
                    let point = Point { value: value * factor, revision: revision.clone(), time };
                    collector.add(&name, &traits, point)
                };
                add().with_context(|| self.describe_cell(row, column))?;
            }
        }
        self.check_unused(&roles, decimal)?;
        Ok(History { series: collector.finish(), notes: self.notes })
    }

    /// Google Benchmark's CSV has rows such as `BM_a_stddev` below the repetitions of `BM_a`.
    fn drop_aggregates(&mut self) {
        if !self.headings.iter().take(5).eq(["name", "iterations", "real_time", "cpu_time", "time_unit"]) {
            return;
        }
        let names = HashSet::<_>::from_iter(self.filled(0).map(str::to_owned));
        self.rows.retain(|row| match row.cell(0).rsplit_once('_') {
            Some((name, "mean")) => !names.contains(name),
            Some((name, "median" | "stddev" | "cv")) => !names.contains(&format!("{name}_mean")),
            _ => true,
        });
    }

    fn direction(&self, row: &Row, column: usize) -> Result<Option<Better>> {
        let affirms_higher =
            !["better", "lowerisbetter"].contains(&&*headings::plain(&self.headings[column]));
        let is_higher = match &*row.cell(column).to_lowercase() {
            "" => return Ok(None),
            "lower" | "less" | "smaller" | "low" | "down" | "min" => false,
            "higher" | "more" | "bigger" | "larger" | "high" | "up" | "max" => true,
            "true" | "yes" | "1" => affirms_higher,
            "false" | "no" | "0" => !affirms_higher,
            text => {
                bail!("{}: {text} is not a direction. Write lower or higher", self.describe_cell(row, column))
            }
        };
        Ok(Some(if is_higher { Better::Higher } else { Better::Lower }))
    }

    fn name(&self, row: &Row, column: usize, roles: &Roles) -> Result<String> {
        let mut parts = Vec::from_iter(
            roles.names.iter().map(|&name| unescape_formula(row.cell(name))).filter(|part| !part.is_empty()),
        );
        if let Some(&name) = roles.names.first() {
            ensure!(!parts.is_empty(), "{}: the benchmark's name is missing", self.describe_cell(row, name));
        }
        if parts.is_empty() || roles.names_have_headings {
            parts.push(&self.headings[column]);
        }
        let settings = roles.settings.iter().filter(|&&setting| !row.cell(setting).is_empty());
        let settings = settings.map(|&setting| format!(" {}={}", self.headings[setting], row.cell(setting)));
        Ok(parts.join("/") + &String::from_iter(settings))
    }

    /// Whether a table without times lists its newest row first.
    pub fn is_newest_first(&self, roles: &Roles, options: &Options) -> bool {
        let falls = |column| is_descending(self.filled(column), |one, other| natural(one, other));
        options.newest_first || roles.counter.or(roles.revision).is_some_and(falls)
    }

    /// Returns the rows, oldest first. A row without a time stays after the row above it.
    fn in_order(&self, roles: &Roles, options: &Options) -> Result<Vec<(&Row, Option<Time>)>> {
        let mut rows = Vec::from_iter(self.rows.iter().zip(self.times(roles, options)?));
        let is_reversed = match roles.time {
            Some(_) => {
                options.newest_first || is_descending(rows.iter().filter_map(|(_, time)| *time), Time::cmp)
            }
            None => self.is_newest_first(roles, options),
        };
        if is_reversed {
            rows.reverse();
        }
        let mut latest = None;
        let mut timed = Vec::from_iter(rows.into_iter().map(|(row, time)| {
            latest = time.or(latest);
            (row, latest)
        }));
        timed.sort_by_key(|&(_, time)| time);
        // A benchmark that was run for an old revision later still belongs with that revision.
        let mut first_times = HashMap::new();
        timed.sort_by_cached_key(|&(row, time)| match roles.revision.map(|column| row.cell(column)) {
            None | Some("") => time,
            Some(revision) => *first_times.entry(revision).or_insert(time),
        });
        Ok(timed)
    }

    fn times(&self, roles: &Roles, options: &Options) -> Result<Vec<Option<Time>>> {
        let Some(column) = roles.time else { return Ok(vec![None; self.rows.len()]) };
        let order = options.dates.map_or_else(|| DateOrder::of(self.filled(column)), Ok)?;
        let time = |row: &Row| {
            let clock = roles.clock.map_or("", |clock| row.cell(clock));
            let text = format!("{} {clock}", row.cell(column));
            let message = || format!("{}: {} is not a date", self.describe_cell(row, column), text.trim());
            (!row.cell(column).is_empty())
                .then(|| Time::parse(text.trim(), order).with_context(message))
                .transpose()
        };
        self.rows.iter().map(time).collect()
    }
}

/// Whether nearly every step descends. Hashes step both ways, and a table in long form starts over for each
/// benchmark.
fn is_descending<T>(items: impl Iterator<Item = T>, compare: impl Fn(&T, &T) -> std::cmp::Ordering) -> bool {
    let items = Vec::from_iter(items);
    let steps = Vec::from_iter(
        items.array_windows().map(|[one, next]| compare(one, next)).filter(|order| order.is_ne()),
    );
    steps.len() >= 5 && steps.iter().filter(|order| order.is_lt()).count() <= steps.len() / 20
}

fn result(text: &str, decimal: Decimal) -> Result<(f64, &str)> {
    let written = Written::find(text);
    match written.as_ref().and_then(|written| Some((written.value(decimal)?, written.unit))) {
        Some(found) => Ok(found),
        None if written.is_none() && text.parse::<f64>().is_ok() => {
            bail!("{text} is not a result. Leave the cell empty for a run that failed")
        }
        None => bail!("{text} is not a number"),
    }
}

fn heading_traits(heading: &str) -> Traits {
    let unit = unit::in_heading(heading).map(str::to_owned);
    let better = unit::direction_in_heading(heading);
    Traits { unit, better, has_unclear_direction: unit::is_unclear(heading), ..Traits::default() }
}

/// Returns a cell's traits, and the factor for its value. A unit that its row states overrides its heading, and is
/// converted to the heading's unit where that is possible.
fn in_stated_unit(heading: &Traits, stated: Option<&str>) -> (f64, Traits) {
    let Some(stated) = stated else { return (1.0, heading.clone()) };
    match heading.unit.as_deref().and_then(|to| unit::factor(stated, to)) {
        Some(factor) => (factor, heading.clone()),
        None => (1.0, Traits { unit: Some(stated.to_owned()), ..Traits::default() }),
    }
}
