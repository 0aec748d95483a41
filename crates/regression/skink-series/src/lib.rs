//! Reads benchmark results and their histories as people and tools save them, appends to a history, and turns its
//! change points into alerts. `docs/results.md` lists the formats.
//!
//! [`read`] detects a file's kind from its content. A wrong guess would give wrong alerts, so anything ambiguous is
//! an error that names the option which settles it. Every value that is returned is finite, as `skink-stats`
//! requires.

#![forbid(unsafe_code)]

pub mod alerts;
mod append;
mod file;
mod folder;
mod history;
mod json;
mod limits;
mod measurement;
pub mod number;
mod options;
mod order;
pub mod pair;
pub mod perfherder;
mod read;
mod table;
pub mod time;
mod tools;
pub mod unit;

pub use self::append::{Appender, Entry};
pub use self::history::{History, Point, Series, Traits};
pub use self::measurement::Measurement;
pub use self::options::Options;
pub use self::read::{read, read_sides};
