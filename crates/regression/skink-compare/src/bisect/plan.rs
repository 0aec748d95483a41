//! What the user asks a search to do.

use std::path::PathBuf;

use crate::Program;

pub struct Plan {
    /// As git names commits.
    pub good: String,
    pub bad: String,
    pub build: Option<Program>,
    pub benchmark: Program,
    /// Where the worktrees and the journal go.
    pub cache: PathBuf,
    /// Whether an interrupted search's results are dropped.
    pub restarts: bool,
    pub finds_cause: bool,
}
