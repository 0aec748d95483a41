//! Profiles as pictures. The page's own code is in `page/`, and ships as it is written.

#![forbid(unsafe_code)]

mod document;
mod flame_svg;
mod packed;
mod paints;
mod peer;
mod server;
mod tables;

pub use document::{Script, document, escaped};
pub use flame_svg::flame_svg;
pub use server::{FIREFOX_PROFILER, Resource, Server};
pub use tables::Tables;
