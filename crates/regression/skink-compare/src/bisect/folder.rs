//! A search's folder: its worktrees, and the journal from which it resumes.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::git::{Commit, Repository};
use super::journal::Journal;
use super::plan::Plan;
use crate::program::Program;
use crate::worktree::Worktree;

/// One of the three worktrees. Their folders' names have equal lengths, because a path's length can affect a
/// benchmark's speed.
#[derive(Clone, Copy)]
pub enum Slot {
    Good,
    Bad,
    Tested,
}

const SLOT_NAMES: [&str; 3] = ["a", "b", "c"];

pub struct SearchFolder<'a> {
    repository: &'a Repository,
    plan: &'a Plan,
    folder: PathBuf,
    built: [Option<Commit>; 3],
    pub journal: Journal,
    _lock: File,
}

impl<'a> SearchFolder<'a> {
    /// A search with the same `identity` gets the same folder.
    pub fn open(repository: &'a Repository, plan: &'a Plan, identity: impl Hash) -> Result<Self> {
        let mut hasher = DefaultHasher::new();
        let words = (&plan.benchmark.words, plan.build.as_ref().map(|build| &build.words));
        (&repository.git_folder, &repository.prefix, words, identity).hash(&mut hasher);
        let folder = plan.cache.join(format!("bisect-{:016x}", hasher.finish()));
        let lock = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join("lock")));
        let lock = lock.with_context(|| format!("cannot write to {}", folder.display()))?;
        lock.try_lock().ok().context("the same search is already running. Wait for it to end, or stop it")?;
        let saved = fs::read(folder.join("journal.json")).ok().filter(|_| !plan.restarts);
        let journal = saved.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        Ok(SearchFolder { repository, plan, folder, built: Default::default(), journal, _lock: lock })
    }

    pub fn save(&self) -> Result<()> {
        let (draft, path) = (self.folder.join("journal.draft"), self.folder.join("journal.json"));
        let saved =
            fs::write(&draft, serde_json::to_vec(&self.journal)?).and_then(|()| fs::rename(&draft, &path));
        saved.with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn holds(&self, slot: Slot, folder: &Path) -> bool {
        folder.starts_with(self.worktree(slot))
    }

    pub fn commit_in(&self, folder: &Path) -> Option<&Commit> {
        let slot =
            [Slot::Good, Slot::Bad, Slot::Tested].into_iter().find(|&slot| self.holds(slot, folder))?;
        self.built[slot as usize].as_ref()
    }

    /// Returns the benchmark at a commit, which is checked out and built unless the slot already has it.
    pub fn benchmark(&mut self, slot: Slot, commit: &Commit, on_build: impl Fn()) -> Result<Program> {
        let worktree = self.worktree(slot);
        let inside = |program: &Program| Program {
            worktree: Some(Worktree {
                top: worktree.clone(),
                folder: worktree.join(&self.repository.prefix),
            }),
            ..program.clone()
        };
        if self.built[slot as usize].as_ref() != Some(commit) {
            on_build();
            self.built[slot as usize] = Some(commit.clone());
            self.repository.check_out(&worktree, commit)?;
            self.plan.build.iter().try_for_each(|build| inside(build).run(&[], true, None).map(drop))?;
        }
        Ok(inside(&self.plan.benchmark))
    }

    /// Marks the slot as empty, so that its commit is built again if it is needed.
    pub fn invalidate(&mut self, slot: Slot) {
        self.built[slot as usize] = None;
    }

    pub fn remove(self) {
        SLOT_NAMES.iter().for_each(|name| self.repository.remove(&self.folder.join(name)));
        _ = fs::remove_dir_all(&self.folder);
    }

    fn worktree(&self, slot: Slot) -> PathBuf {
        self.folder.join(SLOT_NAMES[slot as usize])
    }
}
