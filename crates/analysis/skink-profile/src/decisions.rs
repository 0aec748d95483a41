//! What the JIT decided, in terms that suit any engine. This is saved as it stands, so a field may be added,
//! with a default, but never renamed or removed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Function, Id, TierRank};

/// The strategies that analyses know. An engine may have any others.
pub mod strategy {
    /// An inline cache has given up on a property whose name is in the source,
    pub const MEGAMORPHIC: &str = "megamorphic lookup";
    /// or on one that is computed.
    pub const MEGAMORPHIC_BY_KEY: &str = "megamorphic lookup by key";
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Decisions {
    /// In order of time.
    pub compilations: Vec<Compilation>,
    /// In order of time.
    pub deopts: Vec<Deopt>,
    #[serde(rename = "refusals")]
    pub disabled_optimizations: Vec<DisabledOptimization>,
    /// No two are equal. A frame may have the index of one.
    pub optimizations: Vec<Optimization>,
    pub shapes: Vec<Shape>,
    /// Whether inline caches were followed.
    pub has_inline_caches: bool,
    /// The tiers of a JIT that describes itself through the library, each with whether it optimizes.
    pub declared_tiers: BTreeMap<String, bool>,
    /// By name, the rank of each sampled tier that runs guest functions. Imported and older profiles have none.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tier_ranks: BTreeMap<String, TierRank>,
}

/// A place in a function's source. Both numbers count from 1, and columns count UTF-16 units.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceLocation {
    pub function: Id<Function>,
    pub line: Option<u32>,
    pub column: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Compilation {
    pub function: Id<Function>,
    pub tier: String,
    pub time_us: u64,
    /// Of bytecode or machine code.
    pub bytes: u64,
    pub inlined: Vec<InlinedCall>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InlinedCall {
    pub callee: Id<Function>,
    pub at: SourceLocation,
}

/// Optimized code that was left or thrown away, one or more times in the same way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Deopt {
    /// Where it happened, and then each call that this was inlined through. There is at least one.
    pub places: Vec<SourceLocation>,
    /// An index into the compilations, if the engine says which it was.
    pub compilation: Option<usize>,
    /// Both in the engine's own words.
    pub kind: String,
    pub reason: String,
    pub tid: u32,
    pub count: u64,
    pub first_us: u64,
    pub last_us: u64,
}

/// The engine has given up on optimizing a function. It may say no more of which than its name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DisabledOptimization {
    pub name: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub reason: String,
    pub time_us: u64,
}

/// What the JIT saw and tried at one place.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Optimization {
    /// The place, and then each call that this was inlined through. There is at least one.
    pub places: Vec<SourceLocation>,
    /// An index into the compilations. Nothing, for what holds in every tier, as an inline cache does.
    pub compilation: Option<usize>,
    pub types: Vec<Types>,
    /// In the order in which they were tried.
    pub attempts: Vec<Attempt>,
}

/// What one of an operation's values has been.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Types {
    /// Which value, such as `receiver` or `operand`.
    pub site: String,
    /// What was read or written on it.
    pub property: Option<String>,
    pub machine_type: Option<String>,
    /// Indexes into the shapes, in the order in which they were seen. There may have been more.
    pub shapes: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attempt {
    pub strategy: String,
    pub outcome: String,
}

/// The layout that objects share. Two can be alike in all of this, as those of a class that is declared twice are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shape {
    pub constructor: Option<String>,
    pub made_at: Option<SourceLocation>,
    /// How it grew, up to a limit.
    pub steps: Vec<ShapeStep>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShapeStep {
    /// The property that was added, or else the engine's word for the change, in brackets.
    pub change: String,
    pub at: Option<SourceLocation>,
}

impl DisabledOptimization {
    pub fn may_be_of(&self, function: &Function) -> bool {
        let is_placed = self.file.is_some() || self.line.is_some();
        self.name == function.name
            && (!is_placed || (&self.file, self.line) == (&function.file, function.line))
    }
}

impl Deopt {
    /// The function whose optimized code this was.
    pub fn host(&self) -> Id<Function> {
        self.places[self.places.len() - 1].function
    }
}

impl Decisions {
    pub fn places_mut(&mut self) -> impl Iterator<Item = &mut SourceLocation> {
        self.parts_mut().filter_map(Result::ok)
    }

    /// Every function that is named.
    pub fn functions_mut(&mut self) -> impl Iterator<Item = &mut Id<Function>> {
        self.parts_mut().map(|part| part.map_or_else(|function| function, |place| &mut place.function))
    }

    /// Each place, and each function that is named without one.
    fn parts_mut(&mut self) -> impl Iterator<Item = Result<&mut SourceLocation, &mut Id<Function>>> {
        let compiled = self.compilations.iter_mut().flat_map(|compilation| {
            let calls =
                compilation.inlined.iter_mut().flat_map(|call| [Err(&mut call.callee), Ok(&mut call.at)]);
            calls.chain([Err(&mut compilation.function)])
        });
        let of_shapes = (self.shapes.iter_mut())
            .flat_map(|shape| shape.steps.iter_mut().map(|step| &mut step.at).chain([&mut shape.made_at]))
            .flatten();
        let places = (self.deopts.iter_mut().flat_map(|deopt| &mut deopt.places))
            .chain(self.optimizations.iter_mut().flat_map(|optimization| &mut optimization.places))
            .chain(of_shapes);
        compiled.chain(places.map(Ok))
    }

    /// Whether each index is in range, each list of places has one, and no count can overflow a sum.
    pub(crate) fn is_consistent(&self) -> bool {
        let is_valid = |places: &[SourceLocation], compilation: Option<usize>| {
            !places.is_empty() && compilation.is_none_or(|index| index < self.compilations.len())
        };
        let has_shapes = |types: &Types| types.shapes.iter().all(|&index| index < self.shapes.len());
        self.deopts.iter().all(|deopt| is_valid(&deopt.places, deopt.compilation) && deopt.count < 1 << 40)
            && (self.optimizations.iter()).all(|record| {
                is_valid(&record.places, record.compilation) && record.types.iter().all(has_shapes)
            })
    }
}
