//! Reads benchmark results and their histories, as people and tools save them, and appends to a history.
//!
//! A file's kind goes by its content. Whatever is ambiguous is an error that names the option which settles it.

#![forbid(unsafe_code)]

pub mod alerts;
mod append;
mod file;
mod history;
mod json;
mod logs;
pub mod number;
mod options;
mod order;
pub mod perfherder;
mod read;
mod table;
pub mod time;

pub use self::append::{Appender, Entry};
pub use self::history::{History, Point, Series, Traits};
pub use self::options::Options;
pub use self::read::read;
