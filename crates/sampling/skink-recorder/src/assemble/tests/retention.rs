//! Pausing, limits and periods.

use std::time::Duration;

use super::*;

fn keeping_ms(ms: u64) -> Replay {
    Replay::new(Options { keep: Keep { time: Some(Duration::from_millis(ms)), bytes: None }, ..OPTIONS })
}

#[test]
fn time_in_a_pause_is_in_no_sample() {
    let mut replay = Replay::new(OPTIONS);
    replay.run("a", 10);
    replay.set_paused(true);
    replay.cpu_ns += 500 * MS;
    replay.idle(500);
    replay.set_paused(false);
    replay.run("b", 20);
    replay.poll();
    let outcome = Outcome { cpu_us: Some(530_000), ..Outcome::default() };
    let profile = replay.assembler.profile(replay.from.time_ns, outcome, Vec::new());
    assert_eq!(stacks(&profile), ["a = 10", "b = 20"]);
    assert_eq!((&profile.run.pauses[..], profile.run.cpu_us), (&[[10_000, 510_000]][..], 30_000));
}

#[test]
fn a_limit_of_time_leaves_exactly_the_last_part() {
    let mut replay = keeping_ms(100);
    replay.run("a", 1000);
    replay.run("b", 60);
    let profile = replay.profile();
    // The sample that ends at the window's start is in it.
    assert_eq!(stacks(&profile), ["a = 41", "b = 60"]);
    assert_eq!((profile.run.earlier_us, profile.run.duration_us), (960_000, 100_000));
    replay.run("c", 101);
    let profile = replay.profile();
    assert_eq!(Vec::from_iter(profile.functions.values().map(|function| &*function.name)), ["c"]);
}

#[test]
fn what_came_before_a_pause_stays_until_sampling_goes_on() {
    let mut replay = keeping_ms(100);
    replay.run("a", 50);
    replay.set_paused(true);
    (0..10).for_each(|_| replay.idle(1000));
    assert_eq!(stacks(&replay.profile()), ["a = 50"]);
    replay.set_paused(false);
    replay.run("b", 5);
    assert_eq!(stacks(&replay.profile()), ["b = 5"]);
}

#[test]
fn a_limit_of_size_leaves_the_newest_samples_without_a_gap() {
    let most_bytes = Keep::LEAST_BYTES;
    let mut replay = Replay::new(Options { keep: Keep { time: None, bytes: Some(most_bytes) }, ..OPTIONS });
    replay.run("ab", 10_000);
    let profile = replay.profile();
    let bytes = profile.samples().count() * size_of::<super::super::thread::RawSample>();
    assert!((most_bytes * 3 / 4..=most_bytes).contains(&bytes), "{bytes}");
    assert_eq!(profile.total_weight().div_ceil(1000), profile.run.duration_us / 1000 + 1);
    assert_eq!((profile.run.earlier_us + profile.run.duration_us + 1) / 1000, 10_000);
}

#[test]
fn what_grows_during_a_pause_evicts_no_sample() {
    let mut replay =
        Replay::new(Options { keep: Keep { time: None, bytes: Some(Keep::LEAST_BYTES) }, ..OPTIONS });
    replay.run("a", 1000);
    replay.set_paused(true);
    replay.idle(10);
    // Threads that have ended count towards the limit.
    for tid in 100..400 {
        let from = Envelope { tid, ..replay.from };
        replay.intake.channel.send(from, &record::ThreadStart { cpu_ns: 0, clock: 0 }, &[]).unwrap();
        replay.intake.channel.send(from, &record::ThreadEnd { cpu_ns: 0 }, &[]).unwrap();
    }
    assert_eq!(stacks(&replay.profile()), ["a = 1000"]);
}

#[test]
fn periods_share_the_samples_out_with_none_lost_or_repeated() {
    let mut replay = Replay::new(OPTIONS);
    replay.run("a", 30);
    let first = replay.take_period();
    replay.run("a", 5);
    replay.run("b", 7);
    let second = replay.take_period();
    assert_eq!(
        [stacks(&first), stacks(&second), stacks(&replay.take_period())],
        [&["a = 30"][..], &["a = 5", "b = 7"], &[]]
    );
    assert_eq!(
        (second.run.earlier_us, second.run.duration_us, second.run.started_unix_ms),
        (30_000, 12_000, 30)
    );
}

#[test]
fn old_code_stays_while_it_is_described_or_sampled_and_no_longer() {
    let mut replay = keeping_ms(100);
    (1..=3).for_each(|id| replay.compile(id));
    replay.run("a", 500);
    replay.sample(&[compiled(2, 0)]);
    [2, 3].into_iter().for_each(|id| replay.tell(&Message::Evict { id }));
    replay.run("a", 50);
    assert_eq!(replay.profile().decisions.compilations.len(), 2);
    replay.run("a", 100);
    replay.sample(&[compiled(1, 0)]);
    assert_eq!(replay.profile().decisions.compilations.len(), 1);
}
