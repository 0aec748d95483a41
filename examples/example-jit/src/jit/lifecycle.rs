//! The life cycle of compiled code, and what Skink is told: code is registered before it runs, invalidated when it
//! must not be entered again, and dropped before its memory is reused.

use std::sync::atomic::Ordering::Relaxed;

use skink::{Site, category};

use super::arena::Placed;
use super::translate::Compiled;
use super::{Jit, Stage};
use crate::bytecode::DefinitionId;

pub struct Installed {
    pub compiled: Compiled,
    pub placed: Placed,
    pub bailouts: u32,
    /// Whether the code is no longer called. Frames may still be running it.
    pub is_retired: bool,
}

impl Jit {
    pub(super) fn install_finished(&self) {
        while let Some((definition, compiled)) = self.queue.next_finished() {
            let name = self.knowledge.program.definitions[definition].name;
            if self.knowledge.definition_of(name) != definition {
                self.stages[name].set(Stage::Warming(0));
                continue;
            }
            self.stages[name].set(Stage::Settled);
            match compiled.and_then(|compiled| self.install(compiled)) {
                Ok(entry) => self.knowledge.bindings[name].entry.store(entry, Relaxed),
                Err(reason) => self.knowledge.function(definition).not_optimized(&reason.to_string()),
            }
        }
    }

    fn install(&self, mut compiled: Compiled) -> std::io::Result<usize> {
        self.free_retired_code();
        (self.settings.edit_positions)(&mut compiled.map.positions);
        let register = |start, length| compiled.map.register(&self.knowledge, start, length);
        let placed = self.arena.place(&compiled.bytes, register)?;
        let entry = placed.address();

        let mut statistics = self.statistics.borrow_mut();
        statistics.compilations += 1;
        statistics.deepest_inlining = statistics.deepest_inlining.max(compiled.deepest_inlining);
        self.installed.borrow_mut().push(Installed { compiled, placed, bailouts: 0, is_retired: false });
        Ok(entry)
    }

    /// Invalidates the replaced definition's own code, and all code that it is inlined into.
    pub fn note_redefinition(&self, replaced: DefinitionId) {
        let definition = &self.knowledge.program.definitions[replaced];
        for code in self.installed.borrow_mut().iter_mut().filter(|code| !code.is_retired) {
            if let Some(site) = code.compiled.map.site_of(&self.knowledge, replaced) {
                self.invalidate(code, site, &format!("{} was redefined", definition.function.name()));
            }
        }
        // The new definition starts afresh. If the old one is being compiled, it does so once that is done.
        if !matches!(self.stages[definition.name].get(), Stage::Compiling) {
            self.stages[definition.name].set(Stage::Warming(0));
        }
    }

    pub(super) fn invalidate(&self, code: &mut Installed, site: Site, reason: &str) {
        let name = self.knowledge.program.definitions[code.compiled.map.definition].name;
        self.knowledge.bindings[name].entry.store(self.stubs.exit(name), Relaxed);
        self.stages[name].set(Stage::Warming(0));
        code.is_retired = true;
        code.placed.code.invalidate(site, reason);
        self.statistics.borrow_mut().invalidations += 1;
    }

    /// Frames are not counted for each function, so this waits until no generated code is running at all.
    fn free_retired_code(&self) {
        if self.activations.get() == 0 {
            let _label = skink::label!("Free retired code", category::GC);
            self.installed.borrow_mut().retain(|code| !code.is_retired);
        }
    }
}
