//! Node.js's frames, read from V8's heap.

mod beside;
mod binaries;
mod oracle;
mod scripts;
mod wasm;

use std::path::PathBuf;

use xtask::platform;
use xtask::tools::{self, node};

use crate::support::*;

pub fn every_node() -> impl Iterator<Item = PathBuf> {
    let is_debians = platform::engines_root().is_some();
    (20..=26).map(node).chain(std::iter::once_with(tools::shared_node)).take(if is_debians {
        1
    } else {
        usize::MAX
    })
}

fn inlined_callee_gets_its_share(major: u32, depth: &str, path: &[&str]) {
    let sandbox = Sandbox::new();
    let run = sandbox.record(
        "",
        words![node(major), "--trace-turbo-inlining", program("inlined.js"), depth, seconds_for_a_share()],
    );
    let v8_says_inlined = |line: &str| line.starts_with("Inlining") && line.contains("callee>} into");
    assert!(run.stdout.lines().any(v8_says_inlined), "{}", run.stdout);

    run.assert_inlined_callee_has_its_share();
    let callee = run.report.function("callee");
    assert!(run.stacks.ms_through(path) > 0.99 * run.report.total_ms("callee"));
    assert_eq!((&callee["line"], &callee["lines"][0]["line"]), (&3.into(), &4.into()));
    assert_eq!(callee["file"], program("inlined.js").to_str().unwrap());
    assert_eq!(callee["tiers"][0]["name"], "TurboFan");
    assert!(
        run.report.sampling("incomplete_stacks") <= 0.01 * run.report.sampling("cpu_samples"),
        "{}",
        run.summary
    );

    let folded = sandbox.stacks("--fold-inlined");
    assert!(folded.ms_through(&["callee"]) < 0.1 * run.report.total_ms("callee"));
}

#[test]
fn inlined_callee_on_node_20() {
    inlined_callee_gets_its_share(20, "one-deep", &["caller", "callee"]);
    inlined_callee_gets_its_share(20, "two-deep", &["caller", "middle", "callee"]);
}

#[test]
fn inlined_callee_on_node_24() {
    inlined_callee_gets_its_share(24, "one-deep", &["caller", "callee"]);
    inlined_callee_gets_its_share(24, "two-deep", &["caller", "middle", "callee"]);
}

#[test]
fn tsc_has_whole_stacks_known_frames_and_all_its_time() {
    for node in [node(20), node(24), node(26), tools::shared_node()] {
        let run = Sandbox::new().record("", &[vec![node.clone().into()], tools::tsc_arguments()].concat());
        let (report, samples) = (&run.report, run.report.sampling("cpu_samples"));
        assert!(samples > 1000.0, "{node:?}: {}", run.summary);
        assert!(report.sampling("incomplete_stacks") <= 0.01 * samples, "{node:?}: {}", report.0["sampling"]);
        assert!(
            report.sampling("stacks_with_unknown_frames") <= 0.005 * samples,
            "{node:?}: {}",
            report.0["sampling"]
        );
        let rooted_ms = run.stacks.ms_where(|frames| {
            ["_start", "clone3", "__clone3", "clone"].contains(&frames[0].as_str())
                || frames[0].starts_with("libc.so")
        });
        // How much goes unsampled depends on the machine: a virtual one counts its stalls as the thread's CPU time.
        let (total_ms, unsampled_ms) =
            (number(&report.0["total_ms"]), run.stacks.ms_through(&["[not sampled]"]));
        assert!(rooted_ms >= 0.99 * (total_ms - unsampled_ms), "{node:?}: {rooted_ms} ms\n{}", run.summary);
        assert_near(100.0 * total_ms / number(&report.0["cpu_ms"]), 100.0, 3.0);
        assert!(
            ["JavaScript", "GC", "Compilation"].iter().all(|name| report.category_ms(name) > 30.0),
            "{}",
            run.summary
        );
        run.stacks.assert_always(&["node::Start", "executeCommandLine"], 500.0);
    }
}

#[test]
fn every_version_names_every_kind_of_code() {
    for node in every_node() {
        let run = Sandbox::new().record(
            "",
            words![node, program("tiers.js"), if platform::is_emulated() { "700" } else { "150" }],
        );
        let (report, stacks) = (&run.report, &run.stacks);
        let context = format!("{node:?}\n{}", run.summary);
        let tier = |name: &str| report.function(name)["tiers"][0]["name"].as_str().unwrap();
        assert!(stacks.ms_through(&["_start", "run", "matches", "RegExp /^(a|b)*c,é$/"]) > 50.0, "{context}");
        assert_eq!(tier("RegExp /^(a|b)*c,é$/"), "RegExp");
        assert!(stacks.ms_through(&["run", "sorts", "Builtins_ArrayPrototypeSort"]) > 30.0, "{context}");
        assert_eq!(tier("Builtins_ArrayPrototypeSort"), "Builtin");

        let is_wasm =
            |name: &str| name.contains("spin") || name.contains("wasm-function") || name.contains("func0");
        let wasm_ms = stacks.ms_where(|frames| {
            is_wasm(frames.last().unwrap()) && frames.iter().any(|name| name == "callsWasm")
        });
        assert!(wasm_ms > 50.0 && report.category_ms("WebAssembly") > 50.0, "{context}");
        // The collector is known by its functions' names, which Debian's newest libnode does not export.
        let is_stripped = platform::engines_root().is_some()
            && !report.names().iter().any(|name| name.contains("Scavenge"));
        assert!(is_stripped || report.category_ms("GC") > 20.0, "{context}");
        assert!(report.category_ms("Compilation") > 20.0, "{context}");

        assert!(report.sampling("incomplete_stacks") <= 0.01 * report.sampling("cpu_samples"), "{context}");
        assert!(report.total_ms("a,b;\n\x1b[31m/c d") > 50.0, "{context}");
        assert!(!run.summary.contains('\x1b') && !run.summary.contains("warning"), "{context}");
    }
}

#[test]
fn each_tier_is_named_and_has_lines() {
    for (major, flag, tier) in [
        (20, "--max-optimized-bytecode-size=0 --no-sparkplug", "Ignition"),
        (26, "--jitless", "Ignition"),
        (22, "--no-opt --no-maglev", "Sparkplug"),
        (24, "--no-turbofan", "Maglev"),
        (26, "--no-maglev", "TurboFan"),
    ] {
        let sandbox = Sandbox::new();
        let script = sandbox.write(
            "my script.mjs",
            "\u{feff}// é😀\r\nfunction hot(n) {\r\n  let x = 0;\r\n  while (n--) x = (x + n) % 7 % 5 % 3;\r\n  return x;\r\n}\r\n\
             for (const end = process.cpuUsage().user + 6e5; process.cpuUsage().user < end; ) hot(1e4);\r\n",
        );
        let command: Vec<_> = [node(major)]
            .into_iter()
            .chain(flag.split(' ').map(PathBuf::from))
            .chain([script.clone()])
            .collect();
        let report = sandbox.record("", &command).report;
        let hot = report.function("hot");
        assert_eq!((&hot["tiers"][0]["name"], &hot["line"]), (&tier.into(), &2.into()), "{hot}");
        assert_eq!(hot["file"], script.to_str().unwrap());
        assert_eq!(hot["lines"][0]["line"], 4, "{hot}");
    }
}

#[test]
fn nodes_own_functions_from_its_snapshot_have_names() {
    let script =
        "for (let i = 0; i < 3e4; i++) { Buffer.allocUnsafe(9000); new URL('a:b'); path.resolve('a') }";
    for major in [20, 22, 24] {
        let report =
            Sandbox::new().record("--rate 5000", words![node(major), "--jitless", "-e", script]).report;
        assert!(
            report.sampling("stacks_with_unknown_frames") <= 0.005 * report.sampling("cpu_samples"),
            "{}",
            report.0["sampling"]
        );
        assert!(report.total_ms("createUnsafeBuffer") > 0.0);
    }
}

/// The builtin that makes such a call has no frame, and may move the stack before it jumps on.
#[test]
fn a_call_with_many_targets_keeps_its_caller() {
    let script = "const all = Array.from({ length: 16 }, (_, i) => new Function('x', `return x + ${i}`));
        function outer() { for (let i = 0; i < 2e4; i++) all[i & 15](i) }
        function top() { for (const end = process.cpuUsage().user + 4e5; process.cpuUsage().user < end; ) outer() } top()";
    for major in [20, 24, 26] {
        let stacks = Sandbox::new()
            .record("--rate 5000", words![node(major), "--no-turbo-inlining", "-e", script])
            .stacks;
        let called_by = |caller: &str| {
            stacks.ms_where(|frames| matches!(frames, [.., by, leaf] if by == caller && leaf.starts_with("Builtins_CallFunction")))
        };
        let [outer_ms, top_ms] = ["outer", "top"].map(called_by);
        assert!(
            outer_ms > 2.0 && top_ms < 0.05 * outer_ms,
            "Node {major}: {outer_ms} ms under outer, {top_ms} under top"
        );
    }
}

#[test]
fn workers_are_sampled() {
    for major in [20, 24] {
        let sandbox = Sandbox::new();
        let run = sandbox.record("", words![node(major), program("workers.js")]);
        run.stacks.assert_always(&["node::worker::Worker::Run", "inWorker"], 100.0);
        assert_eq!(sandbox.report("--function inWorker").rows("threads").len(), 2);
        // A build without a snapshot, as Debian's are, runs a few scripts of its own before the adapter can attach.
        let unknown_ms = run.stacks.ms_through(&["[unknown]"]);
        let early_ms = run.stacks.ms_through(&["node::InitializePrimordials", "[unknown]"]);
        assert!(unknown_ms - early_ms < 0.02 * number(&run.report.0["total_ms"]), "{}", run.summary);
        // An emulated recorder can also fall too far behind to take every script's text.
        assert!(platform::is_emulated() || !run.summary.contains("warning"), "{}", run.summary);
    }
}

#[test]
fn an_unknown_v8_gets_native_frames_and_a_warning() {
    let run = Sandbox::new().record("", words![node(18), program("busy.js"), "exit"]);
    assert_contains(&run.summary, "warning: V8 10.2");
    assert!(run.stacks.ms_through(&["node::Start", "[unknown]"]) > 20.0);
    assert!(run.report.rows("functions").iter().all(|row| row["kind"] != "guest"));
}

#[test]
fn code_that_first_ran_while_the_ring_was_full_is_described_later() {
    let sandbox = Sandbox::new();
    let target = words![node(24), "--jitless", program("v8/flood.js")];
    let mut run = Running::start(&mut sandbox.recorder("--rate 5000", target));
    assert_eq!(run.line(), "ready");
    signal(run.child.id(), libc::SIGSTOP);
    run.send("\n");
    assert_eq!(run.line(), "flooded", "a stopped recorder holds nothing up");
    signal(run.child.id(), libc::SIGCONT);
    std::thread::sleep(std::time::Duration::from_millis(300));
    run.send("\n");
    assert_eq!(run.exit_code(), Some(0));

    let (report, stacks) = (sandbox.report(""), sandbox.stacks(""));
    assert!(report.sampling("dropped_samples") > 0.0);
    let during_the_gap = format!("duringTheGap{}", "_".repeat(4000));
    for name in [&during_the_gap, "afterTheGap"] {
        stacks.assert_always(&["(top level)", "run", name], 100.0);
    }
}

#[test]
fn v8s_profiler_may_start_and_stop_in_mid_run() {
    let script = "const session = new inspector.Session(); session.connect();
        const run = (name) => { const work = eval(`(function ${name}() { for (let i = 0; i < 1e6; i++); })`);
          for (const end = process.cpuUsage().user + 2e5; process.cpuUsage().user < end; ) work() };
        run('before'); session.post('Profiler.enable'); session.post('Profiler.start');
        run('during'); session.post('Profiler.stop'); run('after')";
    for major in [20, 24] {
        let run = Sandbox::new().record("", words![node(major), "-e", script]);
        assert!(
            ["before", "during", "after"].iter().all(|name| run.report.total_ms(name) > 80.0),
            "{}",
            run.summary
        );
        assert!(
            run.report.sampling("stacks_with_unknown_frames") < 0.02 * run.report.sampling("cpu_samples")
        );
    }
}
