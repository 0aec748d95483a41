//! Random profiles against the plainest way to work out each answer.

use std::collections::{BTreeMap, BTreeSet};

use skink_profile::analysis::{Direction, Filter, call_tree, category_weights, function_weights};
use skink_profile::input::ReadError;
use skink_profile::*;

fn random_profile(seed: u64) -> Profile {
    let (mut random, mut profile) = (fastrand::Rng::with_seed(seed), Profile::default());
    profile.run =
        Run { command: vec!["a b".into()], rate_hz: 1000, warnings: vec!["w".into()], ..Default::default() };
    let library = profile.libraries.add(Library { path: "/lib/a.so".into(), build_id: "abcdef".into() });
    let tier = profile.tiers.add(Tier("Fast".into()));
    let functions: Vec<_> = (0..6)
        .map(|index| {
            let kind = [FunctionKind::Guest, FunctionKind::Native, FunctionKind::Note][index % 3];
            let (file, line) =
                (random.bool().then(|| "é.js".to_owned()), random.bool().then(|| random.u32(..)));
            let library = (kind == FunctionKind::Native).then_some(library);
            profile.functions.add(Function {
                file,
                line,
                library,
                ..Function::named(format!("f{index}"), kind)
            })
        })
        .collect();
    let location =
        decisions::SourceLocation { function: functions[random.usize(..6)], line: Some(1), column: None };
    let attempts = vec![decisions::Attempt { strategy: "s".into(), outcome: "o".into() }];
    profile.decisions.optimizations = vec![decisions::Optimization {
        locations: vec![location],
        compilation: None,
        types: vec![],
        attempts,
    }];
    profile.event_loops = vec![EventLoop { turns: 3, ..Default::default() }];
    profile.sources.entry("é.js".into()).or_default().insert(1, SourceLine(2, "text".into()));
    profile.categories.add("Layout");
    let categories: Vec<_> = profile.categories.all().map(|(category, _)| category).collect();
    let points = (0..random.u64(..4)).map(|time_us| (time_us, random.i64(..))).collect();
    profile.counters = vec![Counter { name: "heap".into(), pid: 7, is_memory: true, points }];
    let fields = [
        ("type".to_owned(), FieldValue::Integer(random.i64(..))),
        ("ratio".to_owned(), FieldValue::Number(2.0)),
        ("é".to_owned(), FieldValue::Text("7".into())),
    ];
    let context = profile.contexts.add(Context([("route".to_owned(), "GET /é".to_owned())].into()));
    let contentions = Measure::Other { name: "contentions".into(), unit: Unit::Count };
    profile.measure = [Measure::CpuTime, Measure::ElapsedTime, Measure::AllocatedBytes, contentions]
        [seed as usize % 4]
        .clone();
    for tid in [7, 8, 8] {
        let sample = |index: u64| {
            let mut stack = None;
            for depth in 0..random.usize(1..7) {
                let frame = Frame {
                    function: functions[random.usize(..functions.len())],
                    category: categories[random.usize(..categories.len())],
                    tier: (index == 0 || random.bool()).then_some(tier),
                    line: random.bool().then(|| random.u32(1..3)),
                    column: None,
                    inlining: Inlining::at(depth * random.usize(..2), functions[0]),
                    optimization: random.bool().then_some(0),
                };
                stack = Some(profile.push_frame(stack, frame));
            }
            let states = [ThreadState::Running, ThreadState::Runnable, ThreadState::Blocked(Wait::Lock)];
            Sample {
                state: states[random.usize(..=seed as usize % 3)],
                context: (tid == 7 && random.bool()).then_some(context),
                ..Sample::new(index * 1001, random.u64(1..5000), stack.unwrap())
            }
        };
        let mut samples = Vec::from_iter((0..35).map(sample));
        let other_samples = [(Measure::LiveBytes, samples.split_off(30))].into();
        let (function, text) = (functions[random.usize(..6)], format!("reason {}", random.u8(..3)));
        let kind = match random.u8(..3) {
            0 => MarkerKind::Optimized { function, tier: text },
            1 => MarkerKind::Deopt { function, kind: "eager".into(), reason: text },
            _ => MarkerKind::Plain { text, fields: fields[..random.usize(..=3)].iter().cloned().collect() },
        };
        profile.threads.push(Thread {
            pid: 7,
            tid,
            process: format!("p{tid}"),
            name: "t".into(),
            start_us: 1,
            end_us: 2,
            samples,
            other_samples,
            markers: vec![Marker {
                name: "Minor GC".into(),
                kind,
                category: categories[random.usize(..categories.len())],
                start_us: 5,
                end_us: random.bool().then_some(9),
            }],
        });
    }
    profile
}

/// Each sample's function names, leaf first, and its weight.
fn paths(profile: &Profile) -> Vec<(Vec<&str>, u64)> {
    let names = |stack| {
        profile.frames_of(stack).map(|frame| profile.functions[frame.function].name.as_str()).collect()
    };
    profile.samples().map(|sample| (names(sample.stack), sample.weight)).collect()
}

fn saved(profile: &Profile) -> Vec<u8> {
    let mut bytes = Vec::new();
    firefox::write(profile, &mut bytes).unwrap();
    bytes
}

#[test]
fn a_profile_survives_saving() {
    for profile in (0..100).map(random_profile) {
        let mut compressed = Vec::new();
        firefox::write_gzip(&profile, &mut compressed).unwrap();
        assert_eq!(firefox::read(&compressed[..]).unwrap(), profile);
    }
}

#[test]
fn a_file_that_an_editor_saved_again_reads_the_same() {
    let profile = random_profile(0);
    let pretty = format!(
        "\u{feff}\r\n{:#}\r\n",
        serde_json::from_slice::<serde_json::Value>(&saved(&profile)).unwrap()
    );
    let utf16 = |unit: fn(u16) -> [u8; 2]| pretty.encode_utf16().flat_map(unit).collect::<Vec<_>>();
    for bytes in [pretty.as_bytes().to_vec(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        assert_eq!(firefox::read(&bytes[..]).unwrap(), profile);
    }
}

#[test]
fn every_truncation_is_called_one() {
    let bytes = saved(&random_profile(0));
    for length in (1..bytes.len()).step_by(7) {
        assert!(matches!(firefox::read(&bytes[..length]), Err(ReadError::Truncated)), "at {length}");
    }
}

#[test]
fn a_damaged_file_is_refused_or_is_safe_to_analyse() {
    let original = saved(&random_profile(0));
    let digits: Vec<_> = (0..original.len()).filter(|&index| original[index].is_ascii_digit()).collect();
    let mut refused = 0;
    for seed in 0..1000 {
        let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), original.clone());
        let index = digits[random.usize(..digits.len())];
        bytes.splice(
            index..=index,
            ["9", "999", "-1", "1e300", "18446744073709551615", "null", ""][random.usize(..7)].bytes(),
        );
        match firefox::read(&bytes[..]) {
            Ok(profile) => assert_eq!(
                function_weights(&profile).iter().map(|time| time.self_weight).sum::<u64>(),
                profile.total_weight()
            ),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 300);
}

/// The fixture is a recording of `examples/access-log.js`. It must load in every later release.
#[test]
fn format_version_1_loads() {
    let profile = firefox::read(&include_bytes!("fixtures/version-1.json.gz")[..]).unwrap();
    let times = function_weights(&profile);
    let function = &profile.functions[times[0].function];
    assert_eq!(
        (function.name.as_str(), function.line, times[0].self_weight),
        ("findOpenSession", Some(26), 685817)
    );
    assert_eq!(profile.tiers[times[0].tiers[0].0].0, "TurboFan");
    assert_eq!((profile.total_weight(), times.len(), profile.threads.len()), (1199703, 289, 6));
    assert!(times[0].inlined_weight > 0 && profile.run.engines[0].starts_with("V8 "));
}

/// A recording of `examples/slow/many-shapes/slow.js` with `--ics`.
#[test]
fn format_version_1_loads_with_its_decisions() {
    let profile = firefox::read(&include_bytes!("fixtures/version-1-decisions.json.gz")[..]).unwrap();
    let decisions::Decisions { compilations, deopts, optimizations, shapes, .. } = &profile.decisions;
    assert_eq!([compilations.len(), deopts.len(), optimizations.len(), shapes.len()], [39, 2, 26, 14]);
    let records =
        profile.frames.values().filter_map(|frame| Some(&optimizations[frame.optimization? as usize]));
    let types =
        records.flat_map(|record| &record.types).find(|types| types.property.as_deref() == Some("price"));
    assert!(
        types
            .unwrap()
            .shapes
            .iter()
            .all(|&shape| shapes[shape].steps.last().unwrap().at.unwrap().line == Some(7))
    );
    assert_eq!(profile.sources.values().next().unwrap()[&14].1, "  return sum;");
}

/// A recording that a program made of itself through the library, with a pause and a limit of time.
#[test]
fn format_version_1_loads_with_what_the_library_adds() {
    let profile = firefox::read(&include_bytes!("fixtures/version-1-library.json.gz")[..]).unwrap();
    let marker = profile.threads[0].markers.iter().find(|marker| marker.name == "round").unwrap();
    assert_eq!(profile.categories.name(marker.category), "Game");
    assert!(marker.fields().map(|(_, value)| value).eq(&[
        FieldValue::Integer(3),
        FieldValue::Text("é".into()),
        FieldValue::Number(0.5)
    ]));
    assert_eq!(
        (&*profile.counters[0].name, profile.counters[0].extremes_and_last()),
        ("score", Some([-7, 40, -7]))
    );
    assert!(profile.run.earlier_us > 0 && profile.run.pauses.len() == 1);
    assert!(profile.decisions.declared_tiers.iter().eq([(&"Fast".to_owned(), &true)]));
}

#[test]
fn function_times_count_a_recursive_function_once() {
    for profile in (0..100).map(random_profile) {
        let mut expected = BTreeMap::<&str, (u64, u64)>::new();
        for (names, weight) in paths(&profile) {
            expected.entry(names[0]).or_default().0 += weight;
            BTreeSet::from_iter(names)
                .into_iter()
                .for_each(|name| expected.entry(name).or_default().1 += weight);
        }
        let times = function_weights(&profile);
        assert!(times.is_sorted_by(|first, second| first.self_weight >= second.self_weight));
        let found = times.iter().map(|time| {
            (profile.functions[time.function].name.as_str(), (time.self_weight, time.total_weight))
        });
        assert_eq!(BTreeMap::from_iter(found), expected);
    }
}

#[test]
fn trees_hold_every_path_above_the_threshold() {
    for (seed, direction) in (0..100).zip([Direction::TopDown, Direction::BottomUp].into_iter().cycle()) {
        let (profile, min_us) = (random_profile(seed), seed * 100);
        let mut expected = BTreeMap::<Vec<&str>, (u64, u64)>::new();
        for (mut names, weight) in paths(&profile) {
            if direction == Direction::TopDown {
                names.reverse();
            }
            let leaf = if direction == Direction::TopDown { names.len() } else { 1 };
            expected.entry(names[..leaf].to_vec()).or_default().0 += weight;
            (1..=names.len())
                .for_each(|length| expected.entry(names[..length].to_vec()).or_default().1 += weight);
        }
        expected.retain(|_, &mut (_, total)| total >= min_us);

        let mut path = Vec::new();
        let found = call_tree(&profile, direction, min_us).into_iter().map(|node| {
            path.truncate(node.depth);
            path.push(profile.functions[node.function].name.as_str());
            (path.clone(), (node.self_weight, node.total_weight))
        });
        assert_eq!(BTreeMap::from_iter(found), expected);
    }
}

#[test]
fn removing_frames_keeps_each_samples_time_and_category() {
    for original in (0..50).map(random_profile) {
        let mut profile = original.clone();
        Filter { guest_only: true, fold_inlined: true, ..Default::default() }.apply(&mut profile);
        assert_eq!(
            BTreeMap::from_iter(category_weights(&profile)),
            BTreeMap::from_iter(category_weights(&original))
        );
        for (before, after) in original.samples().zip(profile.samples()) {
            let stays = |frame: &&Frame| {
                frame.inlining.is_none() && original.functions[frame.function].kind != FunctionKind::Native
            };
            let expected: Vec<_> =
                original.frames_of(before.stack).filter(stays).map(|frame| frame.function).collect();
            if expected.is_empty() {
                assert!(profile.functions[profile.leaf(after.stack).function].name.starts_with('['));
            } else {
                assert!(profile.frames_of(after.stack).map(|frame| frame.function).eq(expected));
            }
        }
    }
}
