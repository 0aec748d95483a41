//! The user's answers to what a file leaves ambiguous.

use crate::number::Decimal;
use crate::time::DateOrder;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub decimal: Option<Decimal>,
    pub dates: Option<DateOrder>,
    /// For a file without times.
    pub newest_first: bool,
    /// The headings of these columns, where they are not the usual ones.
    pub revision_column: Option<String>,
    pub time_column: Option<String>,
    pub name_column: Option<String>,
    /// Whether a suite of `PERFHERDER_DATA` gives its replicates in place of its value.
    pub replicates: bool,
}
