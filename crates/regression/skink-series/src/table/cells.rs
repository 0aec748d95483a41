//! A table of text cells, before its columns have roles.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::Result;

use crate::limits;

/// The spellings of a missing result.
const MISSING: [&str; 10] = ["", "-", "–", "—", "na", "n/a", "#n/a", "null", "none", "\\n"];

pub struct Table {
    pub headings: Vec<String>,
    pub(super) rows: Vec<Row>,
    /// `None` if the table came from JSON.
    pub delimiter: Option<u8>,
    /// The columns that were lists of replicates in JSON.
    pub(super) lists: HashSet<usize>,
    pub(super) notes: Vec<String>,
}

pub struct Row {
    /// The number of the row's line or JSON item, counting from 1.
    pub number: usize,
    /// A row may have fewer cells than the table has headings.
    pub cells: Vec<String>,
    /// In a row for a later replicate of a JSON item, the columns that only repeat the item's scalars.
    pub copies: Option<Rc<[usize]>>,
}

impl Row {
    pub fn new(number: usize, cells: Vec<String>) -> Self {
        Row { number, cells, copies: None }
    }

    /// Returns `None` for an empty cell, and for a copy, since one number is one result.
    pub(super) fn result(&self, column: usize) -> Option<&str> {
        let is_copy = self.copies.as_ref().is_some_and(|copies| copies.contains(&column));
        Some(self.cell(column)).filter(|text| !text.is_empty() && !is_copy)
    }

    /// Returns an empty string if the cell is absent or marks a missing result.
    pub(super) fn cell(&self, column: usize) -> &str {
        let text = self.cells.get(column).map_or("", |text| text.trim());
        if MISSING.iter().any(|word| text.eq_ignore_ascii_case(word)) { "" } else { text }
    }
}

impl Table {
    pub fn from_json(headings: Vec<String>, rows: Vec<Row>, lists: HashSet<usize>) -> Result<Self> {
        Self::check_size(rows.len(), headings.len() * rows.len())?;
        Ok(Table { headings, rows, delimiter: None, lists, notes: Vec::new() })
    }

    pub fn check_size(rows: usize, cells: usize) -> Result<()> {
        limits::RESULTS.check(rows)?;
        limits::CELLS.check(cells)
    }

    /// Returns a column's non-empty cells.
    pub(super) fn filled(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows.iter().map(move |row| row.cell(column)).filter(|text| !text.is_empty())
    }

    /// Whether a column has several different values.
    pub(super) fn varies(&self, column: usize) -> bool {
        let mut cells = self.filled(column);
        cells.next().is_some_and(|first| cells.any(|text| text != first))
    }

    pub(super) fn describe_cell(&self, row: &Row, column: usize) -> String {
        let row = format!("{} {}", if self.delimiter.is_some() { "line" } else { "item" }, row.number);
        if self.headings[column].is_empty() { row } else { format!("{row}, under {}", self.headings[column]) }
    }
}
