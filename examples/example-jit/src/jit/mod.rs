//! The second tier: when a function is compiled, and when its code is given up.
//!
//! ```text
//! warming ──hot──▶ compiling ──▶ installed ──invalidated──▶ warming
//!                                    └─ its code is retired, and freed once no frame can be in it
//! ```

mod abi;
mod arena;
mod backend;
mod bailout;
mod code_map;
mod lifecycle;
mod queue;
mod runtime;
mod stubs;
mod translate;

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use skink::Site;

use self::arena::Arena;
use self::backend::Backend;
use self::lifecycle::Installed;
use self::queue::Queue;
use self::stubs::Stubs;
use self::translate::Compiler;
use crate::bytecode::NameId;
use crate::knowledge::Knowledge;
use crate::tracking::Tracking;
use crate::value::Value;
use crate::vm::{Exception, MAX_CALL_DEPTH, Outcome, Vm};

/// Generated code runs only at depths where its inlined calls, and the calls that those make, cannot exceed the
/// limit. So only the interpreter has to throw for that.
const MAX_COMPILED_DEPTH: usize = MAX_CALL_DEPTH - translate::MAX_INLINE_DEPTH - 1;

#[derive(Clone, Copy)]
pub struct JitSettings {
    /// How many calls and loop iterations make a function hot.
    pub hot_after: u32,
    /// How many bailouts cause a function to be recompiled.
    pub invalidate_after: u32,
    /// Whether to compile on another thread. The checked mode never does.
    pub in_background: bool,
    /// Can edit each position table before Skink gets it. Tests corrupt tables here, to show that they would notice.
    pub edit_positions: fn(&mut [(u32, Site)]),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    pub compilations: u64,
    pub deepest_inlining: usize,
    pub bailouts: u64,
    pub bailouts_from_inlined_calls: u64,
    pub invalidations: u64,
    /// Exceptions that passed from generated code to the interpreter.
    pub unwindings: u64,
    /// Compilations that were placed where other code had been.
    pub reuses_of_memory: u64,
}

#[derive(Clone, Copy)]
enum Stage {
    Warming(u32),
    Compiling,
    /// The function has been installed, or cannot be optimized.
    Settled,
}

pub struct Jit {
    settings: JitSettings,
    knowledge: Arc<Knowledge>,
    arena: Rc<Arena>,
    stubs: Stubs,
    queue: Queue,
    /// Indexed by name.
    stages: Vec<Cell<Stage>>,
    installed: RefCell<Vec<Installed>>,
    /// How many calls from the interpreter into generated code are under way.
    activations: Cell<usize>,
    /// The exception that generated code is unwinding for.
    exception: Cell<Option<Exception>>,
    statistics: RefCell<Statistics>,
}

impl Default for JitSettings {
    fn default() -> Self {
        JitSettings { hot_after: 1000, invalidate_after: 10, in_background: true, edit_positions: |_| {} }
    }
}

impl Jit {
    pub fn new(settings: JitSettings, knowledge: &Arc<Knowledge>, tracking: &Tracking) -> io::Result<Self> {
        // The optimizer moves arithmetic past the oracle's updates. A sample there names the function that
        // the instruction came from, and the oracle the one whose turn it is: neither is wrong, but they differ.
        let backend = Backend::new(!tracking.is_checked())?;
        let arena = Arena::new()?;
        let stubs = Stubs::new(&backend, &arena, &knowledge.program)?;
        let exit_stubs: Vec<usize> = (0..knowledge.bindings.len()).map(|name| stubs.exit(name)).collect();
        for (binding, &stub) in knowledge.bindings.iter().zip(&exit_stubs) {
            binding.entry.store(stub, Relaxed);
        }
        let compiler =
            Compiler { backend, knowledge: knowledge.clone(), tracking: tracking.clone(), exit_stubs };
        Ok(Jit {
            settings,
            knowledge: knowledge.clone(),
            arena,
            stubs,
            queue: Queue::new(compiler, settings.in_background && !tracking.is_checked())?,
            stages: vec![Cell::new(Stage::Warming(0)); knowledge.bindings.len()],
            installed: RefCell::default(),
            activations: Cell::new(0),
            exception: Cell::new(None),
            statistics: RefCell::default(),
        })
    }

    pub fn statistics(&self) -> Statistics {
        Statistics { reuses_of_memory: self.arena.reuses(), ..*self.statistics.borrow() }
    }

    /// Runs the function's code, if it has any.
    pub fn try_call(&self, vm: &Vm, name: NameId, arguments: &[Value], depth: usize) -> Option<Outcome> {
        let entry = self.knowledge.bindings[name].entry.load(Relaxed);
        if entry == self.stubs.exit(name) || depth > MAX_COMPILED_DEPTH {
            return None;
        }
        let outcome = runtime::enter(vm, name, arguments, depth);
        if outcome.is_err() {
            self.statistics.borrow_mut().unwindings += 1;
        }
        Some(outcome)
    }

    /// The interpreter calls this inside the function's frame, so any compilation that it triggers counts as that
    /// function's time.
    pub fn count_call(&self, name: NameId) {
        match self.stages[name].get() {
            Stage::Warming(heat) if heat < self.settings.hot_after => self.count_iteration(name),
            Stage::Warming(_) => {
                self.stages[name].set(Stage::Compiling);
                self.queue.submit(self.knowledge.definition_of(name));
                self.install_finished();
            }
            Stage::Compiling => self.install_finished(),
            Stage::Settled => {}
        }
    }

    /// A running frame stays in the interpreter, but a hot loop makes the next call compile the function.
    pub fn count_iteration(&self, name: NameId) {
        if let Stage::Warming(heat) = self.stages[name].get() {
            self.stages[name].set(Stage::Warming(heat.saturating_add(1)));
        }
    }
}
