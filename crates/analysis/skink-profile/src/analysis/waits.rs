//! Makes a profile of elapsed time readable: it names each wait's kind, and leaves out the waits of idle threads.

use std::collections::BTreeSet;

use super::ranked;
use crate::{Category, FunctionKind, Profile, Sample, Thread, ThreadState, Wait};

/// Returns what the threads waited for, with the largest weight first.
pub fn wait_weights(profile: &Profile) -> Vec<(ThreadState, u64)> {
    ranked(
        profile.samples().filter(|sample| !sample.is_running()).map(|sample| (sample.state, sample.weight)),
    )
}

/// For each function that spent most of its self weight blocked, returns the kind of call that had the most.
pub fn main_waits(profile: &Profile) -> Vec<Option<Wait>> {
    let (mut balances, mut waits) = (vec![0_i128; profile.functions.len()], Vec::new());
    if profile.samples().all(Sample::is_running) {
        return vec![None; balances.len()];
    }
    for sample in profile.samples() {
        let function = profile.leaf(sample.stack).function;
        if let ThreadState::Blocked(wait) = sample.state {
            waits.push(((function, wait), sample.weight));
            balances[function.index()] += i128::from(sample.weight);
        } else {
            balances[function.index()] -= i128::from(sample.weight);
        }
    }
    let mut main = vec![None; balances.len()];
    for ((function, wait), _) in
        ranked(waits).into_iter().filter(|((function, _), _)| balances[function.index()] > 0)
    {
        main[function.index()].get_or_insert(wait);
    }
    main
}

/// Gives each blocked sample a leaf that names its kind of call, so that a tree does not show the wait as its caller's work.
pub fn add_wait_leaves(profile: &mut Profile) {
    let mut threads = std::mem::take(&mut profile.threads);
    for sample in threads.iter_mut().flat_map(|thread| &mut thread.samples) {
        if let ThreadState::Blocked(_) = sample.state {
            let note = profile.note(&format!("[waiting: {}]", sample.state.name()), Category::Waiting);
            sample.stack = profile.push_frame(Some(sample.stack), note);
        }
    }
    profile.threads = threads;
}

/// Removes the time in which a thread only waited to be given work, or for a child that is in the profile itself. Returns
/// its weight.
///
/// A thread other than the first is idle if it waited in one place throughout. In a process with guest code, a thread that
/// never ran any is the runtime's helper, and is idle whenever it waits for a lock.
pub fn remove_idle_waits(profile: &mut Profile) -> u64 {
    const HARDLY: u64 = 100;
    let mut has_guest = Vec::with_capacity(profile.stacks.len());
    for (id, stack) in profile.stacks.iter() {
        let function = &profile.functions[profile.leaf(id).function];
        let callers = stack.parent.filter(|_| !function.marks_pool_job());
        has_guest
            .push(function.kind == FunctionKind::Guest || callers.is_some_and(|it| has_guest[it.index()]));
    }
    let runs_guest = |thread: &Thread| thread.samples.iter().any(|sample| has_guest[sample.stack.index()]);
    let with_guest =
        BTreeSet::from_iter(profile.threads.iter().filter(|it| runs_guest(it)).map(|thread| thread.pid));
    let has_children = profile.threads.windows(2).any(|pair| pair[0].pid != pair[1].pid);
    let before = profile.total_weight();
    for thread in &mut profile.threads {
        let weight: u64 = thread.samples.iter().map(|sample| sample.weight).sum();
        let mut places =
            thread.samples.iter().filter(|it| matches!(it.state, ThreadState::Blocked(_))).map(|it| it.stack);
        let first_place = places.next();
        let is_parked = thread.tid != thread.pid
            && thread.running_weight() < weight / HARDLY
            && places.all(|place| Some(place) == first_place);
        let is_helper = thread.tid != thread.pid && with_guest.contains(&thread.pid) && !runs_guest(thread);
        // A helper that has its own event loop waits in no lock. A pool's thread waits for events only as part of its work.
        let is_in_pool = thread.samples.iter().any(|sample| sample.state == ThreadState::Blocked(Wait::Lock));
        let is_idle = |sample: &Sample| match sample.state {
            ThreadState::Blocked(Wait::Lock) => is_parked || is_helper,
            ThreadState::Blocked(Wait::Events | Wait::Other) => is_parked || (is_helper && !is_in_pool),
            // A guest function that waits for a child is the cause of that time.
            ThreadState::Blocked(Wait::Child) => has_children && !has_guest[sample.stack.index()],
            _ => false,
        };
        thread.samples.retain(|sample| !is_idle(sample));
    }
    before - profile.total_weight()
}
