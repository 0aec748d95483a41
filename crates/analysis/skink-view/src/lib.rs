//! Shows profiles as pictures: a self-contained HTML page, a loopback server for it, and flame graphs in SVG.
//!
//! The page's code is in `page/`, and ships as it is written, with no build step. Names come from the profiled
//! program, so callers must pass all text that they put in a page's body through [`escaped`].

#![forbid(unsafe_code)]

mod amount;
mod call_tables;
mod document;
mod flame_svg;
mod folds;
mod memory_rows;
mod packed;
mod paints;
mod peer;
mod server;
mod tables;

pub use amount::{amount, amount_of, duration, grouped};
pub use call_tables::CallTables;
pub use document::{Script, document, escaped};
pub use flame_svg::flame_svg;
pub use server::{FIREFOX_PROFILER, Resource, Server};
pub use tables::Tables;
