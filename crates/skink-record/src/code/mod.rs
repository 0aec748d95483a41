//! Code that an engine made, in terms that every engine's decoder can emit.

mod names;
mod positions;
mod script;
mod table;

use std::cell::{LazyCell, OnceCell};
use std::rc::Rc;

pub use names::{ANONYMOUS, TOP_LEVEL, file_name};
pub use positions::{Inlined, Position, Positions};
pub use script::{Anchor, Script};
use skink_profile::{Category, Function, Id};
pub use table::CodeTable;

pub enum CodeEvent {
    /// Replaces whatever was in the range.
    Load {
        address: u64,
        size: u64,
        code: Rc<Code>,
    },
    /// A `Load` of code without positions, which leaves alone an entry that already has the same code.
    Outline {
        address: u64,
        size: u64,
        code: Rc<Code>,
    },
    Unload {
        address: u64,
        size: u64,
    },
    Move {
        from: u64,
        to: u64,
    },
    /// Events were lost: anything may have moved or been replaced.
    Gap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A guest function's machine code.
    Compiled,
    /// A guest function's bytecode. Only an interpreter's frame can point to it.
    Bytecode,
    /// The engine's own code.
    Stub,
    /// A stub whose frame stands for the bytecode that it runs.
    Interpreter,
    /// A stub that carries out one bytecode for the interpreter's frame.
    BytecodeHandler,
}

pub struct Code {
    pub function: Rc<SourceFunction>,
    pub role: Role,
    pub category: Category,
    /// Empty if the engine has no tiers, or does not say.
    pub tier: &'static str,
    /// It never moves and is never freed, so it survives a gap.
    pub is_permanent: bool,
    /// It may have been running before the engine reported it.
    pub may_be_late: bool,
    pub positions: OnceCell<LazyPositions>,
}

/// Most code is never sampled, so its table is decoded on first use.
pub type LazyPositions = LazyCell<Option<Positions>, Box<dyn FnOnce() -> Option<Positions>>>;

pub struct SourceFunction {
    pub function: Function,
    pub script: OnceCell<Rc<Script>>,
    /// The engine gives lines where others give offsets into the script.
    gives_lines: bool,
    /// Its row in the profile, once a sample has needed it.
    pub id: OnceCell<Id<Function>>,
}

impl SourceFunction {
    pub fn new(function: Function) -> Rc<Self> {
        Rc::new(SourceFunction { function, script: OnceCell::new(), gives_lines: false, id: OnceCell::new() })
    }

    pub fn with_lines(function: Function) -> Rc<Self> {
        Rc::new(SourceFunction { function, script: OnceCell::new(), gives_lines: true, id: OnceCell::new() })
    }

    pub fn line_at(&self, script_offset: Option<u32>) -> Option<u32> {
        if self.gives_lines { script_offset } else { self.script.get()?.line_at(script_offset?) }
    }
}

/// Two pieces of code are never the same, however alike.
impl PartialEq for Code {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Code {
    /// JavaScript, which is reported before it runs and may be freed.
    pub fn new(function: Rc<SourceFunction>, role: Role, tier: &'static str) -> Self {
        let category = Category::JavaScript;
        Code {
            function,
            role,
            category,
            tier,
            is_permanent: false,
            may_be_late: false,
            positions: OnceCell::new(),
        }
    }

    /// The functions that are active at `offset`, innermost first, each with its place in its script.
    /// Nothing stands for an inlined function that is not known.
    pub fn frames_at(&self, offset: Option<u64>) -> Vec<(Option<&SourceFunction>, Option<u32>)> {
        let mut frames = Vec::with_capacity(1);
        let script_offset =
            self.positions.get().and_then(|positions| positions.as_ref()?.inlined_at(offset?, &mut frames));
        frames.push((Some(&*self.function), script_offset));
        frames
    }
}
