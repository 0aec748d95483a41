//! Two versions' stacks in one profile, for a differential flame graph.

use skink_profile::analysis::self_weights;
use skink_profile::{Category, Frame, Function, Id, Library, Measure, Profile, Sample, Stack, Thread};

use super::Difference;
use super::matching::partners;
use super::totals::{Definition, Map, Totals, drop_needless_waits, innermost_guests};

pub struct Overlay {
    /// Its first thread is the mean of the runs before, and its second the mean of those after. A function that both
    /// sides have gets its later definition.
    pub profile: Profile,
    /// For each stack, 1 if its time belongs to a function that clearly grew, -1 if that clearly shrank, and else 0.
    pub directions: Vec<i8>,
}

impl Overlay {
    /// `difference` must be that of the same runs, which must all measure the same thing.
    pub fn of(sides: [&[Profile]; 2], difference: &Difference) -> Self {
        let totals = sides.map(Totals::of_definitions);
        let [before, after] = totals.each_ref().map(|side| Vec::from_iter(&side.functions));
        let pairs = before.iter().zip(partners(&before, &after));
        let later: Map<_, _> =
            pairs.filter_map(|(&(earlier, _), partner)| Some((earlier, after[partner?].0))).collect();

        let all = || sides.into_iter().flatten();
        let (mut both, with_waits) =
            (Profile::default(), all().all(|profile| profile.measure == Measure::ElapsedTime));
        let mut directions = Vec::new();
        for (side, (runs, later)) in sides.into_iter().zip([later, Map::default()]).enumerate() {
            let changed = clear_directions(difference, side);
            let mut thread = Thread::default();
            for mut profile in runs.iter().cloned() {
                drop_needless_waits(&mut profile, with_waits);
                let profile = &profile;
                both.measure = profile.measure.clone();
                let function = |(id, _)| {
                    let definition = Definition::of(profile, id);
                    add_function(later.get(&definition).copied().unwrap_or(&definition), &mut both)
                };
                let functions = Vec::from_iter(profile.functions.iter().map(function));
                let guests = innermost_guests(profile);
                let mut stacks: Vec<Id<Stack>> = Vec::with_capacity(profile.stacks.len());
                for ((id, Stack { parent, .. }), run_weight) in
                    profile.stacks.iter().zip(self_weights(profile))
                {
                    let Frame { function, category, .. } = *profile.leaf(id);
                    let frame = Frame::new(
                        functions[function.index()],
                        if let Category::Own(_) = category { Category::Other } else { category },
                    );
                    let stack = both.push_frame(parent.map(|parent| stacks[parent.index()]), frame);
                    let weight = (run_weight as f64 / runs.len() as f64).round() as u64;
                    directions.resize(both.stacks.len(), 0);
                    if category != Category::Profiler && run_weight > 0 {
                        let charged = Definition::charged_for(profile, id, guests[id.index()]);
                        if let Some(&direction) = charged.and_then(|function| changed.get(&function)) {
                            directions[stack.index()] = direction;
                        }
                        thread.samples.push(Sample::new(0, weight, stack));
                    }
                    stacks.push(stack);
                }
            }
            both.threads.push(thread);
        }
        Overlay { profile: both, directions }
    }
}

/// Returns the direction of each function that clearly changed, by its definition on one side.
fn clear_directions(difference: &Difference, side: usize) -> Map<&Definition, i8> {
    let changed = difference.functions.iter().filter(|function| function.weight.is_clear());
    changed
        .filter_map(|function| {
            Some((function.definitions[side].as_ref()?, function.weight.growth().signum() as i8))
        })
        .collect()
}

fn add_function(definition: &Definition, profile: &mut Profile) -> Id<Function> {
    let Definition { name, kind, file, line, column, library } = definition.clone();
    let library = library.map(|path| profile.libraries.add(Library { path, build_id: String::new() }));
    profile.functions.add(Function { name, kind, file, line, column, library })
}
