//! What a profiler without side tables needs: a second stack that the running code keeps up to date.
//!
//! As in SpiderMonkey's old profiler, a function pushes an entry, notes where it is before each call, and
//! pops the entry. Generated code does all that in line (`jit/translate/tracking.rs`).

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use crate::bytecode::DefinitionId;
use crate::vm::MAX_CALL_DEPTH;

/// Calls cannot go deeper than the stack has room for, so a push needs no bounds check.
pub struct ShadowStack {
    /// The top entry's offset in bytes. The first entry stands for the host.
    pub(crate) top: AtomicUsize,
    pub(crate) entries: [Entry; MAX_CALL_DEPTH + 2],
}

#[derive(Default)]
pub(crate) struct Entry {
    pub definition: AtomicU32,
    pub line: AtomicU32,
}

impl Default for ShadowStack {
    fn default() -> Self {
        ShadowStack { top: 0.into(), entries: std::array::from_fn(|_| Entry::default()) }
    }
}

impl ShadowStack {
    /// What a sampler would copy: each frame's definition, and the line of its last call, or else 0.
    pub fn frames(&self) -> Vec<(u32, u32)> {
        let entries = &self.entries[1..=self.top_index()];
        entries.iter().map(|entry| (entry.definition.load(Relaxed), entry.line.load(Relaxed))).collect()
    }

    pub(super) fn push(&self, definition: DefinitionId) {
        let entry = &self.entries[self.top_index() + 1];
        entry.definition.store(definition as u32, Relaxed);
        entry.line.store(0, Relaxed);
        self.top.store(self.top.load(Relaxed) + size_of::<Entry>(), Relaxed);
    }

    pub(super) fn set_line(&self, line: u32) {
        self.entries[self.top_index()].line.store(line, Relaxed);
    }

    pub(super) fn pop(&self) {
        self.top.store(self.top.load(Relaxed) - size_of::<Entry>(), Relaxed);
    }

    fn top_index(&self) -> usize {
        self.top.load(Relaxed) / size_of::<Entry>()
    }
}
