use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::Duration;

use skink::{Error, Options, State, label};

use crate::support::*;

fn burn_as(name: &str, ms: u64) {
    let label = skink::Label::new(name, "Test");
    let _scope = label.enter();
    burn(ms);
}

#[test]
fn only_the_time_that_was_asked_for_is_in_the_profile() {
    let _turn = turn();
    profile_of(&fast(), || burn_as("earlier recording", 20));
    skink::start(&fast()).unwrap();
    burn_as("first", 150);
    skink::pause().unwrap();
    assert_eq!(skink::state(), State::Paused);
    burn_as("paused", 150);
    skink::mark("paused", "Test", &[]);
    assert_ms(&saved(), &["first"], 150.0);
    skink::resume().unwrap();
    burn_as("second", 150);
    assert_ms(&saved(), &["second"], 150.0);
    skink::stop().unwrap();
    burn(100);

    let profile = saved();
    assert_eq!((&profile, skink::state()), (&saved(), State::Stopped));
    assert_ms(&profile, &["burn"], 300.0);
    assert_eq!(ms_through(&profile, &["paused"]) + ms_through(&profile, &["earlier recording"]), 0.0);
    assert!(profile.threads.iter().all(|thread| thread.markers.is_empty()));
    assert!(profile.run.pauses.len() == 1 && profile.run.paused_us() >= 150_000);
    assert_eq!((profile.run.counts.incomplete_stacks, profile.run.counts.stacks_with_unknown_frames), (0, 0));
}

#[test]
fn threads_from_before_and_after_the_start_are_sampled_unasked() {
    let _turn = turn();
    let started = Barrier::new(2);
    thread::scope(|scope| {
        let early = scope.spawn(|| (started.wait(), burn_as("early", 300)));
        let profile = profile_of(&fast(), || {
            started.wait();
            scope.spawn(|| burn_as("late", 300)).join().unwrap();
            early.join().unwrap();
        });
        assert_ms(&profile, &["early"], 300.0);
        assert_ms(&profile, &["late"], 300.0);
    });
}

#[test]
fn many_threads_may_call_anything_at_once() {
    let _turn = turn();
    let folder = tempfile::tempdir().unwrap();
    let call = |random: &mut fastrand::Rng| match random.u8(..41) {
        0..10 => skink::start(&Options::new().rate_hz(10_000)).map(|()| 1),
        10..20 => skink::stop().map(|()| -1),
        20..30 => skink::pause().map(|()| 0),
        30..40 => skink::resume().map(|()| 0),
        _ => skink::save(folder.path().join("profile.json")).map(|()| 0),
    };
    let run = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let change = |_| {
            let _label = label!("racing");
            burn(random.u64(..2));
            skink::mark("call", "Test", &[]);
            match call(&mut random) {
                Err(Error::AlreadyStarted | Error::NotStarted) => 0,
                result => result.unwrap(),
            }
        };
        (0..150).map(change).sum::<i32>()
    };
    let open: i32 = thread::scope(|scope| {
        [0, 1, 2, 3]
            .map(|seed| scope.spawn(move || run(seed)))
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .sum()
    });
    assert_eq!(open, i32::from(skink::state() != State::Stopped));
    _ = skink::stop();
    assert_ms(&profile_of(&fast(), || burn_as("after", 150)), &["after"], 150.0);
}

#[test]
fn a_time_limit_keeps_the_recent_past_and_holds_it_through_a_pause() {
    let _turn = turn();
    let counter = skink::Counter::new("set long ago");
    counter.set(7);
    let profile = profile_of(&fast().keep(Duration::from_millis(300)), || {
        skink::mark("old", "Test", &[]);
        burn_as("old", 100);
        burn_as("recent", 400);
        skink::mark("recent", "Test", &[]);
        skink::pause().unwrap();
        thread::sleep(Duration::from_millis(500));
    });
    assert_eq!(ms_through(&profile, &["old"]), 0.0);
    assert!((20.0..=310.0).contains(&ms_through(&profile, &["recent"])));
    assert!((280_000..=300_000).contains(&profile.run.pauses[0][0]));
    assert!(profile.run.earlier_us >= 200_000);
    assert!(
        profile.threads.iter().flat_map(|thread| &thread.markers).map(|marker| &marker.name).eq(["recent"])
    );
    assert_eq!(profile.counters[0].points, [(0, 7)]);
}

#[test]
fn code_that_churns_during_a_pause_pushes_nothing_out() {
    let _turn = turn();
    let function = skink::Function::new("f", "", 0, 0);
    let info = skink::CodeInfo::function(&function, skink::Tier::Optimizing("Fast"));
    let profile = profile_of(&fast().keep_bytes(256 << 10), || {
        burn_as("kept", 100);
        skink::pause().unwrap();
        repeat_for(200, || drop(info.register(std::ptr::dangling(), 1).unwrap()));
    });
    assert_ms(&profile, &["kept"], 100.0);
}

#[test]
fn short_threads_are_sampled_if_they_register_and_else_said_to_be_missed() {
    let _turn = turn();
    let [missed, registered] = [|| (), skink::register_thread].map(|prepare| {
        let work = || (prepare(), burn_as("short", 3));
        profile_of(&fast(), || (0..150).for_each(|_| _ = thread::scope(|scope| scope.spawn(work).join())))
    });
    assert!(
        missed.total_weight() > 400_000
            && missed.run.warnings.iter().any(|warning| warning.contains("register_thread"))
    );
    assert!(ms_through(&registered, &["short"]) > 1.5 * ms_through(&missed, &["short"]));
}

#[test]
fn a_size_limit_keeps_the_newest() {
    let _turn = turn();
    let profile = profile_of(&fast().keep_bytes(256 << 10), || {
        for number in 0..5000 {
            skink::mark("numbered", "Test", &[("number", number.into())]);
            if number % 20 == 0 {
                burn(1);
            }
        }
    });
    let markers = profile.threads.iter().flat_map(|thread| &thread.markers);
    let numbers = Vec::from_iter(markers.map(|marker| {
        marker.fields().find(|(name, _)| *name == "number").unwrap().1.to_string().parse::<usize>().unwrap()
    }));
    assert!((50..1000).contains(&numbers.len()), "{}", numbers.len());
    assert!(numbers.iter().copied().eq(5000 - numbers.len()..5000));
}

#[test]
fn waiting_is_sampled_if_asked_for_and_is_not_cut_short() {
    let _turn = turn();
    let (_sender, receiver) = mpsc::channel::<()>();
    let profile = profile_of(&Options::new().wall(true), || {
        let _label = label!("waiting");
        receiver.recv_timeout(Duration::from_millis(600)).unwrap_err();
    });
    assert_ms(&profile, &["waiting"], 600.0);
}

#[test]
fn a_forked_child_is_stopped_and_can_record_for_itself() {
    let _turn = turn();
    let parents = profile_of(&fast(), || {
        let _label = label!("forker");
        // SAFETY: the child leaves through `_exit`.
        let child = unsafe { libc::fork() };
        if child == 0 {
            let works = std::panic::catch_unwind(|| {
                assert!(matches!((skink::state(), skink::stop()), (State::Stopped, Err(Error::NotStarted))));
                let profile = profile_of(&fast(), || burn_as("child", 150));
                assert_ms(&profile, &["forker", "child"], 150.0);
                assert!(profile.threads.iter().all(|thread| thread.tid == std::process::id()));
            });
            // SAFETY: no pointers.
            unsafe { libc::_exit(works.is_err().into()) };
        }
        burn_as("parent", 150);
        let mut status = 0;
        // SAFETY: the pointer is to a status.
        assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
    });
    assert_ms(&parents, &["parent"], 150.0);
    assert_eq!(ms_through(&parents, &["child"]), 0.0);
}
