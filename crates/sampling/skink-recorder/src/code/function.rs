//! A function as its engine describes it, which all of its code shares.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use skink_profile::notes::OR_INLINED;
use skink_profile::{Function, Id, Profile};

use super::{InlineCache, LineAndColumn, Position, Receivers, Script};

pub struct SourceFunction {
    /// For a function in a [`Script`], this has no file or line. [`definition`](Self::definition) adds them.
    pub function: Function,
    offsets: Offsets,
    pub history: RefCell<History>,
}

/// How the engine expresses a source location in this function.
enum Offsets {
    /// As an offset into a script. The number is the offset at which the function is defined.
    IntoScript(Rc<Script>, u32),
    AreLines,
    /// As a line and a column. A script offset is then an index into this set.
    Listed(RefCell<IndexSet<LineAndColumn>>),
}

#[derive(Default)]
pub struct History {
    /// The tier, time and size of each unoptimized compilation.
    pub compilations: Vec<(&'static str, u64, u64)>,
    /// Why and when the engine gave up on optimizing the function.
    pub optimization_disabled: Option<(String, u64)>,
    /// Keyed by script offset, and by the access among those that share it.
    pub inline_caches: BTreeMap<(u32, u64), InlineCache>,
    /// Keyed by script offset.
    pub receivers: FxHashMap<u32, Receivers>,
}

impl History {
    pub fn note_compilation(&mut self, tier: &'static str, time_us: u64, bytes: u64) {
        const MOST: usize = 16;
        if self.compilations.len() < MOST {
            self.compilations.push((tier, time_us, bytes));
        }
    }
}

impl SourceFunction {
    pub fn in_script(function: Function, script: Rc<Script>, start: u32) -> Rc<Self> {
        Self::with(function, Offsets::IntoScript(script, start))
    }

    pub fn with_lines(function: Function) -> Rc<Self> {
        Self::with(function, Offsets::AreLines)
    }

    /// Creates a function whose script offsets come from [`offset_for`](Self::offset_for).
    pub fn with_listed_locations(function: Function) -> Rc<Self> {
        Self::with(function, Offsets::Listed(RefCell::default()))
    }

    fn with(function: Function, offsets: Offsets) -> Rc<Self> {
        Rc::new(SourceFunction { function, offsets, history: RefCell::default() })
    }

    /// Returns a pseudo-function for machine code in which this function cannot be told apart from its inlined
    /// `callees`.
    pub fn or_inlined(&self, callees: &IndexSet<String>) -> Rc<Self> {
        const LISTED: usize = 3;
        let mut names = Vec::from_iter(callees.iter().take(LISTED).map(String::as_str)).join(", ");
        if callees.len() > LISTED {
            names += &format!(" and {} more", callees.len() - LISTED);
        }
        let name = format!("[{}{OR_INLINED}{names}]", self.function.name);
        let offsets = match &self.offsets {
            Offsets::IntoScript(script, start) => Offsets::IntoScript(script.clone(), *start),
            _ => Offsets::AreLines,
        };
        Self::with(Function { name, ..self.function.clone() }, offsets)
    }

    /// Returns the function as it appears in a profile.
    pub fn definition(&self) -> Function {
        let Offsets::IntoScript(script, start) = &self.offsets else { return self.function.clone() };
        let (line, column) = match script.line_and_column_at(*start) {
            Some((line, column)) => (Some(line), Some(column)),
            // Without the script's text, the whole script counts as one line. That keeps functions with the same name
            // apart.
            None => (None, start.checked_add(1)),
        };
        Function { file: Some(script.file().to_owned()), line, column, ..self.function.clone() }
    }

    /// Returns the script offset at which the function is defined.
    pub fn start(&self) -> Option<u32> {
        if let Offsets::IntoScript(_, start) = self.offsets { Some(start) } else { None }
    }

    pub fn script(&self) -> Option<&Script> {
        if let Offsets::IntoScript(script, _) = &self.offsets { Some(script) } else { None }
    }

    pub fn offset_for(&self, location: LineAndColumn) -> Option<u32> {
        let Offsets::Listed(locations) = &self.offsets else { return None };
        (location.0 > 0).then(|| locations.borrow_mut().insert_full(location).0 as u32)
    }

    /// Returns the line and column of a script offset. The column is 0 if it is not known.
    pub fn line_and_column_at(&self, script_offset: Option<u32>) -> Option<LineAndColumn> {
        match &self.offsets {
            Offsets::IntoScript(script, _) => script.line_and_column_at(script_offset?),
            Offsets::AreLines => None,
            Offsets::Listed(locations) => locations.borrow().get_index(script_offset? as usize).copied(),
        }
    }
}

/// A function that is running at some offset in machine code or bytecode.
#[derive(Clone)]
pub struct ActiveFunction {
    /// `None` stands for an inlined function that is not known.
    pub function: Option<Rc<SourceFunction>>,
    pub position: Position,
    /// This is also `None` if the script's text had not arrived when the frame was first seen.
    location: Option<LineAndColumn>,
}

impl ActiveFunction {
    pub fn new(function: Option<Rc<SourceFunction>>, position: Position) -> Self {
        let location =
            function.as_ref().and_then(|function| function.line_and_column_at(position.script_offset));
        ActiveFunction { function, position, location }
    }

    /// The column is only given where a source map will need it, since columns multiply a profile's frames.
    pub fn line_and_column(&self) -> (Option<u32>, Option<u32>) {
        let (Some(function), offset) = (&self.function, self.position.script_offset) else {
            return (None, None);
        };
        let (line, column) = self.location.or_else(|| function.line_and_column_at(offset)).unzip();
        match &function.offsets {
            Offsets::IntoScript(script, _) => (line, column.filter(|_| script.needs_columns())),
            Offsets::AreLines => (offset, None),
            Offsets::Listed(_) => (line, None),
        }
    }
}

/// Caches the ids that functions have in one profile, since a lookup by name and file is much slower. It is keyed by
/// address, so the functions must outlive it.
#[derive(Clone, Default)]
pub struct FunctionIds(FxHashMap<*const SourceFunction, Id<Function>>);

impl FunctionIds {
    pub fn get(&self, source: &SourceFunction) -> Option<Id<Function>> {
        self.0.get(&std::ptr::from_ref(source)).copied()
    }

    pub fn add(&mut self, source: &SourceFunction, profile: &mut Profile) -> Id<Function> {
        *self.0.entry(source).or_insert_with(|| profile.functions.add(source.definition()))
    }
}
