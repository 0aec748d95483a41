//! The decoder for SpiderMonkey: from the names that it gives its frames to code, and from its symbols to
//! categories.

mod categories;
mod events;
mod names;

pub use categories::category_of;
pub use events::bailout;
pub use names::code;
