//! Both tiers fire the same probes. Listeners belong to the process, so this is one test.

#[expect(dead_code, reason = "a few programs are enough here, and those do not take every path")]
mod programs;

use std::sync::{Arc, Mutex};

use example_jit::tracking::Tracking;
use example_jit::{JitSettings, Settings, Statistics, Vm};
use skink::probe::{add_listener, remove_listener};

/// Whether it is an entry, and the function's name and line.
type Heard = Arc<Mutex<Vec<(bool, String, u32)>>>;

fn listen(heard: &Heard) -> skink::probe::ListenerId {
    let heard = heard.clone();
    add_listener("test", move |event| {
        heard.lock().unwrap().push((event.is_entry(), event.probe().name().to_owned(), event.probe().line()));
    })
}

fn run(source: &str, has_jit: bool, print: impl FnMut(example_jit::Value)) -> Statistics {
    let jit = has_jit.then(|| JitSettings { hot_after: 20, in_background: false, ..JitSettings::default() });
    let program = example_jit::parse("test.toy", source).unwrap();
    let mut vm = Vm::new(program, Settings { jit, tracking: Tracking::Off }, print).unwrap();
    _ = vm.run();
    vm.statistics()
}

#[test]
fn generated_code_fires_what_the_interpreter_does_unless_nobody_listened() {
    let heard = Heard::default();
    let listener = listen(&heard);
    let check = |seed| {
        let source = programs::generate(seed, 8);
        run(&source, false, drop);
        let interpreted = std::mem::take(&mut *heard.lock().unwrap());
        let statistics = run(&source, true, drop);
        assert!(std::mem::take(&mut *heard.lock().unwrap()) == interpreted, "seed {seed}");
        let mut open = Vec::new();
        for (is_entry, name, line) in &interpreted {
            if *is_entry { open.push((name, line)) } else { assert_eq!(open.pop(), Some((name, line))) }
        }
        assert!(open.is_empty() && interpreted[0].1 == "(script)");
        statistics
    };
    let all: Vec<_> = (0..5).map(check).collect();
    assert!(
        all.iter()
            .any(|one| one.deepest_inlining > 1 && one.bailouts_from_inlined_calls > 0 && one.unwindings > 0)
    );
    remove_listener(listener);

    let source =
        "fn hot() {} fn cold() {} let n = 0; while n < 60 { hot(); n = n + 1; } print n; hot(); cold();";
    run(source, true, |_| _ = listen(&heard));
    let names: Vec<_> = heard.lock().unwrap().iter().map(|(_, name, _)| name.clone()).collect();
    assert_eq!(names, ["cold", "cold", "(script)"]);
}
