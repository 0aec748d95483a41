//! Every sample of a program in the checked mode has the guest frames that the oracle had at that moment.

#[path = "../programs/mod.rs"]
mod programs;
mod tally;
mod toggler;

use std::sync::{Arc, Mutex, PoisonError};

use example_jit::tracking::{Oracle, Tracking};
use example_jit::{JitSettings, Settings, Statistics, Vm};
use skink::Site;

use self::tally::Tally;
use self::toggler::Toggler;

const SCRIPT: &str = "random.toy";
const COUNTER: &str = "Oracle";

/// How many samples a program gives depends on the machine, so tests go on until they have enough.
const MAX_PROGRAMS: u64 = 200;

/// A process has one profiler.
static PROFILER: Mutex<()> = Mutex::new(());

/// With a tally, the profiler is toggled at random, and each recording is checked.
fn run_checked(seed: u64, jit: JitSettings, tally: Option<&mut Tally>) -> Statistics {
    let _alone = PROFILER.lock().unwrap_or_else(PoisonError::into_inner);
    let oracle = Arc::new(Oracle::new(COUNTER));
    let mut toggler = tally.map(|tally| Toggler::new(seed, |profile| tally.add(seed, profile, &oracle)));

    let program = example_jit::parse(SCRIPT, &programs::generate(seed, 80)).unwrap();
    let settings = Settings { jit: Some(jit), tracking: Tracking::Oracle(oracle.clone()) };
    let mut vm = Vm::new(program, settings, |_| toggler.iter_mut().for_each(Toggler::step)).unwrap();
    vm.run().unwrap();
    let statistics = vm.statistics();
    drop(vm);
    toggler.into_iter().for_each(Toggler::finish);
    statistics
}

#[test]
fn every_sample_equals_the_oracle() {
    let is_enough = |tally: &Tally| {
        tally.exact >= 5000
            && tally.in_inlined_code >= 300
            && tally.in_interpreter >= 300
            && tally.after_bailout >= 300
            && tally.under_frames_older_than_a_toggle >= 10
            && tally.recordings >= 12
    };
    let (mut tally, mut runs) = (Tally::default(), Vec::new());
    for seed in 0..MAX_PROGRAMS {
        // A bailout is brief, so some programs keep their failing code for longer, to have many bailouts sampled.
        let invalidate_after = [10, 5000][seed as usize % 2];
        runs.push(run_checked(
            seed,
            JitSettings { invalidate_after, ..JitSettings::default() },
            Some(&mut tally),
        ));
        assert!(tally.mismatches.is_empty(), "{tally}\n{}", tally.mismatches[0]);
        if runs.len() >= 8 && is_enough(&tally) {
            break;
        }
    }
    println!("{} programs. {tally}", runs.len());
    assert!(is_enough(&tally), "{tally}");
    assert!(tally.exact > 3 * (tally.during_call_or_return + tally.during_handover), "{tally}");
    assert!(tally.during_handover < tally.exact / 100, "{tally}");
    programs::assert_exercised(&runs);
}

fn assert_caught(edit_positions: fn(&mut [(u32, Site)])) {
    let mut tally = Tally::default();
    let is_caught = (0..MAX_PROGRAMS).any(|seed| {
        run_checked(seed, JitSettings { edit_positions, ..JitSettings::default() }, Some(&mut tally));
        !tally.mismatches.is_empty()
    });
    assert!(is_caught, "{tally}");
}

#[test]
fn a_map_that_is_off_by_one_entry_is_caught() {
    assert_caught(|positions| {
        (1..positions.len()).for_each(|index| positions[index - 1].1 = positions[index].1)
    });
}

#[test]
fn a_map_without_inlined_frames_is_caught() {
    assert_caught(|positions| positions.iter_mut().for_each(|(_, site)| *site = Site::at(1, 1)));
}

#[test]
fn toggling_recompiles_nothing() {
    let mut tally = Tally::default();
    for seed in 0..3 {
        let undisturbed = run_checked(seed, JitSettings::default(), None);
        assert!(undisturbed.compilations > 0);
        assert_eq!(run_checked(seed, JitSettings::default(), Some(&mut tally)), undisturbed);
    }
    assert!(tally.recordings > 3, "no program was stopped and started again: {tally}");
}
