//! The file's columns and their cells, as every table writes and reads them.

use std::borrow::Cow;

use crate::input::ReadError;
use crate::{Category, Context, Function, Id, Stack, Table};

pub type Result<T> = std::result::Result<T, ReadError>;

/// The string table. Most strings are borrowed from the profile, but markers' texts are built while encoding.
pub type Strings<'a> = Table<Cow<'a, str>>;

/// About 30 years in microseconds, or a petabyte. No time and no measure's total weight may exceed it, so no sum can
/// overflow.
pub const MAX_VALUE: f64 = 1e15;

/// The profile's id for each row of the file's tables.
pub struct Ids<'a> {
    pub functions: &'a [Id<Function>],
    pub categories: &'a [Category],
    pub stacks: &'a [Id<Stack>],
    pub contexts: &'a [Id<Context>],
}

pub fn column<R, T>(rows: impl IntoIterator<Item = R>, cell: impl FnMut(R) -> T) -> Vec<T> {
    rows.into_iter().map(cell).collect()
}

pub fn cell<'a, T>(column: &'a [T], row: usize, name: &str) -> Result<&'a T> {
    column.get(row).ok_or_else(|| ReadError::Damaged(format!("{name} has no row {row}")))
}

pub fn milliseconds(microseconds: u64) -> f64 {
    microseconds as f64 / 1000.0
}

pub fn microseconds(milliseconds: f64) -> Result<u64> {
    let value = (milliseconds * 1000.0).round();
    if (0.0..MAX_VALUE).contains(&value) {
        Ok(value as u64)
    } else {
        Err(ReadError::Damaged(format!("{milliseconds} ms is not a possible time")))
    }
}

pub fn id(text: &str) -> Result<u32> {
    let number = text.split('.').next().and_then(|number| number.parse().ok());
    number.ok_or_else(|| ReadError::Damaged(format!("{text:?} is not a process or thread id")))
}
