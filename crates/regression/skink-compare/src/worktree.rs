//! A temporary git worktree in which a command runs, isolated from the user's repository.

use std::path::PathBuf;
use std::process::Command;

#[derive(Clone, Debug)]
pub struct Worktree {
    /// The root of the worktree.
    pub top: PathBuf,
    /// The folder in it that matches the user's current folder.
    pub folder: PathBuf,
}

/// A git hook runs with these set, and they would redirect git from Skink's worktree to the user's.
const LOCATING_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

/// Removes the variables that tie a command to the user's repository.
pub fn leave_repository(command: &mut Command) -> &mut Command {
    LOCATING_VARIABLES.iter().fold(command, |command, name| command.env_remove(name))
}
