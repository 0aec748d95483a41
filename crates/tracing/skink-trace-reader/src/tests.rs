//! Writes traces with the real writer, and reads them back.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use fastrand::Rng;
use skink_profile::trace::{call_tree, ranking};
use skink_trace_memory::records::Language;
use skink_trace_memory::{Callee, Ref, Writer};

use super::*;

const FUNCTIONS: usize = 6;

/// By caller and callee.
type Edges = BTreeMap<(Option<String>, String), u64>;

/// A thread that makes random calls, leaves some by a jump, and dies in mid-call.
fn run(seed: u64, paths: u64, log_limit: u64) -> (Session, Edges) {
    let (includes, excludes, listeners) = Default::default();
    let options = Options { is_timed: true, folder: "/".into(), includes, excludes, listeners, log_limit };
    let session = Session::start(&options, Path::new("")).unwrap();
    let (arena, header, mut random) = (session.arena, session.arena.header(), Rng::with_seed(seed));
    header.paths_left.set(paths);
    let define = |index: usize| {
        let function = arena.push(&header.functions, |function| {
            function.language.set(Language::JavaScript as u32);
            function.name.set(arena.add_text(index.to_string().as_bytes()));
        });
        u64::from(arena.offset_of(function.unwrap()).0)
    };
    let keys: Vec<_> = (0..FUNCTIONS).map(define).collect();
    let process = arena.offset_of(arena.push(&header.processes, |_| {}).unwrap());
    let thread = arena.push(&header.threads, |thread| thread.process.set(process)).unwrap();
    let mut writer = Writer::new(arena, thread, Some(session.clock), true).unwrap();

    let (mut stack, mut edges) = (Vec::<String>::new(), Edges::new());
    for _ in 0..2000 {
        if random.u32(..10) < 6 {
            let index = random.usize(..FUNCTIONS);
            writer.enter(
                Callee { key: keys[index], define: |key| Ref::at(key as u32), resumed_after: None },
                0,
            );
            *edges.entry((stack.last().cloned(), index.to_string())).or_default() += 1;
            stack.push(index.to_string());
        } else {
            stack.truncate(stack.len().saturating_sub(random.usize(1..4)));
            writer.leave_to(stack.len(), 0);
        }
    }
    (session, edges)
}

fn finish(session: Session) -> Profile {
    let (mut profile, origin_ns) = (Profile::default(), session.start.ns);
    profile.run.duration_us = (skink_trace_memory::clock::monotonic_ns() - origin_ns) / 1000 + 1;
    session.finish(&mut profile, origin_ns);
    profile
}

#[test]
fn sums_are_exact_whatever_the_tree_and_the_log_hold() {
    for (seed, (paths, log_limit)) in (0..).zip([(0, 0), (5, 7), (60, 300), (MAX_PATHS, 10_000)].repeat(5)) {
        let (session, expected) = run(seed, paths, log_limit);
        let profile = finish(session);
        let (trace, name) =
            (profile.trace.as_ref().unwrap(), |function| profile.functions[function].name.clone());
        let thread = &trace.threads[0];
        let edges: Edges = thread
            .edges
            .iter()
            .map(|edge| ((edge.caller.map(name), name(edge.callee)), edge.calls))
            .collect();
        assert_eq!(edges, expected);
        assert!(trace.is_consistent() && thread.log.len() as u64 == log_limit.min(trace.calls()));

        // Self times add up to the outermost calls' totals, to the samples' weights, and to no more than the run.
        let self_ns: u64 = ranking(&profile).values().map(|row| row.sums.self_ns).sum();
        let tree_ns: u64 =
            call_tree(trace, 0).iter().filter(|node| node.depth == 0).map(|node| node.total_ns).sum();
        assert!(self_ns.abs_diff(tree_ns) <= 10 + thread.paths.len() as u64, "{self_ns} {tree_ns}");
        assert!(self_ns.abs_diff(profile.total_weight() * 1000) <= 1000 * (FUNCTIONS as u64 + 1));
        assert!(self_ns > 0 && self_ns <= profile.run.duration_us * 1000);
        if thread.log_end_ns.is_none() {
            let mut recounted = thread.clone();
            recounted.keep_time(0..u64::MAX);
            for (own, other) in thread.functions.iter().zip(&recounted.functions) {
                assert_eq!(
                    (own.function, own.calls, own.worst_ns),
                    (other.function, other.calls, other.worst_ns)
                );
                assert!(
                    own.total_ns.abs_diff(other.total_ns).max(own.self_ns.abs_diff(other.self_ns)) < 2000
                );
            }
        }
    }
}

#[test]
fn whatever_a_target_scribbles_the_profile_can_be_saved_and_read() {
    for seed in 0..300 {
        let ((session, _), mut random) = (run(seed, 40, 40), Rng::with_seed(seed));
        let used = session.arena.header().used_words.get();
        let words = session.arena.words(0, used as usize).unwrap();
        for _ in 0..random.usize(1..30) {
            let value = [random.u64(..), random.u64(..used), 0, u64::MAX][random.usize(..4)];
            words[random.usize(..words.len())].store(value, Ordering::Relaxed);
        }
        let (profile, mut saved) = (finish(session), Vec::new());
        skink_profile::firefox::write(&profile, &mut saved).unwrap();
        assert!(
            skink_profile::firefox::read(&saved[..]).is_ok_and(|read| read.trace.is_some()),
            "seed {seed}"
        );
    }
}
