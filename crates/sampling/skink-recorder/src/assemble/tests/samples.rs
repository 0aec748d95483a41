//! Stacks, weights, thread states and processes.

use skink_profile::analysis::Filter;
use skink_profile::{Measure, ThreadState, Wait};

use super::*;
use crate::watcher::Waited;

#[test]
fn stacks_merge_by_function_and_line() {
    let mut replay = Replay::new(OPTIONS);
    for (frames, ms) in [
        ([named('a', 3), named('b', 7)], 2),
        ([named('a', 4), named('b', 7)], 1),
        ([named('a', 3), named('b', 7)], 3),
    ] {
        (0..ms).for_each(|_| replay.sample(&frames));
    }
    replay.sample(&[named('a', 3)]);
    let profile = replay.profile();
    assert_eq!(stacks(&profile), ["a:3 = 1", "a:3 > b:7 = 5", "a:4 > b:7 = 1"]);
    assert_eq!((profile.stacks.len(), profile.run.counts.cpu_samples, profile.run.cpu_us), (4, 7, 7000));
}

#[test]
fn an_offset_in_compiled_code_becomes_its_inline_stack() {
    let mut replay = Replay::new(OPTIONS);
    replay.compile(1);
    for offset in [0, 9, 10, 15, 19] {
        replay.sample(&[named('a', 0), compiled(1, offset)]);
    }
    assert_eq!(stacks(&replay.profile()), ["a > outer:2 = 2", "a > outer:5 > (inner:21) = 3"]);
}

#[test]
fn a_frame_whose_description_is_gone_is_unknown_and_earlier_samples_keep_their_names() {
    let mut replay = Replay::new(OPTIONS);
    replay.run("ab", 2);
    replay.tell(&Message::Evict { id: 'b'.into() });
    replay.run("ab", 1);
    let profile = replay.profile();
    assert_eq!(stacks(&profile), ["a > [unknown] = 1", "a > b = 2"]);
    assert_eq!(profile.run.counts.stacks_with_unknown_frames, 1);
}

#[test]
fn a_walk_that_was_lost_or_cut_says_so() {
    let mut replay = Replay::new(OPTIONS);
    replay.sample(&[named('a', 0), Frame::Cut, named('b', 0)]);
    replay
        .send_stack(record::Sample { cpu_ns: 2 * MS, limit_ns: MS, ..Zeroable::zeroed() }, &[named('c', 0)]);
    let profile = replay.profile();
    assert_eq!(stacks(&profile), ["[incomplete stack] > c = 1", "a > [frames left out] > b = 1"]);
    assert_eq!((profile.run.counts.cut_stacks, profile.run.counts.incomplete_stacks), (1, 1));
}

#[test]
fn cpu_time_that_no_sample_saw_is_blamed_on_no_function() {
    let mut replay = Replay::new(OPTIONS);
    replay.run("a", 2);
    replay.cpu_ns += 300 * MS;
    replay.run("b", 1);
    assert_eq!(stacks(&replay.profile()), ["[not sampled] = 300", "a = 2", "b = 1"]);
}

#[test]
fn a_wait_has_its_kind_and_is_no_cpu_time() {
    let mut replay = Replay::new(Options { wall: true, ..OPTIONS });
    replay.run("a", 3);
    let activity = Activity::Waiting as u32;
    replay.send_stack(
        record::Sample { wait_id: 1, activity, reached_root: 1, ..Zeroable::zeroed() },
        &[named('a', 0), named('b', 0)],
    );
    for _ in 0..4 {
        replay.idle(5);
        let (instance, time_ns) = (replay.from.instance, replay.from.time_ns);
        replay.assembler.on_waited(&Waited {
            instance,
            tid: PID,
            wait_id: 1,
            kind: Wait::Lock,
            time_ns,
            duration_ns: 5 * MS,
        });
    }
    let mut profile = replay.profile();
    assert_eq!((&profile.measure, profile.cpu_us()), (&Measure::ElapsedTime, 3000));
    assert_eq!(stacks(&profile), ["a = 3", "a > b = 20"]);
    assert_eq!(profile.samples().last().unwrap().state, ThreadState::Blocked(Wait::Lock));
    Filter { measure: Some(Measure::CpuTime), ..Filter::default() }.apply(&mut profile);
    assert_eq!(stacks(&profile), ["a = 3"]);
}

#[test]
fn after_exec_the_same_ids_are_another_program_and_the_first_is_dropped_later() {
    let mut replay = Replay::new(OPTIONS);
    replay.run("a", 2);
    let first = replay.from.instance;
    replay.start_program("second");
    replay.run("b", 3);
    assert!(replay.assembler.processes.has_ended(first) && replay.assembler.processes.contains(first));
    replay.idle(2000);
    assert!(!replay.assembler.processes.contains(first));
    let profile = replay.profile();
    let threads = Vec::from_iter(
        profile.threads.iter().map(|thread| (&*thread.process, thread.tid, thread.running_weight())),
    );
    assert_eq!(threads, [("first", PID, 2000), ("second", PID, 3000)]);
}

#[test]
fn a_thread_id_that_is_used_again_is_another_thread() {
    let mut replay = Replay::new(OPTIONS);
    replay.from.tid = PID + 1;
    for (name, ms) in [("one", 2), ("two", 3)] {
        replay.cpu_ns = 0;
        replay.send(&record::ThreadStart { cpu_ns: 0, clock: record::Clock::Perf as u64 }, &[]);
        replay.send(&record::ThreadName {}, name.as_bytes());
        replay.run("a", ms);
        replay.send(&record::ThreadEnd { cpu_ns: replay.cpu_ns }, &[]);
    }
    let profile = replay.profile();
    let threads =
        Vec::from_iter(profile.threads.iter().map(|thread| (&*thread.name, thread.running_weight())));
    assert_eq!(threads, [("one", 2000), ("two", 3000)]);
}

/// Samples may fill half of the ring. These are three times that, and would be dropped without the queue.
#[test]
fn samples_that_are_queued_during_a_snapshot_all_arrive_in_order() {
    let mut replay = Replay::new(OPTIONS);
    let deep = [named('a', 0); 1000];
    for _ in 0..800 {
        replay.sample(&deep);
        replay.intake.queue_messages();
    }
    replay.sample(&[named('b', 0)]);
    let profile = replay.profile();
    assert!(
        profile
            .samples()
            .map(|sample| (sample.time_us, sample.weight))
            .eq((1..=801).map(|ms| (1000 * ms, 1000)))
    );
    assert_eq!(profile.run.counts.dropped_samples, 0);
}

#[test]
fn the_queue_is_bounded() {
    let mut replay = Replay::new(OPTIONS);
    let (mebibyte_in_parts, mut queued_mib) = (vec![0; 1 << 18], 0);
    while replay.intake.backlog() == 0 || queued_mib == 0 {
        (0..4).for_each(|_| replay.send(&record::OldPerfMap { bytes: 0 }, &mebibyte_in_parts));
        replay.intake.queue_messages();
        queued_mib += 1;
    }
    assert_eq!(queued_mib, 65);
}

#[test]
fn a_stall_of_the_machine_is_named_and_blamed_on_no_function() {
    let mut replay = Replay::new(OPTIONS);
    replay.run("a", 2);
    let (cpu_ns, activity) = (replay.cpu_ns + 301 * MS, Activity::User as u32);
    let sample = record::Sample {
        cpu_ns,
        limit_ns: MS,
        activity,
        reached_root: 1,
        stalled_ms: 300,
        ..Zeroable::zeroed()
    };
    replay.send_stack(sample, &[named('b', 0)]);
    let profile = replay.profile();
    assert_eq!(stacks(&profile), ["[not sampled] > [virtual machine stalled] = 300", "a = 2", "b = 1"]);
    assert!(profile.run.warnings.iter().any(|it| it.contains("the virtual machine stood still")));
}

#[test]
fn a_threads_time_does_not_exceed_its_life() {
    let mut replay = Replay::new(Options { wall: true, ..OPTIONS });
    replay.run("a", 10);
    replay.idle(20);
    let (instance, time_ns) = (replay.from.instance, replay.from.time_ns);
    replay.assembler.on_waited(&Waited {
        instance,
        tid: PID,
        wait_id: 1,
        kind: Wait::Lock,
        time_ns,
        duration_ns: 20 * MS,
    });
    // The thread has run for 5 ms of what was taken for a wait.
    replay.send(&record::ThreadEnd { cpu_ns: 15 * MS }, &[]);
    let profile = replay.profile();
    assert_eq!((profile.cpu_us(), profile.total_weight()), (15_000, 30_000));
}

#[test]
fn time_without_a_cpu_is_its_own_state_and_is_not_called_waiting() {
    for (wall, expected) in [(false, &["a = 100"][..]), (true, &["a = 100", "a > [waiting for a CPU] = 900"])]
    {
        let mut replay = Replay::new(Options { wall, ..OPTIONS });
        replay.run("a", 100);
        replay.idle(900);
        let (instance, now_ns) = (replay.from.instance, replay.from.time_ns);
        let thread =
            crate::scheduling::Scheduled { instance, tid: PID, running_ns: 100 * MS, runnable_ns: 900 * MS };
        replay.assembler.on_scheduled(&[thread], 0, now_ns);
        let profile = replay.profile();
        assert_eq!(stacks(&profile), expected);
        assert_eq!(
            profile.samples().any(|sample| sample.state == skink_profile::ThreadState::Runnable),
            wall
        );
        assert!(!profile.run.mostly_waited());
        assert!(profile.run.lack_of_cpu().unwrap().contains("had no CPU for about 0.9 s"));

        replay.assembler.on_scheduled(&[], 800 * MS, now_ns);
        assert!(replay.profile().run.lack_of_cpu().unwrap().contains("cgroup throttled it for 0.8 s"));
    }
}
