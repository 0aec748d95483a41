//! What `perf script` prints with other fields than its default ones, for idle CPUs, and for each of V8's tiers.

use skink_profile::{Measure, Unit};

use super::{assert_warned, assert_weights, read};

#[test]
fn samples_without_times_are_counted_or_weighed_by_their_periods() {
    let counts = |name: &str| Measure::Other { name: name.to_owned(), unit: Unit::Count };
    for (heading, measure, weight, thread) in [
        ("dd 100 cpu-clock: ", counts("samples"), 3, ("dd", 100)),
        ("Worker 1   100 cycles:u: ", counts("samples"), 3, ("Worker 1", 100)),
        ("node   100    2000000 cpu-clock: ", Measure::CpuTime, 6000, ("node", 100)),
        ("node 99/100 [001] 7 page-faults: ", counts("page-faults"), 21, ("node", 100)),
        ("node   100 ", counts("samples"), 3, ("node", 100)),
        ("", counts("samples"), 3, ("", 0)),
    ] {
        let call_graph = format!("{heading}\n\t    1234 work (/bin/app)\n\t    1200 main (/bin/app)\n\n");
        let one_line = format!("{heading} {:>16} work (/bin/app)\n", 1234);
        for (sample, stack) in [(call_graph, "main (app) > work (app)"), (one_line, "work (app)")] {
            let profile = read(sample.repeat(3)).unwrap_or_else(|error| panic!("{sample}: {error}"));
            assert_weights(&profile, &[(stack, weight)]);
            let found = &profile.threads[0];
            assert_eq!((&profile.measure, (&*found.name, found.tid)), (&measure, thread), "{sample}");
            assert_warned(&profile, "no timestamps");
        }
    }
}

#[test]
fn every_event_is_a_measure_and_only_clocks_and_cycles_are_time() {
    let samples = |event: &str, count: u32| {
        let sample = |tick| format!("app 1 1.00{tick}000: 5000 {event}:\n\t1234 work (/bin/app)\n\n");
        String::from_iter((0..count).map(sample))
    };
    let [faults, misses] = [samples("page-faults", 4), samples("cache-misses", 2)];
    for (text, shown, weight, others) in [
        (faults.clone(), "page-faults", 20_000, 0),
        (misses + &faults, "page-faults", 20_000, 1),
        (faults.clone() + &samples("cpu/cycles/P", 3), "CPU time", 3000, 1),
        (faults + &samples("cycles:u", 3) + &samples("task-clock:u", 2), "CPU time", 10, 2),
    ] {
        let profile = read(&text).unwrap();
        let found = (profile.measure.name(), profile.total_weight(), profile.measures().len() - 1);
        assert_eq!(found, (shown, weight, others), "{text}");
    }
}

#[test]
fn frames_may_have_lost_their_tabs() {
    for indent in ["", "    "] {
        let sample =
            format!("node 100 cycles:\n{indent}1234 Stub: x (/bin/app)\n{indent}dd main (/bin/app)\n\n");
        assert_weights(&read(sample.repeat(2)).unwrap(), &[("main (app) > Stub: x (app)", 2)]);
    }
}

#[test]
fn each_cpu_has_its_own_idle_task() {
    let sample = |index: u32| {
        let (tick, cpu) = (index / 4, index % 4);
        let seconds = 100.0 + 0.01 * f64::from(tick) + 40e-6 * f64::from(cpu);
        format!("swapper     0 [00{cpu}] {seconds:.6}: cpu-clock:\n\t1234 idle ([kernel.kallsyms])\n\n")
    };
    let text = String::from_iter((0..12).map(sample));
    let profile = read(&text).unwrap();
    assert_eq!((profile.total_weight(), profile.threads.len()), (120_000, 4));

    // Without the CPUs' numbers, the spacing says nothing.
    let profile = read((0..4).fold(text, |text, cpu| text.replace(&format!("[00{cpu}]"), ""))).unwrap();
    assert_eq!((profile.total_weight(), profile.measure.name()), (12, "samples"));
}

#[test]
fn a_tier_mark_is_never_part_of_a_name() {
    for (mark, name, tier) in [
        ("~", "on", "Ignition"),
        ("^", "burn", "Sparkplug"),
        ("+'", "burn", "Maglev"),
        ("o+", "burn", "Maglev"),
        ("o*", "open", "TurboFan"),
        ("o*'", "burn", "TurboFan"),
    ] {
        let profile =
            read(format!("node 1 1.0: 1000 cpu-clock: 10 JS:{mark}{name} /a.js:1:14 (/tmp/perf-1.map)\n"))
                .unwrap();
        assert_weights(&profile, &[(&format!("{name} (/a.js:1)"), 1)]);
        assert_eq!(Vec::from_iter(profile.tiers.values().map(|tier| &tier.0)), [tier]);
    }
}
