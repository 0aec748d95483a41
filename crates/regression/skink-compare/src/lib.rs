//! Runs benchmarks until it is clear whether they got slower (`compare`), at which commit (`bisect`), and why.
//!
//! The programs under comparison run in the same rounds, in a new random order each round, so that the machine's load
//! affects them alike. A failed run is an error, and never a value. A caller describes the experiment in a [`Lab`],
//! and must run nothing else that would disturb the measurements.

#![forbid(unsafe_code)]

mod allocations;
pub mod bisect;
mod budget;
mod cause;
mod lab;
mod metric;
mod program;
mod recording;
mod rounds;
mod timeout;
mod worktree;

pub use self::allocations::GrownLines;
pub use self::budget::Budget;
pub use self::cause::{Cause, ModesCause};
pub use self::lab::Lab;
pub use self::metric::Metric;
pub use self::program::{Program, QUOTE};
pub use self::rounds::{Measured, Outcome};
