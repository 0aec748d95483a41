//! The user's answers to what a file leaves ambiguous.

use crate::number::Decimal;
use crate::time::DateOrder;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub decimal: Option<Decimal>,
    pub dates: Option<DateOrder>,
    /// Whether the newest result comes first, in a file without times.
    pub newest_first: bool,
    /// The headings of the revision, time and name columns, if they are not the usual ones.
    pub revision_column: Option<String>,
    pub time_column: Option<String>,
    pub name_column: Option<String>,
    /// The headings of the only columns that hold results. If there are none, Skink chooses.
    pub value_columns: Vec<String>,
    /// The headings of columns in which each value has its own series.
    pub split_columns: Vec<String>,
    pub ignored_columns: Vec<String>,
    /// Whether to read a tool's samples too, and a `PERFHERDER_DATA` suite's replicates instead of its summary value.
    pub replicates: bool,
}
