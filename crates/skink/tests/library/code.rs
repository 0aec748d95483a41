use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use skink::{Attempt, Code, CodeInfo, Function, InlinedCall, Optimization, Options, Site, Tier, Types};
use skink_profile::{Frame, Profile};

use crate::instructions::*;
use crate::machine_code::*;
use crate::support::*;

const FAST: Tier = Tier::Optimizing("Fast");

fn register(shape: &Shape, start: *const u8) -> Code {
    let function = Function::new(shape.name, "shapes.toy", 1, 1);
    let info = if shape.name == "trampoline" {
        CodeInfo::stub(shape.name)
    } else {
        CodeInfo::function(&function, FAST)
    };
    info.steps(&shape.steps).frame_sizes(&shape.frame_sizes).register(start, shape.bytes.len()).unwrap()
}

/// The frames of generated code in each stack that has any.
fn generated(profile: &Profile) -> impl Iterator<Item = Vec<&Frame>> {
    let own = stacks(profile)
        .map(|(frames, _)| Vec::from_iter(frames.into_iter().filter(|frame| frame.tier.is_some())));
    own.filter(|frames| !frames.is_empty())
}

#[test]
fn every_kind_of_frame_is_stepped_over_while_a_compiler_registers_other_code() {
    let _turn = turn();
    let (arena, shapes, is_done) = (Arena::new(4 + 64), shapes(), AtomicBool::new(false));
    let starts =
        Vec::from_iter(shapes.iter().enumerate().map(|(index, shape)| arena.place(17 * index, shape)));
    let _code = Vec::from_iter(shapes.iter().zip(&starts).map(|(shape, &start)| register(shape, start)));
    let order = [0, 1, 1, 2, 1, 3, 2, 3];
    let compile = || {
        while !is_done.load(Ordering::Relaxed) {
            let others = (0..64)
                .filter(|slot| slot % 17 != 0)
                .map(|slot| register(&usual(), arena.place(slot, &usual())));
            drop(Vec::from_iter(others));
            thread::sleep(std::time::Duration::from_millis(1));
        }
    };
    let profile = thread::scope(|scope| {
        scope.spawn(compile);
        profile_of(&Options::new().rate_hz(10_000), || {
            repeat_for(800, || run_chain(&order.map(|index| starts[index]), helper, 10_000));
            is_done.store(true, Ordering::Relaxed);
        })
    });

    let (expected, mut leaves) = (order.map(|index| shapes[index].name), [0; 8]);
    for frames in generated(&profile) {
        assert_eq!(
            Vec::from_iter(frames.iter().map(|frame| name(&profile, frame))),
            expected[..frames.len()]
        );
        leaves[frames.len() - 1] += 1;
    }
    assert!(leaves.iter().all(|&count| count > 0), "{leaves:?}");
    assert_eq!(ms_through(&profile, &["trampoline"]), ms_through(&profile, &["run_chain", "trampoline"]));
    assert_eq!((profile.run.counts.incomplete_stacks, profile.run.counts.stacks_with_unknown_frames), (0, 0));
}

#[test]
fn a_frame_whose_size_cannot_be_known_ends_the_stack_and_invents_nothing() {
    let _turn = turn();
    let frame =
        shape("by sizes", &[ALLOCATE, SAVE_RETURN_ADDRESS], &[RESTORE_RETURN_ADDRESS, FREE_OBSCURELY]);
    let shape = Shape { frame_sizes: vec![(1, 8)], ..frame };
    let start = Arena::new(1).place(0, &shape);
    let _code = register(&shape, start);
    extern "C" fn slow(_: *const usize) {
        burn(100);
        std::hint::black_box(());
    }
    let profile = profile_of(&fast(), || run_chain(&[start], slow, 1));
    assert_ms(&profile, &["[incomplete stack]", "by sizes", "burn"], 100.0);
    assert_eq!(ms_through(&profile, &["run_chain", "burn"]), 0.0);
}

#[test]
fn positions_give_inlined_frames_lines_and_records_and_they_follow_a_move() {
    let _turn = turn();
    extern "C" fn slow(_: *const usize) {
        burn(100);
        std::hint::black_box(());
    }
    let [host, middle, leaf] = [("host", 10), ("middle", 20), ("leaf", 30)]
        .map(|(name, line)| Function::new(name, "a.toy", line, 1));
    let (arena, shape, call) = (Arena::new(3), usual(), Site::at(31, 5).inside(0));
    let inlined = [
        InlinedCall { callee: &leaf, site: Site::at(21, 2).inside(1) },
        InlinedCall { callee: &middle, site: Site::at(11, 2) },
    ];
    let types = [Types { value: "operand", machine_type: Some("i64"), seen: &["int", "float"] }];
    let attempts = [Attempt { strategy: "inline slow", outcome: "native" }];
    let positions =
        [(0, Site::at(10, 1)), (call_end(&[ENTER]) - 2, call), (call_end(&[ENTER]), Site::at(12, 1))];
    let records = [Optimization { site: call, types: &types, attempts: &attempts }];
    let info =
        CodeInfo::function(&host, FAST).inlined(&inlined).positions(&positions).optimizations(&records);
    let [first, second, third] = [0, 1, 2].map(|slot| arena.place(slot, &shape));
    let mut code = info.register(first, shape.bytes.len()).unwrap();
    let _hidden =
        CodeInfo::function(&host, FAST).positions(&[(0, Site::NONE)]).register(third, SLOT_BYTES).unwrap();
    let profile = profile_of(&fast(), || {
        run_chain(&[first], slow, 1);
        code.move_to(second).unwrap();
        run_chain(&[second], slow, 1);
        run_chain(&[third], slow, 1);
        (0..3).for_each(|_| code.bailout(call, "not an int"));
        code.invalidate(Site::at(12, 1), "redefined");
        drop(code);
    });

    assert_ms(&profile, &["run_chain", "host", "middle", "leaf", "burn"], 200.0);
    assert_ms(&profile, &["run_chain", "Fast code of host", "burn"], 100.0);
    let frames = generated(&profile).find(|frames| frames.len() == 3).unwrap();
    let places =
        frames.iter().map(|frame| (frame.line.unwrap(), frame.inlining.map(|inlining| inlining.depth)));
    assert!(places.eq([(11, None), (21, Some(1)), (31, Some(2))]));
    let decisions = &profile.decisions;
    let record = &decisions.optimizations[frames[2].optimization.unwrap() as usize];
    let seen =
        record.types[0].shapes.iter().map(|&shape| decisions.shapes[shape].constructor.as_deref().unwrap());
    assert!(seen.eq(["int", "float"]) && record.types[0].machine_type.as_deref() == Some("i64"));
    assert!(record.attempts.iter().map(|attempt| &attempt.outcome).eq(["native", "Bailout: not an int"]));
    let deopts = decisions
        .deopts
        .iter()
        .map(|deopt| (&*deopt.kind, deopt.count, deopt.locations.len(), deopt.locations[0].column));
    assert!(deopts.eq([("Bailout", 3, 3, Some(5)), ("Invalidate", 1, 1, Some(1))]));
}

#[test]
fn a_thread_that_only_registers_or_deoptimizes_has_its_name() {
    let _turn = turn();
    let (arena, shape) = (Arena::new(2), usual());
    let [first, second] = [0, 1].map(|slot| arena.place(slot, &shape).expose_provenance());
    let code = register(&shape, std::ptr::with_exposed_provenance(first));
    let registers = || drop(register(&shape, std::ptr::with_exposed_provenance(second)));
    let deoptimizes = || code.bailout(Site::at(1, 1), "not an int");
    let works: [&(dyn Fn() + Sync); 2] = [&registers, &deoptimizes];
    for (name, work) in ["registers", "deoptimizes"].into_iter().zip(works) {
        let named_then_recorded = || {
            skink::set_thread_name(name);
            profile_of(&Options::new().rate_hz(1), work)
        };
        let profile = thread::scope(|scope| scope.spawn(named_then_recorded).join().unwrap());
        let with_markers = profile.threads.iter().filter(|thread| !thread.markers.is_empty());
        assert_eq!(Vec::from_iter(with_markers.map(|thread| &thread.name)), [name]);
    }
}
