//! An engine-neutral description of generated code, which every decoder produces.
//!
//! A [`Code`] is one compilation of a [`SourceFunction`], or a stub. Its [`Positions`] map an offset in it to an
//! inline stack. Samples share it by reference count, so it stays valid after the engine has freed the real code.

mod considered;
mod descriptions;
mod function;
mod inline_cache;
mod positions;
mod receivers;
pub mod replay;
mod script;
mod sweep;
mod table;
mod tier;

use std::cell::{Cell, LazyCell, OnceCell};
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::rc::Rc;

pub use considered::{Considered, SeenTypes};
pub use descriptions::{Described, Descriptions, StandIn};
pub use function::{ActiveFunction, FunctionIds, SourceFunction};
pub use inline_cache::{CacheState, InlineCache};
pub use positions::{Inlined, LineAndColumn, Position, Positions};
pub use receivers::{Outline, Receivers, SampledShape, Seen};
pub use script::{Script, ScriptTexts};
use skink_profile::Category;
pub use sweep::Sweeper;
pub use table::CodeTable;
pub use tier::Tier;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A guest function's machine code.
    Compiled,
    /// A guest function's bytecode. Only an interpreter's frame can point to it.
    Bytecode,
    /// A guest function that its adapter places inside the native frame of the interpreter, which it replaces.
    Interpreted,
    /// The engine's own code.
    Stub,
    /// A stub whose frame stands for the bytecode that it runs.
    Interpreter,
    /// A stub that executes one bytecode instruction for the interpreter's frame.
    BytecodeHandler,
}

pub struct Code {
    pub function: Rc<SourceFunction>,
    pub role: Role,
    pub category: Category,
    pub tier: Tier,
    /// Whether the code may have been running before the engine reported it.
    pub may_be_late: bool,
    pub positions: OnceCell<LazyPositions>,
    /// Sorted ranges of offsets for which `positions` is wrong or has no entry, each with the true position.
    pub corrections: OnceCell<Box<[Correction]>>,
    /// From this offset on, a stub may be running on another frame's stack, so a guess at its caller is discarded.
    pub leaves_its_stack_at: Option<u64>,
    /// Whether this stub runs the tasks that resume async functions.
    pub runs_tasks: bool,
    /// The state of the caller's inline cache that a call to this stub implies.
    pub callers_cache: Option<Box<InlineCache>>,
    /// Whether the code speculates, and so may be deoptimized.
    pub is_optimized: bool,
    /// The number that the decision collector gave this code, if it is tracked as a compilation.
    pub compilation: Cell<Option<u32>>,
    /// What the compiler saw and tried, if the engine reports that.
    pub considered: OnceCell<Box<[Considered]>>,
    /// An estimate of the memory that retaining this description takes.
    pub retained_bytes: u32,
}

/// The true position of some offsets, for which the table has a wrong one or none.
pub type Correction = (Range<u32>, Position);

/// A table is smaller as the engine encodes it, so it is decoded on first use.
pub type LazyPositions = LazyCell<Option<Positions>, Box<dyn FnOnce() -> Option<Positions>>>;

/// Code is compared by identity: two compilations are distinct, however alike they are.
impl PartialEq for Code {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Code {}

impl Hash for Code {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

impl Code {
    /// Creates code in the JavaScript category that is reported before it runs.
    pub fn new(function: Rc<SourceFunction>, role: Role, tier: Tier) -> Self {
        let category = Category::JavaScript;
        Code {
            function,
            role,
            category,
            tier,
            may_be_late: false,
            positions: OnceCell::new(),
            corrections: OnceCell::new(),
            leaves_its_stack_at: None,
            runs_tasks: false,
            callers_cache: None,
            is_optimized: false,
            compilation: Cell::new(None),
            considered: OnceCell::new(),
            retained_bytes: 1024,
        }
    }

    /// Returns the functions that are active at `offset`, innermost first, each with its position. `None` stands for
    /// an inlined function that is not known.
    pub fn frames_at(&self, offset: u64) -> Vec<(Option<&Rc<SourceFunction>>, Position)> {
        self.frames_from(self.position_at(offset).unwrap_or_default())
    }

    /// Like [`frames_at`](Self::frames_at), but outermost first and with lines.
    pub fn active_at(&self, offset: u64) -> Box<[ActiveFunction]> {
        let frames = self.frames_at(offset).into_iter().rev();
        frames.map(|(function, position)| ActiveFunction::new(function.cloned(), position)).collect()
    }

    pub fn position_at(&self, offset: u64) -> Option<Position> {
        let corrections = self.corrections.get().map_or(&[][..], |corrections| corrections);
        match corrections.get(corrections.partition_point(|(range, _)| u64::from(range.end) <= offset)) {
            Some((range, position)) if u64::from(range.start) <= offset => Some(*position),
            _ => self.table()?.at(offset),
        }
    }

    /// Returns the first offset from this one on at which the table changes to another position.
    pub fn next_position_from(&self, offset: u64) -> Option<u64> {
        let entries = &self.table()?.entries;
        Some(entries.get(entries.partition_point(|&(start, _)| u64::from(start) < offset))?.0.into())
    }

    /// Like [`position_at`](Self::position_at) without the corrections, and faster. The offsets must not decrease.
    pub fn positions_in_order(&self) -> impl FnMut(usize) -> Position {
        let (mut entries, mut current) =
            (self.table().map_or(&[][..], |table| &table.entries), Position::default());
        move |offset| {
            while let [(start, position), later @ ..] = entries
                && *start as usize <= offset
            {
                (current, entries) = (*position, later);
            }
            current
        }
    }

    pub fn considered(&self) -> &[Considered] {
        self.considered.get().map_or(&[], |considered| considered)
    }

    /// Like [`frames_at`](Self::frames_at), but from a position.
    pub fn frames_from(&self, mut position: Position) -> Vec<(Option<&Rc<SourceFunction>>, Position)> {
        let mut frames = Vec::with_capacity(1);
        while let Some(index) = position.inside {
            let call = self.table().and_then(|table| table.inlined.get(index as usize));
            frames.push((call.and_then(|call| call.function.as_ref()), position));
            position = call.map(|call| call.called_at).unwrap_or_default();
        }
        frames.push((Some(&self.function), position));
        frames
    }

    pub fn inlined_calls(&self) -> &[Inlined] {
        self.table().map_or(&[], |table| &table.inlined[..table.call_count])
    }

    fn table(&self) -> Option<&Positions> {
        self.positions.get()?.as_ref()
    }
}
