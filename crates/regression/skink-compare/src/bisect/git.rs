//! The git commands that a search runs. None of them changes the user's worktree, index, branches or `HEAD`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::worktree::leave_repository;

pub struct Repository {
    pub git_folder: PathBuf,
    /// The current folder, relative to the root of the worktree.
    pub prefix: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub hash: String,
    pub subject: String,
    pub author: String,
}

impl Commit {
    pub fn short_hash(&self) -> &str {
        self.hash.get(..10).unwrap_or(&self.hash)
    }
}

/// Runs git, and returns its output without the final newline.
fn git(configure: impl FnOnce(&mut Command) -> &mut Command) -> Result<OsString> {
    let mut command = Command::new("git");
    command.args(["-c", "core.hooksPath=/dev/null", "-c", "log.showSignature=false"]).stdin(Stdio::null());
    let mut output = configure(&mut command).output().context("cannot run git")?;
    let message = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "git: {}", message.trim().trim_start_matches("fatal: "));
    output.stdout.pop_if(|&mut last| last == b'\n');
    Ok(OsString::from_vec(output.stdout))
}

impl Repository {
    pub fn here() -> Result<Self> {
        let ask = |question: &str| git(|git| git.args(["rev-parse", question])).map(PathBuf::from);
        Ok(Repository { git_folder: ask("--absolute-git-dir")?, prefix: ask("--show-prefix")? })
    }

    fn ask(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        let answer = git(|git| leave_repository(git).arg("--git-dir").arg(&self.git_folder).args(arguments))?;
        Ok(answer.to_string_lossy().into_owned())
    }

    pub fn commit(&self, name: &str) -> Result<Commit> {
        let hash =
            self.ask(["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")]);
        let hash = hash.ok().with_context(|| format!("{name} is not a commit of this repository"))?;
        let text = self.ask(["log", "-1", "--format=%an%n%s", &hash, "--"])?;
        let (author, subject) = text.split_once('\n').unwrap_or((&text, ""));
        Ok(Commit { hash, subject: subject.to_owned(), author: author.to_owned() })
    }

    pub fn is_ancestor(&self, older: &Commit, newer: &Commit) -> Result<bool> {
        Ok(self.ask(["rev-list", "--max-count=1", &older.hash, "--not", &newer.hash, "--"])?.is_empty())
    }

    /// Returns the hashes of `bad` and those of its ancestors that no good commit contains. The best bisection point
    /// comes first.
    pub fn suspects<'a>(
        &self,
        bad: &'a Commit,
        good: impl Iterator<Item = &'a Commit>,
    ) -> Result<Vec<String>> {
        let arguments = ["rev-list", "--bisect-all", &bad.hash, "--not"]
            .into_iter()
            .chain(good.map(|commit| &*commit.hash));
        let list = self.ask(arguments.chain(["--"]))?;
        Ok(list.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect())
    }

    /// Checks a commit out. Ignored files are kept, so that builds are incremental.
    pub fn check_out(&self, worktree: &Path, commit: &Commit) -> Result<()> {
        // The paths are explicit, so that git cannot fall back to a repository that encloses a damaged worktree.
        let inside = |arguments: &[&str]| {
            git(|git| {
                leave_repository(git)
                    .current_dir(worktree)
                    .args(["--git-dir=.git", "--work-tree=."])
                    .args(arguments)
            })
        };
        let switched = inside(&["checkout", "--quiet", "--force", "--detach", &commit.hash]);
        if switched.and_then(|_| inside(&["clean", "--quiet", "--force", "-d"])).is_ok() {
            return Ok(());
        }
        // The worktree does not exist yet, or an interruption has left it locked.
        self.remove(worktree);
        let words = ["worktree", "add", "--quiet", "--force", "--force", "--detach"].map(OsStr::new);
        self.ask(words.into_iter().chain([worktree.as_os_str(), commit.hash.as_ref()])).map(drop)
    }

    pub fn remove(&self, worktree: &Path) {
        // The folder is deleted first, because git refuses to remove a damaged worktree.
        _ = std::fs::remove_dir_all(worktree);
        _ = self.ask(
            ["worktree", "remove", "--force", "--force"]
                .map(OsStr::new)
                .into_iter()
                .chain([worktree.as_os_str()]),
        );
    }
}

/// Returns the hash of `HEAD` in the current folder.
pub fn head() -> Result<String> {
    Ok(Repository::here()?.commit("HEAD")?.hash)
}
