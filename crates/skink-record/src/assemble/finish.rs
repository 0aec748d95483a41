//! Puts the threads into the profile.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use skink_profile::{Category, EventLoop, Function, FunctionKind, Id, Profile, Stack};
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
    let profile = &mut resolver.profile;
    for (thread, stacks) in threads.iter_mut().zip(&stacks) {
        let end_ns = origin_ns + 1000 * profile.run.duration_us;
        let event_loop =
            thread.take_event_loop(origin_ns, end_ns).and_then(|found| of_a_guest(found, stacks, profile));
        profile.event_loops.extend(event_loop);
    }
    let threads = threads.into_iter().zip(stacks).map(|(thread, stacks)| thread.finish(origin_ns, stacks));
    resolver.profile.threads =
        threads.filter(|thread| !thread.samples.is_empty() || !thread.markers.is_empty()).collect();
}

/// An engine's helper threads have loops too. A worker of a Node.js cluster serves without listening itself.
fn of_a_guest(mut event_loop: EventLoop, stacks: &[Id<Stack>], profile: &Profile) -> Option<EventLoop> {
    let distinct: FxHashSet<_> = stacks.iter().copied().collect();
    let functions = || {
        distinct
            .iter()
            .flat_map(|&stack| profile.frames_of(stack))
            .map(|frame| &profile.functions[frame.function])
    };
    let serves = |function: &Function| {
        function.file.as_deref() == Some("node:_http_server") || function.name.starts_with("g_main_")
    };
    let has_guest = event_loop.turns > 0 && functions().any(|function| function.kind == FunctionKind::Guest);
    event_loop.is_service = has_guest && (event_loop.is_service || functions().any(serves));
    has_guest.then_some(event_loop)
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
