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
use skink_profile::trace::{call_tree, ranking};
use skink_profile::{Profile, firefox};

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
