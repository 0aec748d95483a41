use std::hint::black_box;
use std::thread;

use skink::{Counter, Function, Label, category, label};
use skink_profile::analysis::category_weights;
use skink_profile::{Category, FieldValue, FunctionKind};

use crate::support::*;

#[inline(never)]
fn outer() {
    let _first = label!("first label", "Layout");
    let _second = label!("second label");
    inner();
    burn(100);
}

#[inline(never)]
fn inner() {
    let _label = label!("inner label", category::GC);
    burn(200);
}

#[test]
fn labels_lie_inside_the_native_frames_that_entered_them() {
    let _turn = turn();
    let profile = profile_of(&fast(), || (outer(), burn(100)).0);
    assert_ms(&profile, &["outer", "first label", "second label", "inner", "inner label", "burn"], 200.0);
    assert_ms(&profile, &["outer", "first label", "second label", "burn"], 300.0);
    assert_eq!(ms_through(&profile, &["first label"]), ms_through(&profile, &["outer", "first label"]));
    let times = category_weights(&profile);
    let ms = |name| {
        times.iter().find(|(category, _)| profile.categories.name(*category) == name).unwrap().1 / 1000
    };
    assert!((120..230).contains(&ms("GC")) && (60..115).contains(&ms("Layout")), "{times:?}");
}

#[inline(never)]
fn interpret(function: &Function, depth: u32, innermost: &mut dyn FnMut()) {
    let frame = function.interpret();
    frame.set_line(100 + depth);
    if depth == 0 {
        innermost()
    } else {
        interpret(function, depth - 1, innermost)
    }
    black_box(());
}

#[test]
fn interpreter_frames_from_before_the_start_are_there_with_their_lines() {
    let _turn = turn();
    let (function, mut profile) = (Function::new("guest", "script.toy", 99, 3), None);
    function.not_optimized("too odd");
    interpret(&function, 2, &mut || profile = Some(profile_of(&fast(), || burn(100))));
    let profile = profile.unwrap();
    assert_ms(&profile, &["interpret", "guest", "interpret", "guest", "interpret", "guest", "burn"], 100.0);
    for (frames, _) in
        stacks(&profile).filter(|(frames, _)| frames.iter().any(|frame| name(&profile, frame) == "burn"))
    {
        let guests =
            frames.iter().filter(|frame| profile.functions[frame.function].kind == FunctionKind::Guest);
        assert!(guests.map(|frame| frame.line.unwrap()).eq([102, 101, 100]));
    }
    let guest = profile.functions.values().find(|function| function.name == "guest").unwrap();
    assert_eq!((guest.file.as_deref(), guest.line, guest.column), (Some("script.toy"), Some(99), Some(3)));
    assert!(
        matches!(&profile.decisions.disabled_optimizations[..], [disabled] if disabled.may_be_of(guest) && disabled.reason == "too odd")
    );
}

#[test]
fn frames_beyond_the_limit_are_said_to_be_left_out() {
    let _turn = turn();
    let function = Function::new("deep", "", 0, 0);
    let profile = profile_of(&fast(), || {
        let outermost = function.interpret();
        (0..70_000).for_each(|_| std::mem::forget(function.interpret()));
        burn(400);
        drop(outermost);
        let _label = label!("shallow again");
        burn(100);
    });
    assert_ms(&profile, &["deep", "[frames left out]", "burn"], 400.0);
    assert_eq!(ms_through(&profile, &["deep", "shallow again"]), 0.0);
    assert!(ms_through(&profile, &["shallow again"]) > 50.0);
}

#[test]
fn a_scope_that_is_forgotten_or_dropped_out_of_order_does_no_harm() {
    let _turn = turn();
    let profile = profile_of(&fast(), || {
        let (first, second) = (label!("first"), label!("second"));
        drop((first, second));
        burn(50);
        let _outer = label!("outer");
        std::mem::forget(Label::new("freed", "Test").enter());
        burn(50);
    });
    assert_eq!(ms_through(&profile, &["first"]) + ms_through(&profile, &["second"]), 0.0);
    assert_ms(&profile, &["outer", "[unknown]", "burn"], 50.0);
}

#[test]
fn markers_counters_and_thread_names_arrive_as_they_were_given() {
    let _turn = turn();
    let (counter, long_name, long_text) =
        (Counter::new("heap"), "a name of more than 15 bytes", "é".repeat(3000));
    let work = || {
        skink::set_thread_name(long_name);
        profile_of(&fast(), || {
            let interval = skink::interval("load", "Disk");
            for value in [5, -3] {
                counter.set(value);
                burn(50);
            }
            interval.end(&[
                ("bytes", 12.into()),
                ("ratio", 0.5.into()),
                ("nan", f64::NAN.into()),
                ("type", "a\0b".into()),
            ]);
            skink::mark("long", category::GC, &[("text", long_text.as_str().into())]);
            (0..2000).for_each(|_| skink::mark("tick", category::OTHER, &[]));
            counter.add(10);
        })
    };
    let profile = thread::scope(|scope| scope.spawn(work).join().unwrap());
    let thread = profile.threads.iter().find(|thread| thread.name == long_name).unwrap();
    let [load, long, ticks @ ..] = &thread.markers[..] else { panic!("{:?}", thread.markers) };
    assert_eq!(
        (profile.categories.name(load.category), long.category),
        ("Disk", Category::GarbageCollection)
    );
    assert!(load.end_us.unwrap() - load.start_us >= 100_000 && long.end_us.is_none());
    let text = |text: &str| FieldValue::Text(text.to_owned());
    let fields = std::collections::BTreeMap::from_iter(load.fields());
    assert!(fields.into_values().eq(&[
        FieldValue::Integer(12),
        text("NaN"),
        FieldValue::Number(0.5),
        text("a\0b")
    ]));
    assert_eq!(Vec::from_iter(long.fields()), [(&"text".to_owned(), &text(&long_text[..4096]))]);
    assert_eq!(ticks.len(), 2000);
    let values = profile.counters[0].points.iter().map(|&(_, value)| value).skip_while(|&value| value == 0);
    assert!(values.eq([5, -3, 7]), "{:?}", profile.counters);
}

#[test]
fn a_flood_of_markers_costs_no_sample_and_is_counted() {
    let _turn = turn();
    let (text, mut sent) = ("x".repeat(4000), 0);
    let profile = profile_of(&fast().keep_bytes(usize::MAX), || {
        (0..5000)
            .for_each(|_| (skink::mark("flood", "Test", &[("text", text.as_str().into())]), sent += 1).0);
    });
    let kept = profile.threads.iter().map(|thread| thread.markers.len() as u64).sum::<u64>();
    let counts = &profile.run.counts;
    assert_eq!((kept + counts.dropped_events, counts.dropped_samples), (sent, 0));
    assert_eq!(profile.run.warnings.iter().any(|warning| warning.contains("markers")), kept < sent);
}

#[test]
fn what_a_thread_says_before_the_sampler_finds_it_stays_with_its_samples() {
    let _turn = turn();
    let names = ["first", "second", "third"];
    let work = |name| {
        skink::set_thread_name(name);
        skink::mark("began", category::OTHER, &[]);
        skink::register_thread();
        burn(50);
    };
    let profile = profile_of(&fast(), || {
        names.into_iter().for_each(|name| thread::spawn(move || work(name)).join().unwrap());
    });
    for name in names {
        let named = Vec::from_iter(profile.threads.iter().filter(|thread| thread.name == name));
        let [thread] = named[..] else { panic!("{} threads are named {name}", named.len()) };
        assert!(!thread.samples.is_empty() && thread.markers.len() == 1, "{thread:?}");
    }
}
