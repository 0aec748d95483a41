//! Profiles as text and as JSON. Whatever came from the profiled program goes through `printable`.

mod calls;
mod calls_json;
pub mod changes;
mod explain_json;
mod findings;
mod json;
mod layout;
pub mod pages;
mod source;
mod story;
mod summary;
mod table;
mod timeline;
mod tree;

pub use calls::{Order, call_log, call_ranking, calls_tree, neighbours, omissions};
pub use explain_json::{findings_json, stories_json};
pub use findings::{findings, notes};
pub use json::{Parts, json};
pub use layout::{Layout, duration};
pub use story::story;
pub use summary::{Summary, categories, heading, title, warnings};
pub use table::{Section, functions};
pub use timeline::timeline;
pub use tree::tree;
