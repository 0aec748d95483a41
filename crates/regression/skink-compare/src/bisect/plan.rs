//! What the user asks a search to do.

use std::path::PathBuf;

use crate::Program;

pub struct Plan {
    /// The two ends, in any form that git accepts for a commit.
    pub good: String,
    pub bad: String,
    pub build: Option<Program>,
    pub benchmark: Program,
    /// The folder for the worktrees and the journal.
    pub cache: PathBuf,
    /// Whether an interrupted search's results are dropped.
    pub restarts: bool,
    pub finds_cause: bool,
}
