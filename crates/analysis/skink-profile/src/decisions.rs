//! What the JIT decided, in engine-neutral terms.
//!
//! These types are serialized directly into the saved file, so a field may be added, with a default, but never
//! renamed or removed.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Function, Id, TierRank};

/// The strategies that analyses know. An engine may have any others.
pub mod strategy {
    /// A megamorphic access to a property whose name is in the source.
    pub const MEGAMORPHIC: &str = "megamorphic lookup";
    /// A megamorphic access to a property whose key is computed.
    pub const MEGAMORPHIC_BY_KEY: &str = "megamorphic lookup by key";
}

/// The sites of [`Types`] that analyses know.
pub mod site {
    /// The objects that an inline cache has met, according to the engine.
    pub const RECEIVER: &str = "receiver";
    /// The objects that samples found at a property access.
    pub const SAMPLED_RECEIVER: &str = "sampled receiver";
}

/// The changes of a [`ShapeStep`] that analyses know.
pub mod step {
    /// The only step of a sampled shape whose objects keep their properties in a hash table.
    pub const DICTIONARY: &str = "[dictionary]";
    /// The same, for objects whose prototype is `null`.
    pub const BARE_DICTIONARY: &str = "[dictionary without a prototype]";
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Decisions {
    /// In time order.
    pub compilations: Vec<Compilation>,
    /// In time order.
    pub deopts: Vec<Deopt>,
    #[serde(rename = "refusals")]
    pub disabled_optimizations: Vec<DisabledOptimization>,
    /// Distinct records, which frames refer to by index.
    pub optimizations: Vec<Optimization>,
    pub shapes: Vec<Shape>,
    /// Whether inline caches were recorded.
    pub has_inline_caches: bool,
    /// The tiers of a JIT that describes itself through the library, each with whether it optimizes.
    pub declared_tiers: BTreeMap<String, bool>,
    /// The rank of each sampled tier that runs guest functions, by name. Imported and older profiles have none.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tier_ranks: BTreeMap<String, TierRank>,
}

/// A location in a function's source. Lines and columns count from 1, and columns count UTF-16 units.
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
    /// The size of the bytecode or machine code.
    pub bytes: u64,
    pub inlined: Vec<InlinedCall>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InlinedCall {
    pub callee: Id<Function>,
    pub at: SourceLocation,
}

/// A deoptimization: optimized code was exited or invalidated, one or more times in the same way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Deopt {
    /// Where it happened, followed by each call that this location was inlined through. There is at least one.
    #[serde(rename = "places")]
    pub locations: Vec<SourceLocation>,
    /// An index into the compilations, if the engine says which it was.
    pub compilation: Option<usize>,
    /// The kind and the reason are in the engine's own words.
    pub kind: String,
    pub reason: String,
    pub tid: u32,
    pub count: u64,
    pub first_us: u64,
    pub last_us: u64,
}

/// The engine has disabled the optimization of a function. It may identify the function only by its name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DisabledOptimization {
    pub name: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub reason: String,
    pub time_us: u64,
}

/// What the JIT saw and tried at one source location.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Optimization {
    /// The location, followed by each call that it was inlined through. There is at least one.
    #[serde(rename = "places")]
    pub locations: Vec<SourceLocation>,
    /// An index into the compilations, or `None` for what applies to every tier, such as an inline cache.
    pub compilation: Option<usize>,
    pub types: Vec<Types>,
    /// In the order in which they were tried.
    pub attempts: Vec<Attempt>,
}

/// The types that were observed for one value of an operation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Types {
    /// Which value, such as `receiver` or `operand`.
    pub site: String,
    /// The property that was read or written on the value.
    pub property: Option<String>,
    pub machine_type: Option<String>,
    /// Indexes into the shapes, in the order in which they were seen, or by falling samples. There may have been more.
    pub shapes: Vec<usize>,
    /// How many samples found each shape. It is empty if the engine reported them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attempt {
    pub strategy: String,
    pub outcome: String,
}

/// An object layout, or hidden class. Two distinct shapes can be equal in all these fields, as when a class is
/// declared twice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shape {
    pub constructor: Option<String>,
    pub made_at: Option<SourceLocation>,
    /// The transitions that led to the shape, up to a limit.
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
        let has_location = self.file.is_some() || self.line.is_some();
        self.name == function.name
            && (!has_location || (&self.file, self.line) == (&function.file, function.line))
    }
}

impl Deopt {
    /// Returns the function whose optimized code was deoptimized.
    pub fn host(&self) -> Id<Function> {
        self.locations[self.locations.len() - 1].function
    }
}

impl Decisions {
    pub fn locations_mut(&mut self) -> impl Iterator<Item = &mut SourceLocation> {
        self.parts_mut().filter_map(Result::ok)
    }

    /// Returns every reference to a function.
    pub fn functions_mut(&mut self) -> impl Iterator<Item = &mut Id<Function>> {
        self.parts_mut().map(|part| part.map_or_else(|function| function, |location| &mut location.function))
    }

    /// Yields each source location as `Ok`, and each function reference without a location as `Err`.
    fn parts_mut(&mut self) -> impl Iterator<Item = Result<&mut SourceLocation, &mut Id<Function>>> {
        let compiled = self.compilations.iter_mut().flat_map(|compilation| {
            let calls =
                compilation.inlined.iter_mut().flat_map(|call| [Err(&mut call.callee), Ok(&mut call.at)]);
            calls.chain([Err(&mut compilation.function)])
        });
        let of_shapes = (self.shapes.iter_mut())
            .flat_map(|shape| shape.steps.iter_mut().map(|step| &mut step.at).chain([&mut shape.made_at]))
            .flatten();
        let locations = (self.deopts.iter_mut().flat_map(|deopt| &mut deopt.locations))
            .chain(self.optimizations.iter_mut().flat_map(|optimization| &mut optimization.locations))
            .chain(of_shapes);
        compiled.chain(locations.map(Ok))
    }

    /// Adds the decisions of a later part of the same recording, whose functions must be this profile's already. Returns
    /// the new index of each of its optimizations.
    pub(crate) fn append(&mut self, mut later: Decisions) -> Vec<u32> {
        let identity = |it: &Compilation| (it.function, it.time_us, it.tier.clone());
        let mut known = FxHashMap::from_iter(self.compilations.iter().map(identity).zip(0..));
        let compilations = Vec::from_iter(later.compilations.into_iter().map(|compilation| {
            *known.entry(identity(&compilation)).or_insert_with(|| {
                self.compilations.push(compilation);
                self.compilations.len() - 1
            })
        }));
        let renumber = |index: &mut Option<usize>| *index = index.map(|index| compilations[index]);
        later.deopts.iter_mut().for_each(|deopt| renumber(&mut deopt.compilation));
        self.deopts = later.deopts;
        for disabled in later.disabled_optimizations {
            if !self.disabled_optimizations.contains(&disabled) {
                self.disabled_optimizations.push(disabled);
            }
        }
        // Shapes have no identity, so those of each part stay apart.
        let first_shape = self.shapes.len();
        self.shapes.extend(later.shapes);
        let mut records = IndexSet::<_>::from_iter(std::mem::take(&mut self.optimizations));
        let indexes = Vec::from_iter(later.optimizations.into_iter().map(|mut record| {
            renumber(&mut record.compilation);
            record
                .types
                .iter_mut()
                .flat_map(|types| &mut types.shapes)
                .for_each(|shape| *shape += first_shape);
            records.insert_full(record).0 as u32
        }));
        self.optimizations = records.into_iter().collect();
        self.has_inline_caches |= later.has_inline_caches;
        self.declared_tiers.extend(later.declared_tiers);
        self.tier_ranks.extend(later.tier_ranks);
        indexes
    }

    /// Whether each index is in range, no list of locations is empty, and no count can overflow a sum.
    pub(crate) fn is_consistent(&self) -> bool {
        let is_valid = |locations: &[SourceLocation], compilation: Option<usize>| {
            !locations.is_empty() && compilation.is_none_or(|index| index < self.compilations.len())
        };
        let has_shapes = |types: &Types| {
            types.shapes.iter().all(|&index| index < self.shapes.len())
                && types.samples.iter().all(|&count| count < 1 << 40)
        };
        self.deopts.iter().all(|deopt| is_valid(&deopt.locations, deopt.compilation) && deopt.count < 1 << 40)
            && (self.optimizations.iter()).all(|record| {
                is_valid(&record.locations, record.compilation) && record.types.iter().all(has_shapes)
            })
    }
}
