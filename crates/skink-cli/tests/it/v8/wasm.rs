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
        let rows = run.report.rows("functions").iter().filter(|row| number(&row["self_ms"]) > 40.0);
        let nameless = rows.filter(|row| row["name"].as_str().unwrap().contains('0'));
        let files = BTreeSet::from_iter(nameless.filter_map(|row| row["file"].as_str()));
        assert!(files.len() == 2 && files.iter().all(|file| file.starts_with("wasm://wasm/")), "{context}");

        let leaf_ms = |name: &str| {
            run.stacks.ms_where(|frames| frames.last().is_some_and(|leaf| leaf.replace('$', "") == name))
        };
        assert!(leaf_ms("inner") + leaf_ms("[outer, or inlined inner]") > 250.0, "{context}");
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
