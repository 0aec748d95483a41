//! Profiles as text and as JSON. Whatever came from the profiled program goes through `printable`.

mod json;
mod layout;
mod summary;
mod table;
mod tree;

pub use json::json;
pub use layout::{Layout, duration};
pub use summary::{categories, heading, summary, warnings};
pub use table::{Section, functions};
pub use tree::tree;
