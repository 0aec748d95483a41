//! Puts the threads into the profile.

use std::collections::BTreeMap;

use skink_profile::{Category, Id, Profile, Stack};
use skink_wire::record::Activity;

use super::resolve::Resolver;
use super::tally::Tally;
use super::thread::Thread;
use crate::jit::Jits;

/// Each image's samples are resolved in order of time, since its code changes.
pub fn add_threads(
    mut threads: Vec<Thread>,
    resolver: &mut Resolver,
    jits: &Jits,
    origin_ns: u64,
    tally: &mut Tally,
) {
    let mut images = BTreeMap::<_, Vec<usize>>::new();
    for (index, thread) in threads.iter_mut().enumerate() {
        thread.samples.sort_by_key(|sample| sample.time_ns);
        images.entry(thread.image.0).or_default().push(index);
    }
    let mut stacks = vec![Vec::new(); threads.len()];
    for own in images.into_values() {
        let mut samples: Vec<_> = own
            .iter()
            .flat_map(|&index| threads[index].samples.iter().map(move |sample| (index, sample)))
            .collect();
        samples.sort_by_key(|(_, sample)| sample.time_ns);
        let mut replay = jits.replay(threads[own[0]].image);
        resolver.forget_code();
        for (index, sample) in samples {
            if replay.advance_to(sample.time_ns) {
                resolver.forget_code();
            }
            let resolved = resolver.resolve(sample.stack, &replay);
            tally.counts.stacks_with_unknown_frames +=
                u64::from(resolved.has_unknown && sample.is_first_of_stack);
            stacks[index].push(during(sample.activity, resolved.stack, &mut resolver.profile));
        }
    }
    let threads = threads.into_iter().zip(stacks).map(|(thread, stacks)| thread.finish(origin_ns, stacks));
    resolver.profile.threads =
        threads.filter(|thread| !thread.samples.is_empty() || !thread.markers.is_empty()).collect();
}

fn during(activity: Activity, stack: Id<Stack>, profile: &mut Profile) -> Id<Stack> {
    let (parent, mut leaf) = (profile.stacks[stack].parent, *profile.leaf(stack));
    leaf.category = match (activity, leaf.category) {
        (Activity::System, Category::Native) => Category::System,
        (Activity::Waiting, _) => Category::Waiting,
        _ => return stack,
    };
    profile.push_frame(parent, leaf)
}
