//! A saved trace. The fixture is of this program, with `--log-limit 8`, and must load in every later release.
//!
//! ```js
//! function leaf() {}
//! function branch() { leaf(); leaf(); }
//! async function later() { await null; leaf(); }
//! later();
//! for (let round = 0; round < 5; round++) branch();
//! ```

use skink_profile::analysis::Filter;
use skink_profile::trace::{LoggedCall, Trace, TracedThread, call_tree, ranking};
use skink_profile::{Function, FunctionKind, Profile, firefox};

fn fixture() -> Profile {
    firefox::read(&include_bytes!("fixtures/version-1-trace.json.gz")[..]).unwrap()
}

fn to_json(profile: &Profile) -> Vec<u8> {
    let mut json = Vec::new();
    firefox::write(profile, &mut json).unwrap();
    json
}

#[test]
fn format_version_1_loads_with_its_trace() {
    let profile = fixture();
    let (trace, name) =
        (profile.trace.as_ref().unwrap(), |function| profile.functions[function].name.as_str());
    let ranked = ranking(&profile);
    let leaf = ranked.values().find(|row| name(row.sums.function) == "leaf").unwrap();
    let callers: Vec<_> =
        leaf.callers.iter().map(|&(caller, calls)| (name(caller.unwrap()), calls)).collect();
    assert_eq!((trace.calls(), leaf.sums.calls, callers), (18, 11, vec![("branch", 10), ("later", 1)]));
    assert!(trace.is_timed && trace.call_costs[0].code == "Node.js" && trace.log_end_ns().is_some());
    assert!(leaf.sums.worst_ns > 0 && leaf.sums.self_ns == leaf.sums.total_ns);

    let log: Vec<_> =
        trace.threads[0].log.iter().map(|call| format!("{}{}", call.depth, name(call.function))).collect();
    assert_eq!(log.join(" "), "0(top level) 1later 1branch 2leaf 2leaf 1branch 2leaf 2leaf");
    let tree = call_tree(trace, 0);
    assert_eq!((tree.len(), tree.iter().map(|node| node.calls).sum::<u64>()), (6, 18));
    assert_eq!(firefox::read(&to_json(&profile)[..]).unwrap(), profile);
}

/// `main` runs from 0 to 1000 µs, of which 200 are overhead. It calls `work` from 100 to 500 and from 700 to 900.
fn two_calls() -> Profile {
    let mut profile = Profile::default();
    let [main, work] =
        ["main", "work"].map(|name| profile.functions.add(Function::named(name, FunctionKind::Guest)));
    let calls = [(main, 0, [0, 800, 200]), (work, 1, [100, 400, 0]), (work, 1, [700, 200, 0])];
    let log = calls.map(|(function, depth, times_us)| {
        let [start_ns, duration_ns, overhead_ns] = times_us.map(|us| us * 1000);
        LoggedCall { function, depth, start_ns, duration_ns, overhead_ns, is_resumed: false }
    });
    let threads = vec![TracedThread { log: log.into(), ..TracedThread::default() }];
    Profile { trace: Some(Trace { is_timed: true, threads, ..Trace::default() }), ..profile }
}

/// Narrows the profile, and returns each function's calls and its self, total, mean and worst time in microseconds.
fn narrowed(profile: &mut Profile, time_us: std::ops::Range<u64>) -> Vec<[u64; 5]> {
    Filter { time_us: Some(time_us), ..Filter::default() }.apply(profile);
    let rows = ranking(profile).into_values().map(|row| {
        let (sums, mean_ns) = (row.sums, row.mean_ns().unwrap() as u64);
        [sums.calls * 1000, sums.self_ns, sums.total_ns, mean_ns, sums.worst_ns].map(|ns| ns / 1000)
    });
    rows.collect()
}

#[test]
fn a_range_has_the_part_of_each_call_that_lies_in_it() {
    let within = |time_us| narrowed(&mut two_calls(), time_us);
    assert_eq!(within(200..300), [[0, 0, 100, 100, 100], [0, 100, 100, 100, 100]]);
    // The overhead is spread over the 400 µs in which `main` itself ran.
    assert_eq!(within(0..400), [[1, 50, 350, 350, 350], [1, 300, 300, 300, 300]]);
    assert_eq!(within(400..2000), [[0, 150, 450, 450, 450], [1, 300, 300, 150, 200]]);
    assert_eq!(within(950..1000), [[0, 25, 25, 25, 25]]);
    assert!(within(1000..2000).is_empty());
}

#[test]
fn a_saved_range_cannot_be_widened_again() {
    let mut profile = two_calls();
    let first = narrowed(&mut profile, 200..300);
    assert_eq!(narrowed(&mut firefox::read(&to_json(&profile)[..]).unwrap(), 1..2000), first);
}

#[test]
fn no_damage_to_a_trace_makes_its_readers_panic() {
    let json = String::from_utf8(to_json(&fixture())).unwrap();
    let start = json.find("\"trace\":").unwrap();
    let numbers: Vec<_> = (start..start + json[start..].find("\"libs\":").unwrap())
        .filter(|&at| json.as_bytes()[at].is_ascii_digit() && !json.as_bytes()[at - 1].is_ascii_digit())
        .collect();
    let (mut random, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..2000 {
        let at = numbers[random.usize(..numbers.len())];
        let rest = json[at..].trim_start_matches(|character: char| character.is_ascii_digit());
        let number = [0, 1, 2, 3, 9, u32::MAX.into(), u64::MAX][random.usize(..7)];
        let Ok(mut profile) = firefox::read(format!("{}{number}{rest}", &json[..at]).as_bytes()) else {
            refused += 1;
            continue;
        };
        let end_us = profile.trace.as_ref().and_then(|trace| trace.log_end_ns()).unwrap() / 1000;
        let (time_us, function) =
            (random.bool().then_some(1..end_us), random.bool().then(|| "leaf".to_owned()));
        Filter { time_us, function, ..Filter::default() }.apply(&mut profile);
        let trace = profile.trace.as_ref().unwrap();
        assert!(ranking(&profile).len().max(call_tree(trace, 0).len()) <= 8);
    }
    assert!((100..1900).contains(&refused), "{refused}");
}
