//! Copies the collected decisions into a profile, and links each sampled [`CompiledLocation`] to its optimization
//! record.

use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};
use skink_profile::decisions::{
    Attempt, Compilation, Decisions, Deopt, DisabledOptimization, InlinedCall, Optimization, Shape,
    ShapeStep, SourceLocation, Types, site,
};
use skink_profile::notes::UNKNOWN;
use skink_profile::{Function, FunctionKind, Id, Profile};

use super::{Bailout, Collector, Compiled, DeoptKey, Occurrences, RawLocation};
use crate::code::{
    Code, FunctionIds, InlineCache, Outline, Position, Receivers, SampledShape, SeenTypes, SourceFunction,
};

/// A long shape history is cut down to this many first steps, and `LAST_STEPS` last ones.
const FIRST_STEPS: usize = 24;
const LAST_STEPS: usize = 8;

const UNNAMED_FUNCTION: &str = "(name not known)";

/// A frame's position in its function, and the compilation that it was running.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CompiledLocation {
    pub function: Id<Function>,
    pub compilation: Option<u32>,
    pub position: Position,
}

pub struct Joined<'a> {
    collector: &'a Collector,
    /// The time that the profile counts from.
    origin_us: u64,
    decisions: Decisions,
    records: IndexSet<Optimization>,
    sampled: FxHashMap<Id<Function>, Rc<SourceFunction>>,
    ids: FunctionIds,
    /// Keyed by function and script offset. If several processes or compilations have a cache there, the one in the
    /// worst state is kept.
    inline_caches: FxHashMap<(Id<Function>, u32), InlineCache>,
    /// Keyed like the inline caches.
    receivers: FxHashMap<(Id<Function>, u32), Receivers>,
    /// The profile's index of each sampled shape. The number tells apart the shapes of one site that look alike.
    sampled_shapes: FxHashMap<(Outline, Option<SourceLocation>, usize), usize>,
    /// What each compilation did at each position.
    attempts: FxHashMap<(u32, Position), Vec<Attempt>>,
    /// This and `shapes` map the collector's numbers to the profile's indexes.
    compilations: FxHashMap<u32, usize>,
    shapes: FxHashMap<u32, usize>,
    /// The shapes that stand for types which are known only by name.
    named_types: FxHashMap<&'a str, usize>,
}

impl<'a> Joined<'a> {
    /// `sampled` has every function that is in a sample.
    pub fn new(
        collector: &'a Collector,
        sampled: &[Rc<SourceFunction>],
        mut ids: FunctionIds,
        origin_us: u64,
        profile: &mut Profile,
    ) -> Self {
        let disabled = |disabled: &DisabledOptimization| DisabledOptimization {
            time_us: disabled.time_us.saturating_sub(origin_us),
            ..disabled.clone()
        };
        let decisions = Decisions {
            disabled_optimizations: collector.disabled_optimizations.iter().map(disabled).collect(),
            has_inline_caches: collector.has_inline_caches,
            declared_tiers: collector.declared_tiers.clone(),
            ..Default::default()
        };
        let (records, inline_caches, attempts, compilations, shapes, named_types) = Default::default();
        let by_id = sampled.iter().map(|source| (ids.add(source, profile), source.clone())).collect();
        let mut joined = Joined {
            collector,
            origin_us,
            decisions,
            records,
            sampled: by_id,
            ids,
            inline_caches,
            receivers: FxHashMap::default(),
            sampled_shapes: FxHashMap::default(),
            attempts,
            compilations,
            shapes,
            named_types,
        };
        joined.add_compilations(sampled, profile);
        joined.add_deopts(profile);
        for source in sampled {
            let history = source.history.borrow();
            for (&(offset, _), cache) in &history.inline_caches {
                let function = joined.ids.add(source, profile);
                joined.add_inline_cache(function, offset, cache.clone());
            }
            for (&offset, receivers) in &history.receivers {
                let function = joined.ids.add(source, profile);
                joined.receivers.entry((function, offset)).or_default().merge(receivers);
            }
            if let Some((reason, time_us)) = history.optimization_disabled.clone() {
                let Function { name, file, line, .. } = source.definition();
                joined.decisions.disabled_optimizations.push(disabled(&DisabledOptimization {
                    name,
                    file,
                    line,
                    reason,
                    time_us,
                }));
            }
        }
        joined
    }

    pub fn add_inline_cache(&mut self, function: Id<Function>, script_offset: u32, cache: InlineCache) {
        let known = self.inline_caches.entry((function, script_offset)).or_default();
        if (cache.state(), cache.shapes.len()) > (known.state(), known.shapes.len()) {
            *known = cache;
        }
    }

    fn add_compilations(&mut self, sampled: &[Rc<SourceFunction>], profile: &mut Profile) {
        let mut all = Vec::new();
        for source in sampled {
            let function = self.ids.add(source, profile);
            all.extend(source.history.borrow().compilations.iter().map(|&(tier, time_us, bytes)| {
                (None, Compilation { function, tier: tier.to_owned(), time_us, bytes, inlined: Vec::new() })
            }));
        }
        let deoptimized: FxHashSet<_> =
            self.collector.deopts.keys().filter_map(|(key, ..)| key.compilation()).collect();
        for (&number, Compiled { code, time_us, bytes }) in &self.collector.compilations {
            let id =
                self.ids.get(&code.function).or_else(|| profile.functions.find(&code.function.definition()));
            let is_sampled = id.is_some_and(|id| self.sampled.contains_key(&id));
            if !is_sampled && !deoptimized.contains(&number) {
                continue;
            }
            for considered in code.considered() {
                self.attempts
                    .entry((number, considered.position))
                    .or_default()
                    .extend(considered.attempts.clone());
            }
            let mut inlined = Vec::new();
            for call in code.inlined_calls() {
                let (Some(callee), Some(at)) =
                    (&call.function, source_locations(code, call.called_at, &mut self.ids, profile).next())
                else {
                    continue;
                };
                let attempt = Attempt {
                    strategy: format!("inline {}", callee.function.name),
                    outcome: "inlined".to_owned(),
                };
                self.attempts.entry((number, call.called_at)).or_default().push(attempt);
                inlined.push(InlinedCall { callee: self.ids.add(callee, profile), at });
            }
            let (function, tier) = (self.ids.add(&code.function, profile), code.tier.name.to_owned());
            all.push((
                Some(number),
                Compilation { function, tier, time_us: *time_us, bytes: *bytes, inlined },
            ));
        }
        all.sort_by_cached_key(|(_, compilation)| compilation.time_us);
        self.compilations =
            all.iter().enumerate().filter_map(|(index, (number, _))| Some(((*number)?, index))).collect();
        let shifted = |(_, compiled): (_, Compilation)| Compilation {
            time_us: compiled.time_us.saturating_sub(self.origin_us),
            ..compiled
        };
        self.decisions.compilations = all.into_iter().map(shifted).collect();
    }

    fn add_deopts(&mut self, profile: &mut Profile) {
        let has_unnamed = self.collector.deopts.keys().any(|(key, ..)| matches!(key, DeoptKey::Unnamed(_)));
        let mut by_line: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (id, function) in profile
            .functions
            .iter()
            .filter(|(_, function)| has_unnamed && function.kind == FunctionKind::Guest)
        {
            by_line.entry((function.file.clone(), function.line)).or_default().push((id, function.column));
        }
        let mut across_eras = IndexMap::<_, Occurrences>::new();
        for ((key, tid, _), &later) in &self.collector.deopts {
            let seen = across_eras.entry((key, *tid)).or_insert(Occurrences { count: 0, ..later });
            (seen.count, seen.last_us) = (seen.count + later.count, later.last_us);
        }
        for ((key, tid), Occurrences { count, first_us, last_us }) in across_eras {
            let [first_us, last_us] =
                [first_us, last_us].map(|time_us| time_us.saturating_sub(self.origin_us));
            let (locations, compilation, kind, reason) = match key.clone() {
                DeoptKey::Compiled { compilation: Some(number), position, kind, reason }
                    if let Some(Compiled { code, .. }) = self.collector.compilations.get(&number) =>
                {
                    let attempt = Attempt {
                        strategy: format!("speculate in {}", code.tier.name),
                        outcome: format!("{kind}: {reason}"),
                    };
                    self.attempts.entry((number, position)).or_default().push(attempt);
                    (
                        source_locations(code, position, &mut self.ids, profile).collect(),
                        self.compilations.get(&number).copied(),
                        kind,
                        reason,
                    )
                }
                DeoptKey::Compiled { kind, reason, .. } => {
                    let function = profile.functions.add(Function::named(UNKNOWN, FunctionKind::Note));
                    (vec![SourceLocation { function, line: None, column: None }], None, kind, reason)
                }
                DeoptKey::Unnamed(Bailout { function, line, kind, reason }) => {
                    let known =
                        by_line.get(&(function.file.clone(), function.line)).map_or(&[][..], Vec::as_slice);
                    let mut fitting = known
                        .iter()
                        .filter(|(_, column)| function.column.is_none_or(|own| *column == Some(own)));
                    // In minified code many functions begin on one line, so a match counts only if it is the only
                    // one.
                    let only = fitting.next().filter(|_| fitting.next().is_none()).map(|&(id, _)| id);
                    let unnamed =
                        || profile.functions.add(Function { name: UNNAMED_FUNCTION.to_owned(), ..function });
                    (
                        vec![SourceLocation { function: only.unwrap_or_else(unnamed), line, column: None }],
                        None,
                        kind,
                        reason,
                    )
                }
            };
            self.decisions.deopts.push(Deopt {
                locations,
                compilation,
                kind,
                reason,
                tid,
                count,
                first_us,
                last_us,
            });
        }
    }

    /// Returns the index of the location's optimization record, or `None` if nothing is known about the location.
    pub fn record_at(
        &mut self,
        CompiledLocation { function, compilation, position }: CompiledLocation,
        profile: &mut Profile,
    ) -> Option<u32> {
        let cache = self.inline_caches.get(&(function, position.script_offset?)).cloned();
        let own = compilation
            .and_then(|number| self.attempts.get(&(number, position)))
            .cloned()
            .unwrap_or_default();
        let collector = self.collector;
        let code =
            compilation.and_then(|number| collector.compilations.get(&number)).map(|compiled| &compiled.code);
        let considered = code.iter().flat_map(|code| code.considered()).filter(|at| at.position == position);
        let declared: Vec<_> =
            considered.flat_map(|at| &at.types).map(|types| self.declared(types)).collect();
        let sampled = self.sampled_types(function, position.script_offset?, profile);
        let locations = match code {
            _ if cache.is_none() && sampled.is_none() && own.is_empty() && declared.is_empty() => {
                return None;
            }
            Some(code) => source_locations(code, position, &mut self.ids, profile).collect(),
            None => {
                let function = self.sampled.get(&function)?.clone();
                vec![source_location(
                    &RawLocation { function, script_offset: position.script_offset },
                    &mut self.ids,
                    profile,
                )]
            }
        };
        let types =
            cache.iter().filter(|cache| !cache.shapes.is_empty() || cache.key.is_some()).map(|cache| Types {
                site: site::RECEIVER.to_owned(),
                property: cache.property(),
                machine_type: None,
                shapes: cache.shapes.iter().map(|&shape| self.shape(shape, profile)).collect(),
                samples: Vec::new(),
            });
        let types = types.chain(sampled).chain(declared).collect();
        let attempts = cache.iter().flat_map(InlineCache::attempts).chain(own).collect();
        let compilation = compilation.and_then(|number| self.compilations.get(&number).copied());
        Some(self.records.insert_full(Optimization { locations, compilation, types, attempts }).0 as u32)
    }

    fn sampled_types(&mut self, function: Id<Function>, offset: u32, profile: &mut Profile) -> Option<Types> {
        let receivers = self.receivers.get(&(function, offset))?.clone();
        let seen = receivers.of_main_property();
        let shapes = seen.iter().enumerate().map(|(index, own)| {
            let copy = seen[..index].iter().filter(|other| other.shape.outline == own.shape.outline).count();
            self.sampled_shape(&own.shape, copy, profile)
        });
        Some(Types {
            shapes: shapes.collect(),
            site: site::SAMPLED_RECEIVER.to_owned(),
            property: Some(seen.first()?.property.clone()),
            machine_type: None,
            samples: seen.iter().map(|seen| seen.samples).collect(),
        })
    }

    fn sampled_shape(&mut self, shape: &SampledShape, copy: usize, profile: &mut Profile) -> usize {
        let made_at = shape.declared_at.as_ref().map(|raw| source_location(raw, &mut self.ids, profile));
        *self.sampled_shapes.entry((shape.outline.clone(), made_at, copy)).or_insert_with(|| {
            let Outline { constructor, steps } = shape.outline.clone();
            let steps = steps.into_iter().map(|change| ShapeStep { change, at: None }).collect();
            self.decisions.shapes.push(Shape { constructor, made_at, steps });
            self.decisions.shapes.len() - 1
        })
    }

    fn declared(&mut self, types: &'a SeenTypes) -> Types {
        let shapes = &mut self.decisions.shapes;
        let shape = |name: &'a String| {
            *self.named_types.entry(name).or_insert_with(|| {
                shapes.push(Shape { constructor: Some(name.clone()), made_at: None, steps: Vec::new() });
                shapes.len() - 1
            })
        };
        let (site, machine_type) = (types.value.clone(), types.machine_type.clone());
        let shapes = types.names.iter().map(shape).collect();
        Types { site, property: None, machine_type, shapes, samples: Vec::new() }
    }

    fn shape(&mut self, number: u32, profile: &mut Profile) -> usize {
        *self.shapes.entry(number).or_insert_with(|| {
            let nodes = &self.collector.shapes;
            let mut line: Vec<_> = std::iter::successors(Some(&nodes[number as usize]), |node| {
                Some(&nodes[node.parent? as usize])
            })
            .collect();
            let root = line.pop().expect("it has at least itself");
            line.reverse();
            line.retain(|node| !node.text.is_empty());
            if line.len() > FIRST_STEPS + LAST_STEPS {
                line.drain(FIRST_STEPS..line.len() - LAST_STEPS);
            }
            let mut at = |raw: &Option<RawLocation>| {
                raw.as_ref().map(|raw| source_location(raw, &mut self.ids, profile))
            };
            let steps: Vec<_> =
                line.iter().map(|node| ShapeStep { change: node.text.clone(), at: at(&node.at) }).collect();
            let constructor = Some(root.text.clone()).filter(|name| !name.is_empty());
            // Plain objects share their first shape, and are made where they get their first property.
            let made_at =
                constructor.as_ref().and_then(|_| at(&root.at)).or(steps.iter().find_map(|step| step.at));
            self.decisions.shapes.push(Shape { constructor, made_at, steps });
            self.decisions.shapes.len() - 1
        })
    }

    /// Adds records for the caches that were never sampled and the positions that a compiler reported on, and stores
    /// all decisions in the profile.
    pub fn finish(mut self, profile: &mut Profile) {
        let mut inline_caches: Vec<_> = self.inline_caches.keys().copied().collect();
        inline_caches.sort_by_key(|&(function, offset)| (function.index(), offset));
        for (function, offset) in inline_caches {
            let position = Position { script_offset: Some(offset), inside: None };
            self.record_at(CompiledLocation { function, compilation: None, position }, profile);
        }
        for (&number, Compiled { code, .. }) in &self.collector.compilations {
            let is_kept = self.compilations.contains_key(&number);
            for position in code.considered().iter().filter(|_| is_kept).map(|at| at.position) {
                if let Some(function) =
                    code.frames_from(position)[0].0.map(|source| self.ids.add(source, profile))
                {
                    self.record_at(
                        CompiledLocation { function, compilation: Some(number), position },
                        profile,
                    );
                }
            }
        }
        profile.decisions = Decisions { optimizations: self.records.into_iter().collect(), ..self.decisions };
    }
}

fn source_location(raw: &RawLocation, ids: &mut FunctionIds, profile: &mut Profile) -> SourceLocation {
    let (line, column) = raw.function.line_and_column_at(raw.script_offset).unzip();
    SourceLocation {
        function: ids.add(&raw.function, profile),
        line,
        column: column.filter(|&column| column > 0),
    }
}

/// Returns the source location of a position, followed by those of the calls that it was inlined through.
fn source_locations(
    code: &Code,
    position: Position,
    ids: &mut FunctionIds,
    profile: &mut Profile,
) -> impl Iterator<Item = SourceLocation> {
    let raw = code.frames_from(position).into_iter().filter_map(|(function, position)| {
        Some(RawLocation { function: function?.clone(), script_offset: position.script_offset })
    });
    raw.map(|raw| source_location(&raw, ids, profile))
}
