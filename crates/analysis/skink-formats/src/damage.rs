//! Errors for a file whose content contradicts its format, and the count of samples that were left out for it.

use anyhow::{Result, anyhow};
use skink_profile::input::ReadError;

/// A file is refused if more than one in this many of its samples is damaged.
const TOLERATED_ONE_IN: usize = 3;

pub fn damaged(cause: impl Into<String>) -> anyhow::Error {
    anyhow!(ReadError::Damaged(cause.into()))
}

/// Indexes a table with an index from the file. `name` names the table in the error.
pub fn row<'a, T>(table: &'a [T], index: usize, name: &str) -> Result<&'a T> {
    table.get(index).ok_or_else(|| damaged(format!("{name} has no row {index}")))
}

/// Counts a file's samples, so that a few damaged ones cost a warning and not the whole file.
#[derive(Default)]
pub struct SampleCheck {
    total: usize,
    damaged: usize,
    first_cause: Option<String>,
}

impl SampleCheck {
    /// Counts one sample, which is `None` if it is damaged, and returns it. `cause` gives a clause about the damage.
    pub fn count<T>(&mut self, sample: Option<T>, cause: impl FnOnce() -> String) -> Option<T> {
        self.total += 1;
        if sample.is_none() {
            self.damaged += 1;
            self.first_cause.get_or_insert_with(cause);
        }
        sample
    }

    /// Returns a warning if any sample was damaged, and fails if too many were.
    pub fn finish(self) -> Result<Option<String>> {
        let SampleCheck { total, damaged: count, first_cause: Some(cause) } = self else { return Ok(None) };
        if count * TOLERATED_ONE_IN > total {
            return Err(damaged(format!("{cause}. {count} of {total} samples cannot be read")));
        }
        Ok(Some(format!("Skink left out {count} of {total} samples as damaged. The first: {cause}.")))
    }
}
