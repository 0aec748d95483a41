//! Errors for a file whose content contradicts its format.

use anyhow::{Result, anyhow};
use skink_profile::input::ReadError;

pub fn damaged(cause: impl Into<String>) -> anyhow::Error {
    anyhow!(ReadError::Damaged(cause.into()))
}

/// Indexes a table with an index from the file. `name` names the table in the error.
pub fn row<'a, T>(table: &'a [T], index: usize, name: &str) -> Result<&'a T> {
    table.get(index).ok_or_else(|| damaged(format!("{name} has no row {index}")))
}
