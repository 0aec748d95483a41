//! A profile, its analyses and its own file format. It knows no engine and no operating system.
//!
//! Stacks may be tens of thousands of frames deep, so nothing here recurses along one.

#![forbid(unsafe_code)]

pub mod analysis;
mod category;
mod context;
pub mod decisions;
pub mod firefox;
pub mod input;
mod model;
pub mod notes;
mod prefix_tree;
mod run;
mod table;
pub mod text;
mod timeline;
pub mod trace;

pub use category::{Categories, Category};
pub use context::{EventLoop, SourceLine, Sources, function_length};
pub use model::{
    Frame, Function, FunctionKind, Inlining, Library, Profile, Sample, Stack, Thread, Tier, TierRank,
};
pub use prefix_tree::{Node, PrefixTree};
pub use run::{Clock, Counts, Run};
pub use table::{Id, Table};
pub use timeline::{Counter, FieldValue, Marker};
