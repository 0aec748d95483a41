//! Lenient table cells. A cell may be null, missing, -1, or of a type that Skink does not use.

use std::fmt;

use anyhow::Result;
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::damage::damaged;

/// A number, or a boolean as 0 or 1. Any other value is stored as NaN, which keeps a cell at 8 bytes.
#[derive(Clone, Copy)]
pub struct Cell(f64);

impl Cell {
    pub const EMPTY: Cell = Cell(f64::NAN);

    pub fn of(number: Option<f64>) -> Self {
        number.map_or(Cell::EMPTY, Cell)
    }

    pub fn number(self) -> Option<f64> {
        Some(self.0).filter(|number| !number.is_nan())
    }

    pub fn index(self) -> Option<usize> {
        (self.0 >= 0.0).then_some(self.0 as usize)
    }

    pub fn is_true(self) -> bool {
        self.0 > 0.0
    }
}

#[derive(Default)]
pub struct Column(pub Vec<Cell>);

impl Column {
    /// Returns an empty cell if the row or the whole column is missing.
    pub fn at(&self, row: usize) -> Cell {
        self.0.get(row).copied().unwrap_or(Cell::EMPTY)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Returns the entry of `table` that the cell indexes, or `None` if the cell is empty.
    pub fn find<'a, T>(&self, row: usize, table: &'a [T], name: &str) -> Result<Option<&'a T>> {
        self.at(row).index().map(|index| crate::damage::row(table, index, name)).transpose()
    }

    pub fn require<'a, T>(&self, row: usize, table: &'a [T], name: &str) -> Result<&'a T> {
        self.find(row, table, name)?
            .ok_or_else(|| damaged(format!("row {row} of a table has no index into {name}")))
    }
}

impl<'de> Deserialize<'de> for Column {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Column(Option::deserialize(deserializer)?.unwrap_or_default()))
    }
}

impl<'de> Deserialize<'de> for Cell {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Cell::EMPTY)
    }
}

macro_rules! numbers {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, number: $type) -> Result<Cell, E> {
            Ok(Cell(number as f64))
        }
    )*};
}

impl<'de> Visitor<'de> for Cell {
    type Value = Cell;

    numbers!(visit_u64: u64, visit_i64: i64, visit_f64: f64);

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a cell")
    }

    fn visit_bool<E>(self, is_true: bool) -> Result<Cell, E> {
        Ok(Cell(is_true.into()))
    }

    fn visit_unit<E>(self) -> Result<Cell, E> {
        Ok(self)
    }

    fn visit_str<E>(self, _: &str) -> Result<Cell, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Cell, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| self)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Cell, A::Error> {
        IgnoredAny.visit_map(entries).map(|_| self)
    }
}
