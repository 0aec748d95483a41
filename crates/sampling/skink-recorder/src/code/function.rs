//! A function as its engine describes it, which all of its code shares.

use std::cell::RefCell;
use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use skink_profile::notes::OR_INLINED;
use skink_profile::{Function, Id, Profile};

use super::{Position, Script};
use crate::decisions::{InlineCache, LineAndColumn};

pub struct SourceFunction {
    /// A function in a [`Script`] has no file or line here. It gets them in [`definition`](Self::definition).
    pub function: Function,
    offsets: Offsets,
    pub history: RefCell<History>,
}

/// What an engine gives for a place in a function.
enum Offsets {
    /// With the offset at which the function is defined.
    IntoScript(Rc<Script>, u32),
    AreLines,
    /// It gives lines and columns, and an offset is an index into these.
    Listed(RefCell<IndexSet<LineAndColumn>>),
}

#[derive(Default)]
pub struct History {
    /// The tier, time and size of each that was not optimized.
    pub compilations: Vec<(&'static str, u64, u64)>,
    /// Why and when the engine gave up on optimizing the function.
    pub optimization_disabled: Option<(String, u64)>,
    /// By script offset.
    pub inline_caches: FxHashMap<u32, InlineCache>,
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

    /// Its offsets come from [`offset_for`](Self::offset_for).
    pub fn with_places(function: Function) -> Rc<Self> {
        Self::with(function, Offsets::Listed(RefCell::default()))
    }

    fn with(function: Function, offsets: Offsets) -> Rc<Self> {
        Rc::new(SourceFunction { function, offsets, history: RefCell::default() })
    }

    /// Stands for the time in this function's machine code where nothing tells it from the callees that were inlined.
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

    /// The function as a profile has it.
    pub fn definition(&self) -> Function {
        let Offsets::IntoScript(script, start) = &self.offsets else { return self.function.clone() };
        let (line, column) = match script.place_at(*start) {
            Some((line, column)) => (Some(line), Some(column)),
            // Without the script's text, the whole script counts as one line. That keeps namesakes apart.
            None => (None, start.checked_add(1)),
        };
        Function { file: Some(script.file().to_owned()), line, column, ..self.function.clone() }
    }

    pub fn script(&self) -> Option<&Script> {
        if let Offsets::IntoScript(script, _) = &self.offsets { Some(script) } else { None }
    }

    pub fn offset_for(&self, place: LineAndColumn) -> Option<u32> {
        let Offsets::Listed(places) = &self.offsets else { return None };
        (place.0 > 0).then(|| places.borrow_mut().insert_full(place).0 as u32)
    }

    /// The column is 0 if it is not known.
    pub fn place_at(&self, script_offset: Option<u32>) -> Option<LineAndColumn> {
        match &self.offsets {
            Offsets::IntoScript(script, _) => script.place_at(script_offset?),
            Offsets::AreLines => None,
            Offsets::Listed(places) => places.borrow().get_index(script_offset? as usize).copied(),
        }
    }
}

/// A function that is running at some offset in machine code or bytecode.
pub struct ActiveFunction {
    /// `None` stands for an inlined function that is not known.
    pub function: Option<Rc<SourceFunction>>,
    pub position: Position,
    /// `None` also if the script's text had not arrived yet.
    place: Option<LineAndColumn>,
}

impl ActiveFunction {
    pub fn new(function: Option<Rc<SourceFunction>>, position: Position) -> Self {
        let place = function.as_ref().and_then(|function| function.place_at(position.script_offset));
        ActiveFunction { function, position, place }
    }

    /// The column is only given where a source map will need it, since columns multiply a profile's frames.
    pub fn line_and_column(&self) -> (Option<u32>, Option<u32>) {
        let (Some(function), offset) = (&self.function, self.position.script_offset) else {
            return (None, None);
        };
        let (line, column) = self.place.or_else(|| function.place_at(offset)).unzip();
        match &function.offsets {
            Offsets::IntoScript(script, _) => (line, column.filter(|_| script.needs_columns())),
            Offsets::AreLines => (offset, None),
            Offsets::Listed(_) => (line, None),
        }
    }
}

/// The ids that functions have in one profile. Finding one by its name and file would take much longer. The functions
/// must outlive this.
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
