//! Checkpoints, and thinning.

use std::time::Duration;

use skink_profile::journal;

use super::*;

impl Replay {
    /// Adds a checkpoint to the journal's bytes, and returns how many samples it has.
    fn checkpoint(&mut self, bytes: &mut Vec<u8>) -> Option<usize> {
        self.poll();
        let checkpoint = self.assembler.checkpoint(self.from.time_ns, Outcome::default(), true)?;
        if checkpoint.is_first {
            *bytes = journal::MAGIC.to_vec();
        }
        bytes.extend(journal::encode(&checkpoint.profile).unwrap());
        Some(checkpoint.profile.samples().count())
    }
}

#[test]
fn checkpoints_hold_only_what_is_new_and_add_up_to_the_profile() {
    let (mut replay, mut bytes) = (Replay::new(OPTIONS), Vec::new());
    replay.compile(1);
    for (stack, ms) in [("ab", 30), ("ac", 5), ("ab", 7)] {
        replay.run(stack, ms);
        replay.sample(&[named('d', 3), compiled(1, 12)]);
        assert_eq!(replay.checkpoint(&mut bytes), Some(ms as usize + 1));
        // Saving in between changes nothing.
        replay.profile();
    }
    assert_eq!(replay.checkpoint(&mut bytes), None);
    let (joined, whole) = (journal::read(&bytes).unwrap(), replay.profile());
    assert_eq!(stacks(&joined), ["a > b = 37", "a > c = 5", "d:3 > outer:5 > (inner:21) = 3"]);
    assert_eq!(stacks(&joined), stacks(&whole));
    assert_eq!((joined.threads.len(), joined.decisions.compilations.len()), (1, 1));
    assert_eq!((&joined.run.counts, joined.run.duration_us), (&whole.run.counts, 45_000));
    assert!(joined.samples().map(|sample| sample.time_us).eq(whole.samples().map(|sample| sample.time_us)));
}

#[test]
fn a_journal_that_is_cut_anywhere_has_its_whole_checkpoints() {
    let (mut replay, mut bytes) = (Replay::new(OPTIONS), Vec::new());
    replay.run("a", 3);
    replay.checkpoint(&mut bytes);
    let first = bytes.len();
    replay.run("b", 4);
    replay.checkpoint(&mut bytes);
    for length in (0..bytes.len()).step_by(7) {
        let found = journal::read(&bytes[..length]).ok().map(|profile| stacks(&profile));
        assert_eq!(found, (length >= first).then(|| vec!["a = 3".to_owned()]), "{length}");
    }
    // A loss of power can leave zeros.
    bytes[first + 20..].fill(0);
    assert_eq!(stacks(&journal::read(&bytes).unwrap()), ["a = 3"]);
}

#[test]
fn the_journal_of_a_flight_recorder_does_not_grow() {
    let keep = Keep { time: Some(Duration::from_millis(100)), bytes: None };
    let (mut replay, mut bytes) = (Replay::new(Options { keep, ..OPTIONS }), Vec::new());
    for round in 1..=50 {
        replay.run("a", 20);
        replay.checkpoint(&mut bytes);
        let Profile { run, threads, .. } = journal::read(&bytes).unwrap();
        assert_eq!(run.earlier_us + run.duration_us, round * 20_000);
        assert!(((20 * round).min(100)..=230).contains(&(threads[0].samples.len() as u64)), "{round}");
    }
}

#[test]
fn varied_deep_stacks_are_thinned_to_the_budget_and_keep_their_total() {
    let (mut replay, mut random) = (Replay::new(OPTIONS), fastrand::Rng::with_seed(1));
    for _ in 0..4000 {
        replay.run(&String::from_iter((0..200).map(|_| random.char('a'..='e'))), 1);
        assert!(12 * replay.assembler.samples.stacks.stacks.bytes() <= MEMORY_BUDGET);
    }
    let profile = replay.profile();
    assert_eq!(profile.total_weight(), 4_000_000);
    assert!(
        profile.run.warnings.iter().any(|it| it.starts_with("To stay within 8 MiB of memory, Skink merged"))
    );
}

#[test]
fn thinning_keeps_the_share_of_a_stack_that_comes_in_a_fixed_cycle() {
    let mut stacks = super::super::stacks::Stacks::default();
    let [rare, usual] = ["rare", "usual"].map(|name| stacks.note(name));
    let sample = |index: u64| super::super::thread::RawSample {
        time_ns: index * MS,
        weight_ns: if index.is_multiple_of(4) { MS / 2 } else { MS },
        stack: if index.is_multiple_of(4) { rare } else { usual },
        state: Default::default(),
        is_in_kernel: false,
        is_walk: true,
        is_in_journal: false,
        request: 0,
    };
    let mut samples = Vec::from_iter((0..700_000).map(sample));
    [2, 4, 7].into_iter().for_each(|ms| super::super::thinning::thin(&mut samples, ms * MS));
    let [rare_ms, usual_ms] = [rare, usual].map(|stack| {
        samples.iter().filter(|it| it.stack == stack).map(|it| it.weight_ns).sum::<u64>() as f64 / 1e6
    });
    assert!(samples.len() < 90_000 && samples.is_sorted_by_key(|sample| sample.time_ns));
    assert_eq!(rare_ms + usual_ms, 612_500.0);
    assert!((rare_ms / 87_500.0 - 1.0).abs() < 0.03, "{rare_ms}");
}
