//! Finds the descendants of a process, again and again.

use std::collections::BTreeMap;

use skink_recorder::proc::ids_in;

use crate::process::Process;

pub struct Descendants {
    root: u32,
    /// The parent that each process of the machine had when it was first seen.
    parents: BTreeMap<u32, u32>,
}

impl Descendants {
    pub fn of(root: u32) -> Self {
        Descendants { root, parents: BTreeMap::new() }
    }

    /// Returns the children, their children and so on. Skink itself is left out.
    pub fn find(&mut self) -> Vec<Process> {
        let parent =
            |pid| Some((pid, self.parents.get(&pid).copied().or_else(|| Process::open(pid).ok()?.parent())?));
        self.parents = ids_in("/proc").filter(|&pid| pid != std::process::id()).filter_map(parent).collect();
        let (mut found, mut searched) = (vec![self.root], 0);
        while let Some(&pid) = found.get(searched) {
            found.extend(
                self.parents
                    .iter()
                    .filter(|&(&child, &parent)| parent == pid && child != self.root)
                    .map(|(&child, _)| child),
            );
            searched += 1;
        }
        // An id may have gone to another process since its parent was read.
        let is_descendant = |process: &Process| {
            process.is_running() && process.parent().is_some_and(|parent| found.contains(&parent))
        };
        found[1..].iter().filter_map(|&pid| Process::open(pid).ok()).filter(is_descendant).collect()
    }
}
