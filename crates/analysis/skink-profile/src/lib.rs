//! A profile, its analyses and its own file format. It knows no engine and no operating system.
//!
//! A [`Profile`] is tables of functions, frames and stacks, and threads whose [`Sample`]s point into them. A sample's weight
//! counts the profile's [`Measure`], which may be time, bytes or an imported unit. The analyses add weights up whatever they
//! count, so a caller chooses the measure first, with [`analysis::Filter`], and formats the sums by its [`Unit`].
//!
//! Stacks may be tens of thousands of frames deep, so nothing here recurses along one.

#![forbid(unsafe_code)]

pub mod analysis;
mod category;
mod code;
pub mod decisions;
pub mod firefox;
pub mod input;
pub mod journal;
mod marker;
mod measure;
pub mod memory;
mod model;
pub mod notes;
mod owners;
mod prefix_tree;
pub mod requests;
mod run;
mod sample;
pub mod secrets;
mod source_lines;
mod table;
pub mod text;
mod timeline;
pub mod trace;

pub use category::{Categories, Category};
pub use code::{Frame, Function, FunctionKind, Inlining, Library, Stack, Tier, TierRank};
pub use marker::{FieldValue, Fields, Marker, MarkerKind};
pub use measure::{Measure, Unit};
pub use model::{Profile, Thread};
pub use owners::NODE_PACKAGE;
pub use prefix_tree::{Node, PrefixTree};
pub use run::{Clock, Counts, Run};
pub use sample::{Context, Sample, ThreadState, Wait};
pub use source_lines::{SourceLine, Sources, function_length};
pub use table::{Id, Table};
pub use timeline::{Counter, EventLoop};
