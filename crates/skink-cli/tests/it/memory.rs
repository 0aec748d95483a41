//! The curves of memory, `record --alloc`, and the findings that follow from them.

use serde_json::Value;
use xtask::tools::node;

use crate::spidermonkey::gjs;
use crate::support::*;

const SERVICE: &str = "memory/service.js";
const MIB: f64 = (1 << 20) as f64;

fn serve(major: u32, options: &str, function: &str) -> (Sandbox, Recorded) {
    let sandbox = Sandbox::new();
    let run = sandbox.record(options, words![node(major), "--expose-gc", program(SERVICE), function]);
    (sandbox, run)
}

fn leaks(sandbox: &Sandbox) -> Vec<Value> {
    sandbox
        .explain_json(&[])
        .rows("findings")
        .iter()
        .filter(|finding| finding["kind"] == "leak")
        .cloned()
        .collect()
}

/// Runs a script until its heap is full, and returns the functions that are found to leak.
fn leaks_of_full_heap(sandbox: &Sandbox, script: &[std::ffi::OsString]) -> Vec<Value> {
    let mut limited = sandbox.command("sh");
    limited.args(["-c", "ulimit -c 0; exec \"$@\"", "sh"]).arg(skink()).args(["record", "--alloc", "--"]);
    let output = limited.args(words![node(24), "--max-old-space-size=96"]).args(script).output().unwrap();
    assert_contains(&text(&output.stderr), "out of memory");
    leaks(sandbox).iter().map(|it| it["function"].clone()).collect()
}

fn counter<'a>(report: &'a Report, name: &str) -> &'a Value {
    report
        .rows("counters")
        .iter()
        .find(|counter| counter["name"] == name)
        .unwrap_or_else(|| panic!("{name} is missing"))
}

#[test]
fn functions_get_their_shares_and_lines_also_when_inlined() {
    const PROGRAM: &str = "memory/ratio.js";
    let [usual, maglev] = ["--turbofan", "--no-turbofan"];
    for (major, tier) in [(20, usual), (22, usual), (24, usual), (24, maglev), (26, usual), (26, maglev)] {
        let sandbox = Sandbox::new();
        let run = sandbox.record("--alloc --rate 8000", words![node(major), tier, program(PROGRAM)]);
        let report = sandbox.report("--measure allocated");
        assert_near(number(&report.0["total_bytes"]) / run.last_number(), 1.0, 0.1);
        for [much, little] in [["small3", "small1"], ["large3", "large1"]] {
            let bytes = |name| {
                let lines = report.function(name)["lines"].as_array().unwrap();
                assert!(
                    lines.iter().all(|line| line["line"] == line_of(PROGRAM, name)),
                    "Node.js {major}: {lines:?}"
                );
                number(&report.function(name)["self_bytes"])
            };
            let ratio = bytes(much) / bytes(little);
            assert!((2.7..3.3).contains(&ratio), "Node.js {major}, {much}: {ratio}");
        }
        assert!(number(&report.function("small1")["inlined_bytes"]) > 0.0, "Node.js {major}");
    }
}

#[test]
fn a_leak_is_first_by_live_bytes_and_is_a_finding() {
    for (major, function) in [(20, "leaks"), (24, "leaks"), (22, "leaksBuffers"), (26, "leaksBuffers")] {
        let (sandbox, run) = serve(major, "--alloc", function);
        let [allocated, live] =
            ["allocated", "live"].map(|measure| sandbox.report(&format!("--measure {measure}")));
        assert_eq!(allocated.names()[0], "churns");
        assert_near(number(&live.function(function)["total_bytes"]) / (1200.0 * 64000.0), 1.0, 0.25);
        let found = leaks(&sandbox);
        assert!(
            found.len() == 1 && found[0]["line"] == line_of(SERVICE, function),
            "Node.js {major}: {found:?}"
        );
        assert!(number(&found[0]["bytes_per_second"]) > MIB);
        assert_contains(&run.summary, "keeps more and more");
    }
}

#[test]
fn a_bounded_cache_and_warm_up_are_no_leaks() {
    for function in ["caches", "cachesBuffers", "warmsUp"] {
        let (sandbox, _) = serve(24, "--alloc", function);
        assert_eq!(leaks(&sandbox), [] as [Value; 0], "{function}");
        let live = number(&sandbox.report("--measure live").function(function)["total_bytes"]);
        assert!((6.0 * MIB..40.0 * MIB).contains(&live), "{function}: {live}");
    }
}

#[test]
fn a_program_that_runs_out_of_heap_leaves_a_profile_that_names_the_leak() {
    let sandbox = Sandbox::new();
    assert_eq!(leaks_of_full_heap(&sandbox, words![program(SERVICE), "leaks", "1000000"]), ["leaks"]);
}

#[test]
fn what_is_live_outlasts_the_retained_time() {
    let (sandbox, _) = serve(24, "--alloc --keep 50ms", "warmsUp");
    assert!(number(&sandbox.report("--measure live").function("warmsUp")["total_bytes"]) > 10.0 * MIB);
    assert!(!sandbox.report("--measure allocated").names().contains(&"warmsUp"));
}

#[test]
fn no_ending_of_a_worker_or_a_child_crashes_in_any_version() {
    for major in 20..=26 {
        let (sandbox, is_inspected) = (Sandbox::new(), major % 3 == 0);
        let script =
            words![node(major), program("memory/endings.js"), if is_inspected { "inspect" } else { "" }];
        let summary = text(&succeed(&mut sandbox.recorder("--alloc", script)).stderr);
        assert_eq!(summary.contains("heap profiler itself"), is_inspected, "Node.js {major}: {summary}");
        let allocated = sandbox.report("--measure allocated");
        assert!(
            ["worker", "child", "main"].iter().all(|name| allocated.names().contains(name)),
            "Node.js {major}"
        );
        assert!(sandbox.report("--measure live").names().contains(&"main"), "Node.js {major}");
    }
}

#[test]
fn a_worker_that_has_long_ended_has_nothing_live() {
    let sandbox = Sandbox::new();
    let script = sandbox.write(
        "app.js",
        "const { Worker, isMainThread } = require('node:worker_threads');
        function keeps() { globalThis.kept = Array.from({ length: 2000 }, () => new Array(1000).fill(0)); gc(); }
        if (isMainThread) new Worker(__filename).on('exit', () => setTimeout(keeps, Math.max(400, performance.now())));
        else keeps();",
    );
    sandbox.record("--alloc", words![node(24), "--expose-gc", script]);
    let bytes =
        |measure| number(&sandbox.report(&format!("--measure {measure}")).function("keeps")["total_bytes"]);
    assert_near(bytes("live") / bytes("allocated"), 0.5, 0.25);
}

#[test]
fn one_map_that_fills_the_heap_is_a_leak() {
    let sandbox = Sandbox::new();
    let script = sandbox.write(
        "app.js",
        "const seen = new Map();
        function remembers() { for (let i = 0; i < 20000; i++) seen.set(seen.size, 1); setImmediate(remembers); }
        remembers();",
    );
    assert_eq!(leaks_of_full_heap(&sandbox, words![script]), ["remembers"]);
}

#[test]
fn the_programs_own_heap_profile_is_left_alone() {
    let sandbox = Sandbox::new();
    let run = sandbox.record(
        "--alloc",
        words![node(24), "--heap-prof", "--heap-prof-name=own", program(SERVICE), "leaks", "200"],
    );
    assert_contains(&run.summary, "as --heap-prof does");
    let own: Value = serde_json::from_slice(&std::fs::read(sandbox.path("own")).unwrap()).unwrap();
    let bytes: f64 = own["samples"].as_array().unwrap().iter().map(|sample| number(&sample["size"])).sum();
    assert!(bytes > 6.0 * MIB, "{bytes}");
}

#[test]
fn every_recording_has_the_curves_and_points_out_a_growing_heap() {
    for (major, function, curve, key) in
        [(20, "leaks", "Heap used", "heapUsed"), (26, "leaksBuffers", "External memory", "external")]
    {
        let (sandbox, run) = serve(major, "", function);
        let own: Value = serde_json::from_str(&run.stdout).unwrap();
        for (name, key) in [(curve, key), ("Heap total", "heapTotal"), ("Resident memory", "rss")] {
            assert_near(number(&counter(&run.report, name)["last"]) / number(&own[key]), 1.0, 0.15);
        }
        assert!(number(&counter(&run.report, curve)["min"]) < 10.0 * MIB);
        assert_contains(&run.summary, "in MiB at start, peak and end: resident");
        assert_contains(&run.summary, "record the program with --alloc");
        assert!(sandbox.profile().measures().len() == 1);
    }
    assert!(!serve(24, "", "caches").1.summary.contains("--alloc"));
}

#[test]
fn spidermonkey_has_the_curves_and_says_that_it_has_no_allocations() {
    let sandbox = Sandbox::new();
    let script =
        sandbox.write("app.js", "const kept = []; for (let i = 0; i < 3e6; i++) kept.push({ i }); 0");
    let run = sandbox.record("--alloc", &gjs(words![script]));
    let [used, total] = ["Heap used", "Heap total"].map(|name| number(&counter(&run.report, name)["max"]));
    assert!(used > 20.0 * MIB && total >= used, "{used} of {total}");
    assert_contains(&run.summary, "cannot sample the allocations of SpiderMonkey");
}
