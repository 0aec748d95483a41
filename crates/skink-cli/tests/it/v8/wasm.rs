//! WebAssembly, which V8 reports by events.

use std::collections::BTreeSet;

use xtask::tools::node;

use super::every_node;
use crate::support::*;

#[test]
fn modules_keep_their_own_rows_and_inlined_time_says_what_it_covers() {
    for node in every_node() {
        let run = Sandbox::new().record("", words![node, program("v8/modules.js")]);
        let context = format!("{node:?}\n{}", run.summary);
        let rows = run.report.rows("functions").iter().filter(|row| number(&row["self_ms"]) > least(40.0));
        let nameless = rows.filter(|row| row["name"].as_str().unwrap().contains('0'));
        let files = BTreeSet::from_iter(nameless.filter_map(|row| row["file"].as_str()));
        assert!(files.len() == 2 && files.iter().all(|file| file.starts_with("wasm://wasm/")), "{context}");

        let leaf_ms = |name: &str| {
            run.stacks.ms_where(|frames| frames.last().is_some_and(|leaf| leaf.replace('$', "") == name))
        };
        assert!(leaf_ms("inner") + leaf_ms("[outer, or inlined inner]") > least(250.0), "{context}");
        assert!(leaf_ms("outer") < 40.0, "{context}");
    }
}

#[test]
fn asm_js_has_its_names() {
    let script = "function Module() { 'use asm'; function spin(n) { n = n | 0; while (n) n = (n - 1) | 0; } return spin; }
        const spin = Module();
        for (const end = process.cpuUsage().user + 15e4; process.cpuUsage().user < end; ) spin(1e6);";
    // Node.js 20 and 21 do not report it.
    for node in (22..=26).map(node) {
        let run = Sandbox::new().record("", words![node, "-e", script]);
        let ms = run.stacks.ms_where(|frames| frames.last().is_some_and(|leaf| leaf.ends_with("spin")));
        assert!(ms > 80.0, "{node:?}\n{}", run.summary);
    }
}

#[test]
fn a_module_in_the_memory_of_a_freed_one_has_its_own_row() {
    let run = Sandbox::new()
        .record("", words![node(24), "--expose-gc", program("v8/modules.js"), "one-after-another"]);
    let files = run.report.rows("functions").iter().filter_map(|row| row["file"].as_str());
    assert_eq!(
        BTreeSet::from_iter(files.filter(|file| file.starts_with("wasm://"))).len(),
        10,
        "{}",
        run.summary
    );
}

/// V8 catches these as faults, which come to Skink's handler first.
#[test]
fn an_access_out_of_bounds_is_still_a_trap_and_a_fault_still_kills() {
    let script = "const bytes = [0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 0, 1, 127, 3, 2, 1, 0, 5, 3, 1, 0, 0,
            7, 5, 1, 1, 102, 0, 0, 10, 9, 1, 7, 0, 65, 0, 40, 2, 0, 11];
        const { f } = new WebAssembly.Instance(new WebAssembly.Module(Uint8Array.from(bytes))).exports;
        let traps = 0;
        for (let i = 0; i < 10000; i++) try { f() } catch (error) { traps += error instanceof WebAssembly.RuntimeError }
        fs.writeSync(1, String(traps));
        process.kill(process.pid, 'SIGSEGV');";
    for major in [20, 24, 26] {
        let sandbox = Sandbox::new();
        let target = words!["sh", "-c", "ulimit -c 0; \"$@\"; echo \" $?\"", "sh", node(major), "-e", script];
        assert_eq!(sandbox.record("--rate 10000", target).stdout, "10000 139\n", "Node {major}");
    }
}
