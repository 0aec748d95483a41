//! Collects what the JIT decided: compilations, deopts, inline caches and object shapes.
//!
//! Samples carry no data for this. When a profile is built, each engine frame gives a [`CompiledLocation`], which is
//! joined with what is known about that location. Data about one function is stored in its [`SourceFunction`], and is
//! freed with it.

mod join;
mod shapes;

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use skink_profile::Function;
use skink_profile::decisions::DisabledOptimization;

pub use self::join::{CompiledLocation, Joined};
use self::shapes::Shapes;
pub use self::shapes::{ShapeAddresses, ShapeChange};
use crate::code::{CacheState, Code, Position, Role, Seen, SourceFunction};

/// These limits apply to what is retained at one time.
const MAX_COMPILATIONS: usize = 50_000;
const MAX_DEOPTS: usize = 50_000;
const MAX_INLINE_CACHES: usize = 500_000;

const DEOPT_BYTES: usize = 256;

/// What an engine has said about an inline cache or a shape.
pub enum Feedback {
    /// `access` tells apart the caches that have the same location.
    Cache {
        at: Option<RawLocation>,
        access: u64,
        is_keyed: bool,
        state: CacheState,
        shape: u64,
        key: String,
    },
    Shape(ShapeChange),
}

/// A source location that is still a script offset. Its line is looked up only if the profile needs it.
#[derive(Clone)]
pub struct RawLocation {
    function: Rc<SourceFunction>,
    script_offset: Option<u32>,
}

impl RawLocation {
    /// Returns the location in the innermost function at `offset` in `code`.
    pub fn in_code(code: &Code, offset: u64) -> Option<Self> {
        let &(function, position) = code.frames_at(offset).first()?;
        Some(RawLocation { function: function?.clone(), script_offset: position.script_offset })
    }

    pub fn of_definition(function: &Rc<SourceFunction>) -> Option<Self> {
        Some(RawLocation { function: function.clone(), script_offset: Some(function.start()?) })
    }

    /// Notes an object that a sample found at the property access here.
    pub fn note_receiver(&self, seen: Seen) {
        if let Some(offset) = self.script_offset {
            self.function.history.borrow_mut().receivers.entry(offset).or_default().note(seen);
        }
    }
}

/// A deopt from an engine that identifies the function only by where it is defined.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Bailout {
    /// The function's name is empty.
    pub function: Function,
    pub line: Option<u32>,
    pub kind: String,
    pub reason: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum DeoptKey {
    /// A deopt of a compilation, whose number is `None` if the code was not known.
    Compiled {
        compilation: Option<u32>,
        position: Position,
        kind: String,
        reason: String,
    },
    Unnamed(Bailout),
}

impl DeoptKey {
    fn compilation(&self) -> Option<u32> {
        if let DeoptKey::Compiled { compilation, .. } = self { *compilation } else { None }
    }
}

#[derive(Clone, Copy)]
struct Occurrences {
    count: u64,
    first_us: u64,
    last_us: u64,
}

struct Compiled {
    code: Rc<Code>,
    time_us: u64,
    bytes: u64,
}

#[derive(Default)]
pub struct Collector {
    /// The tracked compilations, by number.
    compilations: BTreeMap<u32, Compiled>,
    next_compilation: u32,
    /// Keyed by deopt, thread id and era.
    deopts: IndexMap<(DeoptKey, u32, u32), Occurrences>,
    /// Each eviction begins a new era, so that no count reaches far back into evicted time.
    era: u32,
    /// An estimate of the memory that eviction could free.
    pub retained_bytes: usize,
    pub declared_tiers: BTreeMap<String, bool>,
    disabled_optimizations: Vec<DisabledOptimization>,
    shapes: Shapes,
    inline_caches: usize,
    has_inline_caches: bool,
    is_feedback_cut: bool,
    /// When a record was last dropped because of a limit.
    over_limit_us: Option<u64>,
}

impl Collector {
    pub fn new(has_inline_caches: bool) -> Self {
        Collector { has_inline_caches, ..Default::default() }
    }

    /// Notes a compilation. Returns whether the code is optimized and was within the limit.
    pub fn on_compiled(&mut self, code: &Rc<Code>, bytes: u64, time_us: u64) -> bool {
        if code.is_optimized || !code.considered().is_empty() {
            return self.number(code, bytes, time_us).is_some() && code.is_optimized;
        }
        if matches!(code.role, Role::Bytecode | Role::Compiled) {
            code.function.history.borrow_mut().note_compilation(code.tier.name, time_us, bytes);
        }
        false
    }

    /// Returns the code's compilation number, and assigns one if necessary. Returns `None` if the limit has been
    /// reached.
    pub fn number(&mut self, code: &Rc<Code>, bytes: u64, time_us: u64) -> Option<u32> {
        if code.compilation.get().is_none()
            && self.has_room(self.compilations.len(), MAX_COMPILATIONS, time_us)
        {
            code.compilation.set(Some(self.next_compilation));
            self.compilations.insert(self.next_compilation, Compiled { code: code.clone(), time_us, bytes });
            self.next_compilation = self.next_compilation.wrapping_add(1);
            self.retained_bytes += code.retained_bytes as usize;
        }
        code.compilation.get()
    }

    fn has_room(&mut self, used: usize, most: usize, time_us: u64) -> bool {
        self.over_limit_us = self.over_limit_us.max((used >= most).then_some(time_us));
        used < most
    }

    pub fn on_deopt(
        &mut self,
        compilation: Option<u32>,
        position: Position,
        [kind, reason]: [String; 2],
        tid: u32,
        time_us: u64,
    ) {
        self.count(DeoptKey::Compiled { compilation, position, kind, reason }, tid, time_us);
    }

    pub fn on_optimization_disabled(&mut self, disabled: DisabledOptimization) {
        if self.has_room(self.disabled_optimizations.len(), MAX_DEOPTS, disabled.time_us) {
            self.disabled_optimizations.push(disabled);
        }
    }

    pub fn on_feedback(&mut self, feedback: Feedback, shapes: &mut ShapeAddresses) {
        match feedback {
            Feedback::Cache { at, access, is_keyed, state, shape, key } => {
                let Some(RawLocation { function, script_offset: Some(offset) }) = at else { return };
                let inline_caches = &mut function.history.borrow_mut().inline_caches;
                if !inline_caches.contains_key(&(offset, access)) {
                    self.inline_caches += 1;
                    if self.inline_caches > MAX_INLINE_CACHES {
                        self.is_feedback_cut = true;
                        return;
                    }
                }
                inline_caches.entry((offset, access)).or_default().note(
                    is_keyed,
                    state,
                    shapes.find(shape, &mut self.shapes),
                    key,
                );
            }
            Feedback::Shape(change) => self.is_feedback_cut |= !shapes.apply(change, &mut self.shapes),
        }
    }

    /// Notes that the engine will report no more about caches and shapes.
    pub fn on_feedback_cut(&mut self) {
        self.is_feedback_cut = true;
    }

    pub fn on_bailout(&mut self, bailout: Bailout, tid: u32, time_us: u64) {
        self.count(DeoptKey::Unnamed(bailout), tid, time_us);
    }

    fn count(&mut self, deopt: DeoptKey, tid: u32, time_us: u64) {
        let key = (deopt, tid, self.era);
        if !self.deopts.contains_key(&key) {
            if !self.has_room(self.deopts.len(), MAX_DEOPTS, time_us) {
                return;
            }
            self.retained_bytes += DEOPT_BYTES;
        }
        let seen = self.deopts.entry(key).or_insert(Occurrences { count: 0, first_us: time_us, last_us: 0 });
        (seen.count, seen.last_us) = (seen.count + 1, time_us);
    }

    /// Evicts the decisions outside `times_us`. A compilation outside it is retained if a retained deopt refers to
    /// it, or its number is in `live`.
    pub fn keep_only(&mut self, times_us: Range<u64>, live: &FxHashSet<u32>) {
        self.deopts.retain(|_, seen| seen.last_us >= times_us.start && seen.first_us < times_us.end);
        let deoptimized: FxHashSet<_> =
            self.deopts.keys().filter_map(|(deopt, ..)| deopt.compilation()).collect();
        self.compilations.retain(|number, compiled| {
            times_us.contains(&compiled.time_us) || live.contains(number) || deoptimized.contains(number)
        });
        // Optimization stays disabled for good, so these are evicted only if there are very many.
        self.disabled_optimizations
            .drain(..self.disabled_optimizations.len().saturating_sub(MAX_DEOPTS / 10));
        self.over_limit_us.take_if(|last_us| !times_us.contains(last_us));
        self.era = self.era.wrapping_add(1);
        let recent = self.compilations.values().filter(|compiled| times_us.contains(&compiled.time_us));
        self.retained_bytes = recent.map(|compiled| compiled.code.retained_bytes as usize).sum::<usize>()
            + self.deopts.len() * DEOPT_BYTES;
    }

    pub fn warnings(&self) -> Vec<String> {
        let warnings = [
            (
                self.is_feedback_cut,
                "The log of inline caches reached its limit, so their later changes are missing.".to_owned(),
            ),
            (
                self.over_limit_us.is_some(),
                format!(
                    "Only the first {MAX_COMPILATIONS} optimizations and places of deoptimization were kept."
                ),
            ),
        ];
        warnings.into_iter().filter(|(is_due, _)| *is_due).map(|(_, warning)| warning).collect()
    }
}
