//! Two versions' stacks in one profile, for a differential flame graph.

use skink_profile::analysis::self_weights;
use skink_profile::{Category, Frame, Function, Id, Library, Measure, Profile, Sample, Stack, Thread};

use super::matching::partners;
use super::totals::{Definition, Map, Totals, drop_needless_waits};

/// Returns a profile whose first thread is the mean of the runs before, and whose second is the mean of those after.
/// A function that both sides have gets its later definition. All runs must measure the same thing.
pub fn overlay(sides: [&[Profile]; 2]) -> Profile {
    let totals = sides.map(Totals::of_definitions);
    let [before, after] = totals.each_ref().map(|side| Vec::from_iter(&side.functions));
    let pairs = before.iter().zip(partners(&before, &after));
    let later: Map<_, _> =
        pairs.filter_map(|(&(earlier, _), partner)| Some((earlier, after[partner?].0))).collect();

    let all = || sides.into_iter().flatten();
    let (mut both, with_waits) =
        (Profile::default(), all().all(|profile| profile.measure == Measure::ElapsedTime));
    both.run.rate_hz = all()
        .map(|profile| profile.run.achieved_rate_hz() as u32)
        .filter(|&rate| rate > 0)
        .min()
        .unwrap_or(1000);
    for (runs, later) in sides.into_iter().zip([later, Map::default()]) {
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
            let mut stacks: Vec<Id<Stack>> = Vec::with_capacity(profile.stacks.len());
            for ((id, Stack { parent, .. }), run_weight) in profile.stacks.iter().zip(self_weights(profile)) {
                let Frame { function, category, .. } = *profile.leaf(id);
                let frame = Frame::new(
                    functions[function.index()],
                    if let Category::Own(_) = category { Category::Other } else { category },
                );
                let stack = both.push_frame(parent.map(|parent| stacks[parent.index()]), frame);
                let weight = (run_weight as f64 / runs.len() as f64).round() as u64;
                if category != Category::Profiler && run_weight > 0 {
                    thread.samples.push(Sample::new(0, weight, stack));
                }
                stacks.push(stack);
            }
        }
        both.threads.push(thread);
    }
    both
}

fn add_function(definition: &Definition, profile: &mut Profile) -> Id<Function> {
    let Definition { name, kind, file, line, column, library } = definition.clone();
    let library = library.map(|path| profile.libraries.add(Library { path, build_id: String::new() }));
    profile.functions.add(Function { name, kind, file, line, column, library })
}
