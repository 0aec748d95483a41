//! Presents results as text, JSON and pages.
//!
//! Text that came from the profiled program must go through `printable`, and a weight must be formatted by its unit
//! with `skink_view::amount`. A page is built from the same values as the text, never from the text itself.

mod calls;
mod calls_json;
pub mod changes;
mod explain_json;
mod findings;
mod groups;
mod heading;
mod json;
mod json_values;
mod layout;
mod memory;
pub mod pages;
mod plot;
mod requests;
mod requests_json;
mod source;
mod story;
mod summary;
mod table;
mod timeline;
mod tree;

pub use calls::{Order, call_log, call_ranking, calls_tree, neighbours, omissions};
pub use explain_json::{findings_json, stories_json};
pub use findings::{findings, notes};
pub use groups::groups;
pub use heading::{heading, title};
pub use json::{Parts, json};
pub use layout::{Layout, duration, warnings};
pub use requests::requests;
pub use story::story;
pub use summary::{Summary, categories};
pub use table::{Section, functions};
pub use timeline::timeline;
pub use tree::tree;
