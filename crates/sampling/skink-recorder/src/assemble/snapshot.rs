//! Builds a profile from all that is retained, without consuming it, so that the recording can continue.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashSet;
use skink_profile::notes::{NO_CPU, UNSAMPLED};
use skink_profile::requests::{ROUTE_TAG, Route};
use skink_profile::secrets::redact_words;
use skink_profile::text::{counted, shell_words};
use skink_profile::{
    Category, Context, Counter, Counts, EventLoop, Function, FunctionKind, Id, Measure, PrefixTree, Profile,
    Run, Sample, Stack, Thread, ThreadState,
};
use skink_sources::MapCache;

use super::contexts::Contexts;
use super::engines::Engines;
use super::frame_table::{Flaws, FrameTable};
use super::resolve::Resolver;
use super::stacks::Stacks;
use super::thread::{RawSample, Thread as RawThread};
use super::{Assembler, warnings};
use crate::Outcome;
use crate::code::FunctionIds;
use crate::code::replay::Replay;
use crate::window::Contention;

/// The memory of a thread that has ended counts as live for at least this long.
const LEAST_GRACE_NS: u64 = 250_000_000;

/// The measured time without a CPU is scaled up by at most this for the threads that were not measured.
const MOST_RUNNABLE_SCALE: f64 = 20.0;

pub(super) type ResolvedSample = (Id<Stack>, Option<Id<Context>>);

/// What goes into a profile: all that is retained, or the new part of it.
pub(super) struct Content<'a> {
    /// Their samples must be in time order.
    pub threads: Vec<&'a RawThread>,
    pub stacks: &'a Stacks,
    pub counters: Vec<Counter>,
}

impl Assembler {
    /// Builds a profile that ends at `end_ns`. The caller's `warnings` are listed after the assembler's.
    pub fn profile(&mut self, end_ns: u64, outcome: Outcome, warnings: Vec<String>) -> Profile {
        self.build(end_ns, outcome, warnings)
    }

    /// Builds a profile like [`profile`](Self::profile), and then evicts all that it covers. Source maps stay decoded
    /// for the next period.
    pub fn take_period(&mut self, end_ns: u64, outcome: Outcome, warnings: Vec<String>) -> Profile {
        self.source_maps.get_or_insert_default();
        let profile = self.build(end_ns, outcome, warnings);
        self.evict_all(end_ns);
        profile
    }

    fn build(&mut self, end_ns: u64, outcome: Outcome, mut warnings: Vec<String>) -> Profile {
        self.retain_exactly(end_ns);
        self.settle_samples(u64::MAX);
        self.samples.requests.read_scripts(&self.engines.texts);
        // A program that ends just before its wrapper, such as npm, still shows what it had.
        let grace_ns = (end_ns.saturating_sub(self.window.start_ns) / 10).max(LEAST_GRACE_NS);
        for thread in self.threads.iter_mut() {
            thread.flush_wait(&mut self.samples.stacks);
            if thread.ended_before(end_ns.saturating_sub(grace_ns)) {
                thread.live = Default::default();
            }
            thread.live.put_in(&mut thread.other_samples);
            thread.sort_samples();
        }
        warnings.splice(..0, self.samples.symbolizer.wait());
        let owners_cpu_us = outcome.cpu_us;
        let run = self.run(self.window.start_ns..end_ns, outcome, warnings);
        // The owner's CPU time covers the whole recording, and includes pauses unless the recorder runs in its
        // target. So it is used only if the profile covers the same time.
        let is_whole = self.window.start_ns == self.window.origin_ns
            && (run.pauses.is_empty() || self.options.is_in_target)
            && !self.processes.has_had_own_pause;
        let mut counters = self.counters.since(run.earlier_us);
        let pids = FxHashSet::from_iter(
            self.threads.iter().filter(|thread| !thread.is_empty()).map(|thread| thread.pid),
        );
        counters.retain(|counter| !counter.is_memory || pids.contains(&counter.pid));
        let resolved = self.resolve(
            run,
            Content { threads: self.threads.iter().collect(), stacks: &self.samples.stacks, counters },
        );
        self.complete(resolved, owners_cpu_us.filter(|_| is_whole))
    }

    /// Applies source maps to the result of [`resolve`](Self::resolve), and adds its totals and warnings.
    pub(super) fn complete(
        &mut self,
        (mut profile, has_nameless_code): (Profile, bool),
        cpu_us: Option<u64>,
    ) -> Profile {
        profile.run.cpu_us = cpu_us.unwrap_or_else(|| profile.cpu_us());
        let Contention { running_ns, runnable_ns, throttled_ns } = self.window.contention();
        let scale =
            (1000.0 * profile.run.cpu_us as f64 / running_ns.max(1) as f64).clamp(1.0, MOST_RUNNABLE_SCALE);
        (profile.run.runnable_us, profile.run.throttled_us) =
            ((scale * runnable_ns as f64 / 1000.0) as u64, throttled_ns / 1000);
        // The cgroup may also have been throttled while only other programs wanted to run.
        profile.run.throttled_us = profile.run.throttled_us.min(profile.run.runnable_us);
        if self.options.is_in_target {
            add_missed_threads(&mut profile);
        }
        (self.tally.has_nameless_code, self.tally.is_attached) =
            (has_nameless_code, self.attached_agent.is_some());
        self.tally.fill_in(&mut profile.run);

        let options = skink_sources::Options {
            applies_maps: self.options.source_maps,
            keeps_source: self.options.source,
            recording_started: self.window.started,
        };
        let mut for_this_profile = MapCache::default();
        let cache = self.source_maps.as_mut().unwrap_or(&mut for_this_profile);
        skink_sources::apply(&mut profile, &self.engines.texts.all(), cache, options);
        let own = warnings::about(&profile, &self.tally, &self.engines.decoders)
            .into_iter()
            .chain(self.marker_limits.warning())
            .chain(self.samples.requests.warning())
            .chain(self.retention.warning());
        let others = self.engines.decisions.warnings().into_iter().chain(self.launches.warnings());
        profile.run.warnings.splice(..0, own.chain(others));
        profile
    }

    /// Returns the run's metadata, apart from what depends on its samples.
    pub(super) fn run(&self, span_ns: Range<u64>, outcome: Outcome, mut warnings: Vec<String>) -> Run {
        let (earlier_us, losses) = (self.window.since_origin_us(span_ns.start), self.window.losses());
        if losses.markers > 0 {
            warnings.push(format!("Skink fell behind and dropped {}.", counted(losses.markers, "marker")));
        }
        let started = self.window.started + Duration::from_micros(earlier_us);
        Run {
            command: redact_words(&outcome.command),
            exit_status: outcome.exit_status,
            started_unix_ms: started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis()
                as u64,
            duration_us: span_ns.end.saturating_sub(span_ns.start) / 1000,
            architecture: env::consts::ARCH.to_owned(),
            engines: self.engines.decoders.iter().flat_map(|decoder| decoder.engines()).collect(),
            rate_hz: self.options.rate_hz,
            wall: self.options.wall,
            requests: self.options.requests,
            allocation_interval: self.options.allocation_interval(),
            counts: Counts {
                dropped_samples: losses.samples,
                dropped_events: losses.events.saturating_add(losses.markers),
                ..Default::default()
            },
            warnings,
            earlier_us,
            pauses: self.window.pauses_in(span_ns),
            ..Default::default()
        }
    }

    /// Builds a profile whose locations refer to the scripts as they ran, before source maps are applied. Also
    /// returns whether any address could not be named.
    pub(super) fn resolve(
        &self,
        run: Run,
        Content { threads, stacks, counters }: Content,
    ) -> (Profile, bool) {
        let symbolizer = &self.samples.symbolizer;
        let Engines { decoders, texts, decisions, categories } = &self.engines;
        texts.look_for_maps(self.source_maps.as_ref());
        let origin_us = run.earlier_us;
        let mut profile = Profile {
            measure: if run.wall { Measure::ElapsedTime } else { Measure::CpuTime },
            run,
            categories: categories.clone(),
            stacks: PrefixTree::with_capacity(stacks.stacks.len() / 4 * 5),
            counters,
            routes: self.samples.requests.routes(self.window.origin_ns + 1000 * origin_us),
            ..Default::default()
        };
        let table = FrameTable::new(&mut profile, stacks, symbolizer, decoders, decisions, origin_us);
        let contexts = Contexts::new(stacks, &self.samples.requests, &profile);
        let mut resolver = Resolver::new(profile, stacks, table);
        let resolved = self.resolve_samples(&threads, &mut resolver, contexts);
        let Resolver { mut profile, table, has_nameless_code, .. } = resolver;
        let mut code_frames = table.code_frames;
        profile.decisions.tier_ranks = code_frames.ranks;
        self.add_threads(&threads, resolved, &mut code_frames.ids, &mut profile);
        add_unfinished_routes(&mut profile);
        (profile, has_nameless_code)
    }

    /// Returns the stack and context of each sample, by thread. A process instance's samples are resolved in time order, because
    /// its code changes over time.
    fn resolve_samples(
        &self,
        threads: &[&RawThread],
        resolver: &mut Resolver,
        mut contexts: Contexts,
    ) -> Vec<Vec<ResolvedSample>> {
        let mut instances = BTreeMap::<_, Vec<usize>>::new();
        for (index, thread) in threads.iter().enumerate() {
            instances.entry(thread.instance.0).or_default().push(index);
        }
        let (mut stacks, mut sampled_ns) = (vec![Vec::new(); threads.len()], 0u64);
        for own in instances.into_values() {
            let mut samples: Vec<_> = own
                .iter()
                .flat_map(|&index| threads[index].samples.iter().map(move |sample| (index, sample)))
                .collect();
            samples.sort_by_key(|(_, sample)| sample.time_ns);
            let mut replay = Replay::default();
            self.engines
                .decoders
                .iter()
                .for_each(|decoder| decoder.replay(threads[own[0]].instance, &mut replay));
            resolver.invalidate_replayed();
            for (index, sample) in samples {
                if replay.advance_to(sample.time_ns) {
                    resolver.invalidate_replayed();
                }
                let (stack, context) = contexts.split(sample, threads[index].pid, &mut resolver.profile);
                let resolved = resolver.resolve(stack, &replay);
                if sample.is_walk {
                    count(sample, resolved.flaws, &mut resolver.profile.run.counts);
                    sampled_ns =
                        sampled_ns.saturating_add(if sample.is_running() { sample.weight_ns } else { 0 });
                }
                stacks[index]
                    .push((with_state_category(sample, resolved.stack, &mut resolver.profile), context));
            }
            for index in own {
                for sample in threads[index].other_samples.values().flatten() {
                    let (stack, context) = contexts.split(sample, threads[index].pid, &mut resolver.profile);
                    stacks[index].push((resolver.resolve(stack, &replay).stack, context));
                }
            }
        }
        resolver.profile.run.counts.sampled_cpu_us = sampled_ns / 1000;
        stacks
    }

    fn add_threads(
        &self,
        threads: &[&RawThread],
        stacks: Vec<Vec<ResolvedSample>>,
        ids: &mut FunctionIds,
        profile: &mut Profile,
    ) {
        let origin_ns = self.window.origin_ns + 1000 * profile.run.earlier_us;
        let end_ns = origin_ns + 1000 * profile.run.duration_us;
        for (thread, stacks) in threads.iter().zip(stacks) {
            let event_loop = thread
                .event_loop(origin_ns, end_ns)
                .and_then(|found| guest_event_loop(found, &stacks, profile));
            profile.event_loops.extend(event_loop);
            let markers = thread
                .markers
                .iter()
                .map(|marker| marker.clone().map_function(|source| ids.add(&source, profile)));
            let markers = markers.collect();
            let thread = thread.in_profile(origin_ns, profile.run.earlier_us, stacks, markers);
            if !thread.samples.is_empty() || !thread.markers.is_empty() || !thread.other_samples.is_empty() {
                profile.threads.push(thread);
            }
        }
    }
}

/// A route that streams its response may have most of the samples, and no request that has ended.
fn add_unfinished_routes(profile: &mut Profile) {
    let mut names =
        BTreeSet::from_iter(profile.contexts.values().filter_map(|context| context.0.get(ROUTE_TAG)));
    names.retain(|&name| profile.run.requests && profile.routes.iter().all(|route| route.name != *name));
    profile.routes.extend(names.into_iter().map(|name| Route { name: name.clone(), ..Route::default() }));
}

/// Adds a thread for the CPU time that no known thread accounts for. Without the agent, a thread may end before it is
/// discovered, and leaving its time out would inflate all percentages.
fn add_missed_threads(profile: &mut Profile) {
    let weight_us = profile.run.cpu_us.saturating_sub(profile.cpu_us());
    if weight_us > (profile.run.cpu_us / 20).max(10_000) {
        let frame = profile.note(UNSAMPLED, Category::Other);
        let samples = vec![Sample::new(0, weight_us, profile.push_frame(None, frame))];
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

/// Returns `None` unless the loop has turned and its thread ran guest code, since an engine's helper threads have
/// loops too. A service is also recognized by its frames, because a worker of a Node.js cluster never calls `listen`.
fn guest_event_loop(
    mut event_loop: EventLoop,
    stacks: &[ResolvedSample],
    profile: &Profile,
) -> Option<EventLoop> {
    let distinct: FxHashSet<_> = stacks.iter().map(|&(stack, _)| stack).collect();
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

/// Returns the stack with its leaf's category set to `Waiting` or `System`, if the sample's state calls for that. A
/// thread without a CPU gets a leaf that says so.
fn with_state_category(sample: &RawSample, stack: Id<Stack>, profile: &mut Profile) -> Id<Stack> {
    let (parent, mut leaf) = (profile.stacks[stack].parent, *profile.leaf(stack));
    if sample.state == ThreadState::Runnable {
        let note = profile.note(NO_CPU, Category::Waiting);
        return profile.push_frame(Some(stack), note);
    } else if !sample.is_running() {
        leaf.category = Category::Waiting;
    } else if sample.is_in_kernel && leaf.category == Category::Native {
        leaf.category = Category::System;
    } else {
        return stack;
    }
    profile.push_frame(parent, leaf)
}
