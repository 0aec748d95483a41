//! A table of text cells, before its columns have roles.

use anyhow::{Result, ensure};

const MAX_CELLS: usize = 30_000_000;
/// The spellings of a missing result.
const MISSING: [&str; 10] = ["", "-", "–", "—", "na", "n/a", "#n/a", "null", "none", "\\n"];

pub struct Table {
    pub headings: Vec<String>,
    pub(super) rows: Vec<Row>,
    /// `None` if the table came from JSON.
    pub delimiter: Option<u8>,
    pub(super) notes: Vec<String>,
}

pub struct Row {
    /// The number of the row's line or JSON item, counting from 1.
    pub number: usize,
    /// A row may have fewer cells than the table has headings.
    pub cells: Vec<String>,
}

impl Row {
    /// Returns an empty string if the cell is absent or marks a missing result.
    pub(super) fn cell(&self, column: usize) -> &str {
        let text = self.cells.get(column).map_or("", |text| text.trim());
        if MISSING.iter().any(|word| text.eq_ignore_ascii_case(word)) { "" } else { text }
    }
}

impl Table {
    pub fn from_json(headings: Vec<String>, rows: Vec<Row>) -> Result<Self> {
        Self::check_size(headings.len() * rows.len())?;
        Ok(Table { headings, rows, delimiter: None, notes: Vec::new() })
    }

    pub fn check_size(cells: usize) -> Result<()> {
        ensure!(
            cells <= MAX_CELLS,
            "it has more than {} million cells, which is the limit",
            MAX_CELLS / 1_000_000
        );
        Ok(())
    }

    /// Returns a column's non-empty cells.
    pub(super) fn filled(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows.iter().map(move |row| row.cell(column)).filter(|text| !text.is_empty())
    }

    pub(super) fn describe_cell(&self, row: &Row, column: usize) -> String {
        let row = format!("{} {}", if self.delimiter.is_some() { "line" } else { "item" }, row.number);
        if self.headings[column].is_empty() { row } else { format!("{row}, under {}", self.headings[column]) }
    }
}
