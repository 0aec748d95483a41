//! Collects what the JIT decided. Samples carry nothing for it: each engine frame is a [`Spot`] until the
//! recording ends, and is then joined with whatever is known of that spot.
//!
//! What concerns one function hangs on its [`SourceFunction`], and goes with it unless a sample needs it.

mod join;
mod shapes;
mod sites;

use std::rc::Rc;

use indexmap::IndexMap;
use skink_profile::Function;
use skink_profile::decisions::Refusal;

pub use self::join::{Joined, Spot};
use self::shapes::Shapes;
pub use self::shapes::{ShapeAddresses, ShapeChange};
pub use self::sites::{CacheState, Site};
use crate::code::{Code, CodeTable, Position, Role, SourceFunction};

/// Of each kind, for the whole recording.
const MAX_COMPILATIONS: usize = 50_000;
const MAX_DEOPTS: usize = 50_000;
const MAX_SITES: usize = 500_000;

/// A line and a column.
pub type LineAndColumn = (u32, u32);

/// Where code was when something happened: at an address in it, and by the engine's word, at a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub address: u64,
    pub logged: Option<LineAndColumn>,
}

/// What a decoder emits beside its code events. Addresses are as they stand at that moment.
#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    Deopt {
        code: u64,
        position: Position,
        logged: Vec<Option<LineAndColumn>>,
        kind: String,
        reason: String,
    },
    Refusal {
        name: String,
        reason: String,
    },
    Cache {
        origin: Origin,
        is_keyed: bool,
        state: CacheState,
        shape: u64,
        key: String,
    },
    Shape(ShapeChange),
    /// No more is going to be said of caches and shapes.
    FeedbackCut,
}

/// A place in a function, which may yet turn out to be of no interest.
#[derive(Clone)]
struct RawPlace {
    function: Rc<SourceFunction>,
    script_offset: Option<u32>,
    logged: Option<LineAndColumn>,
}

/// An engine that does not name a function may still say where it is defined.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Bailout {
    /// Its name is empty.
    pub function: Function,
    pub line: Option<u32>,
    pub kind: String,
    pub reason: String,
}

#[derive(PartialEq, Eq, Hash)]
enum Where {
    /// In a compilation, unless the code was not known.
    Compiled {
        compilation: Option<u32>,
        position: Position,
        logged: Vec<Option<LineAndColumn>>,
        kind: String,
        reason: String,
    },
    Unnamed(Bailout),
}

struct Occurrences {
    count: u64,
    first_us: u64,
    last_us: u64,
}

#[derive(Default)]
pub struct Collector {
    /// Of optimized code, with their times.
    compilations: Vec<(Rc<Code>, u64, u64)>,
    /// By place and thread.
    deopts: IndexMap<(Where, u32), Occurrences>,
    refusals: Vec<Refusal>,
    shapes: Shapes,
    sites: usize,
    has_inline_caches: bool,
    is_feedback_cut: bool,
    is_over_limit: bool,
}

impl Collector {
    pub fn new(has_inline_caches: bool) -> Self {
        Collector { has_inline_caches, ..Default::default() }
    }

    /// Call before the code goes into the table. Returns whether it is new, optimized code.
    pub fn on_load(
        &mut self,
        address: u64,
        size: u64,
        code: &Rc<Code>,
        table: &CodeTable,
        time_us: u64,
    ) -> bool {
        let is_same =
            |&(known, offset): &(&Rc<Code>, u64)| offset == 0 && Rc::ptr_eq(&known.function, &code.function);
        // An engine may list its code again.
        if let Some((known, _)) =
            table.find(address).filter(is_same).filter(|(known, _)| known.tier == code.tier)
        {
            code.compilation.set(known.compilation.get());
            return false;
        }
        if !code.is_optimized {
            if matches!(code.role, Role::Bytecode | Role::Compiled) {
                code.function.history.borrow_mut().note_compilation(code.tier, time_us, size);
            }
            return false;
        }
        if self.compilations.len() == MAX_COMPILATIONS {
            self.is_over_limit = true;
            return false;
        }
        code.compilation.set(Some(self.compilations.len() as u32));
        self.compilations.push((code.clone(), time_us, size));
        true
    }

    pub fn on_decision(
        &mut self,
        decision: Decision,
        table: &CodeTable,
        shapes: &mut ShapeAddresses,
        tid: u32,
        time_us: u64,
    ) {
        match decision {
            Decision::Deopt { code, position, logged, kind, reason } => {
                let compilation = table.find(code).and_then(|(code, _)| code.compilation.get());
                self.count(Where::Compiled { compilation, position, logged, kind, reason }, tid, time_us);
            }
            Decision::Refusal { name, reason } if self.refusals.len() < MAX_DEOPTS => {
                self.refusals.push(Refusal { name, reason, time_us });
            }
            Decision::Refusal { .. } => self.is_over_limit = true,
            Decision::Cache { origin, is_keyed, state, shape, key } => {
                let Some(RawPlace { function, script_offset: Some(offset), logged }) =
                    place_of(origin, table)
                else {
                    return;
                };
                let sites = &mut function.history.borrow_mut().sites;
                if !sites.contains_key(&offset) {
                    self.sites += 1;
                    if self.sites > MAX_SITES {
                        self.is_feedback_cut = true;
                        return;
                    }
                }
                sites.entry(offset).or_default().note(
                    is_keyed,
                    state,
                    shapes.find(shape, &mut self.shapes),
                    key,
                    logged,
                );
            }
            Decision::Shape(change) => self.is_feedback_cut |= !shapes.apply(change, &mut self.shapes, table),
            Decision::FeedbackCut => self.is_feedback_cut = true,
        }
    }

    pub fn on_bailout(&mut self, bailout: Bailout, tid: u32, time_us: u64) {
        self.count(Where::Unnamed(bailout), tid, time_us);
    }

    fn count(&mut self, place: Where, tid: u32, time_us: u64) {
        let key = (place, tid);
        if self.deopts.len() == MAX_DEOPTS && !self.deopts.contains_key(&key) {
            self.is_over_limit = true;
            return;
        }
        let seen = self.deopts.entry(key).or_insert(Occurrences { count: 0, first_us: time_us, last_us: 0 });
        (seen.count, seen.last_us) = (seen.count + 1, time_us);
    }

    pub fn warnings(&self) -> Vec<String> {
        let warnings = [
            (
                self.is_feedback_cut,
                "The log of inline caches reached its limit, so their later changes are missing.".to_owned(),
            ),
            (
                self.is_over_limit,
                format!(
                    "Only the first {MAX_COMPILATIONS} optimizations and places of deoptimization were kept."
                ),
            ),
        ];
        warnings.into_iter().filter(|(is_due, _)| *is_due).map(|(_, warning)| warning).collect()
    }
}

/// The innermost function there. In optimized code the address is one to return to, and the engine's line may
/// be of the wrong script.
fn place_of(origin: Origin, table: &CodeTable) -> Option<RawPlace> {
    let (code, offset) =
        table.find(origin.address).filter(|(code, _)| code.role == Role::Bytecode || code.is_optimized)?;
    let offset = offset.checked_sub(code.is_optimized.into())?;
    let &(function, position) = code.frames_at(Some(offset)).first()?;
    let logged = origin.logged.filter(|_| position.inside.is_none());
    Some(RawPlace { function: function?.clone(), script_offset: position.script_offset, logged })
}
