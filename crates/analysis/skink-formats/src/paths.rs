//! Call paths: stacks reduced to their functions, for the formats that have no lines and no tiers.

use skink_profile::{Function, Id, Profile, Stack, Table};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Path {
    pub parent: Option<Id<Path>>,
    pub function: Id<Function>,
}

/// The call paths of the stacks that samples use. Filters leave unused stacks in a profile, and those are skipped.
pub struct Paths {
    pub table: Table<Path>,
    by_stack: Vec<Option<Id<Path>>>,
}

impl Paths {
    pub fn of(profile: &Profile) -> Self {
        let mut is_used = vec![false; profile.stacks.len()];
        profile.samples().for_each(|sample| is_used[sample.stack.index()] = true);
        for (id, stack) in profile.stacks.iter().rev() {
            if let Some(parent) = stack.parent.filter(|_| is_used[id.index()]) {
                is_used[parent.index()] = true;
            }
        }
        let mut paths = Paths { table: Table::default(), by_stack: Vec::with_capacity(is_used.len()) };
        for ((id, stack), is_used) in profile.stacks.iter().zip(is_used) {
            let parent = stack.parent.and_then(|parent| paths.by_stack[parent.index()]);
            paths
                .by_stack
                .push(is_used.then(|| paths.table.add(Path { parent, function: profile.leaf(id).function })));
        }
        paths
    }

    /// # Panics
    /// Panics if no sample uses the stack.
    pub fn of_stack(&self, stack: Id<Stack>) -> Id<Path> {
        self.by_stack[stack.index()].expect("a sample uses it")
    }

    /// Returns the path's ancestors from the root down, and the path itself last.
    pub fn ancestry(&self, path: Id<Path>) -> Vec<Id<Path>> {
        let mut line = Vec::from_iter(std::iter::successors(Some(path), |&path| self.table[path].parent));
        line.reverse();
        line
    }
}
