//! Imports the output of `perf script`. Each sample has a heading, and below it a line for each frame, the leaf
//! first. `perf script -F` can leave out any field of the heading.
//!
//! ```text
//! COMMAND PID/TID [CPU] SECONDS: PERIOD EVENT: FRAME
//!     ADDRESS SYMBOL+0xOFFSET (LIBRARY)
//! ```

mod events;
mod frames;
mod lines;
mod read;

pub use lines::{has_time_or_frames, is_one_line_sample};
pub use read::read;
