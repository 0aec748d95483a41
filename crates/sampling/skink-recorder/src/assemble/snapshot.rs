//! Builds a profile of all that is held, and leaves that as it is.

use std::collections::BTreeMap;
use std::time::SystemTime;

use rustc_hash::FxHashSet;
use skink_profile::notes::UNSAMPLED;
use skink_profile::text::shell_words;
use skink_profile::{
    Category, Counts, EventLoop, Function, FunctionKind, Id, PrefixTree, Profile, Run, Sample, Stack, Thread,
};
use skink_wire::record::Activity;

use super::frame_table::{Flaws, FrameTable};
use super::resolve::Resolver;
use super::thread::RawSample;
use super::{Assembler, warnings};
use crate::code::replay::Replay;

impl Assembler {
    /// Adds what the records say to `run`. `cpu_us` is the kernel's count, if that is for the same time.
    pub fn profile(&mut self, run: Run, cpu_us: Option<u64>, began: SystemTime) -> Profile {
        self.settle_samples(u64::MAX);
        for thread in &mut self.threads {
            thread.place_wait(&mut self.stacks);
            thread.samples.sort_by_key(|sample| sample.time_ns);
        }
        let (symbol_warnings, origin_us) = (self.symbolizer.wait(), run.earlier_us);
        self.texts.look_for_maps();
        let stacks = PrefixTree::with_capacity(self.stacks.stacks.len() / 4 * 5);
        let mut profile = Profile { run, categories: self.categories.clone(), stacks, ..Default::default() };
        let frames = FrameTable::new(
            &mut profile,
            &self.stacks,
            &self.symbolizer,
            &self.decoders,
            &self.decisions,
            origin_us,
        );
        let mut resolver = Resolver::new(profile, &self.stacks, frames);
        let stacks = self.resolve_samples(&mut resolver);
        let Resolver { mut profile, frames, has_nameless_code, .. } = resolver;
        profile.decisions.tier_ranks = frames.code_frames.ranks;
        self.add_threads(stacks, &mut profile);
        profile.counters = self.counters.since(origin_us);
        profile.run.cpu_us = cpu_us.filter(|_| !self.has_had_overrides).unwrap_or_else(|| profile.cpu_us());
        if self.tally.is_in_target {
            add_missed_threads(&mut profile);
        }
        self.tally.has_nameless_code = has_nameless_code;
        self.tally.fill_in(&mut profile.run);
        profile.run.engines = self.decoders.iter().flat_map(|decoder| decoder.engines()).collect();
        let options = skink_sources::Options {
            applies_maps: self.applies_source_maps,
            keeps_source: self.keeps_source,
            recording_started: began,
        };
        skink_sources::apply(&mut profile, &self.texts.all(), options);
        let own = warnings::about(&profile, &self.tally, &self.decoders)
            .into_iter()
            .chain(self.marker_limits.warning());
        let others = self.decisions.warnings().into_iter().chain(self.launches.warnings());
        profile.run.warnings.splice(..0, own.chain(others).chain(symbol_warnings));
        profile
    }

    /// Each thread's stacks. Each process instance's samples are resolved in order of time, since its code changes.
    fn resolve_samples(&self, resolver: &mut Resolver) -> Vec<Vec<Id<Stack>>> {
        let mut instances = BTreeMap::<_, Vec<usize>>::new();
        for (index, thread) in self.threads.iter().enumerate() {
            instances.entry(thread.instance.0).or_default().push(index);
        }
        let (mut stacks, mut sampled_ns) = (vec![Vec::new(); self.threads.len()], 0u64);
        for own in instances.into_values() {
            let mut samples: Vec<_> = own
                .iter()
                .flat_map(|&index| self.threads[index].samples.iter().map(move |sample| (index, sample)))
                .collect();
            samples.sort_by_key(|(_, sample)| sample.time_ns);
            let mut replay = Replay::default();
            self.decoders
                .iter()
                .for_each(|decoder| decoder.replay(self.threads[own[0]].instance, &mut replay));
            resolver.invalidate_replayed();
            for (index, sample) in samples {
                if replay.advance_to(sample.time_ns) {
                    resolver.invalidate_replayed();
                }
                let resolved = resolver.resolve(sample.stack, &replay);
                if sample.is_walk {
                    count(sample, resolved.flaws, &mut resolver.profile.run.counts);
                    sampled_ns =
                        sampled_ns.saturating_add(if sample.is_running() { sample.weight_ns } else { 0 });
                }
                stacks[index].push(during(sample.activity, resolved.stack, &mut resolver.profile));
            }
        }
        resolver.profile.run.counts.sampled_cpu_us = sampled_ns / 1000;
        stacks
    }

    fn add_threads(&self, stacks: Vec<Vec<Id<Stack>>>, profile: &mut Profile) {
        let origin_ns = self.start_ns + 1000 * profile.run.earlier_us;
        let end_ns = origin_ns + 1000 * profile.run.duration_us;
        for (thread, stacks) in self.threads.iter().zip(stacks) {
            let event_loop =
                thread.event_loop(origin_ns, end_ns).and_then(|found| of_a_guest(found, &stacks, profile));
            profile.event_loops.extend(event_loop);
            let thread = thread.in_profile(origin_ns, profile.run.earlier_us, stacks);
            profile
                .threads
                .extend((!thread.samples.is_empty() || !thread.markers.is_empty()).then_some(thread));
        }
    }
}

/// Without the agent, a thread may end before it is found. Shares must not look as if it had never run.
fn add_missed_threads(profile: &mut Profile) {
    let weight_us = profile.run.cpu_us.saturating_sub(profile.cpu_us());
    if weight_us > (profile.run.cpu_us / 20).max(10_000) {
        let frame = profile.note(UNSAMPLED, Category::Other);
        let samples = vec![Sample { time_us: 0, weight_us, stack: profile.push_frame(None, frame) }];
        let (pid, process) = (std::process::id(), shell_words(&profile.run.command));
        profile.threads.push(Thread {
            pid,
            process,
            name: "threads that were missed".to_owned(),
            samples,
            ..Default::default()
        });
    }
}

fn count(sample: &RawSample, flaws: Flaws, counts: &mut Counts) {
    *if sample.is_running() { &mut counts.cpu_samples } else { &mut counts.wait_samples } += 1;
    counts.stacks_with_unknown_frames += u64::from(flaws.has_unknown);
    counts.incomplete_stacks += u64::from(flaws.is_incomplete);
    counts.cut_stacks += u64::from(flaws.is_cut);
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
