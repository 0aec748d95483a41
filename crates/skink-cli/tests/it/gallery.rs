//! Each slow program of `examples/slow` gets its planted cause as the first finding, and its fix does not.

use std::ffi::OsString;
use std::path::Path;

use xtask::tools::node;

use crate::spidermonkey::gjs;
use crate::support::*;

/// The folder, the kind of finding, its function, and whether SpiderMonkey can tell.
const CASES: [(&str, &str, &str, bool); 27] = [
    ("awaiting-in-a-loop", "sequential-awaits", "cart", false),
    ("blocking-route", "blocked-loop", "login", false),
    ("changing-prototype", "deopt-loop", "step", false),
    ("class-in-function", "megamorphic", "width", false),
    ("cloning-through-json", "json-clone", "onPage", false),
    ("compiling-templates", "recompilation", "evaluate", true),
    ("computed-keys", "megamorphic", "spending", false),
    ("copying-state", "gc-pressure", "tick", false),
    ("deleting-fields", "delete", "publish", false),
    ("dictionary-rows", "dictionary-mode", "revenue", false),
    ("formatting-dates", "rebuilt-formatter", "label", false),
    ("full-thread-pool", "saturated-pool", "login", false),
    ("growing-buffer", "repeated-copy", "receive", false),
    ("heavy-route", "delaying-route", "rank", false),
    ("huge-function", "never-optimized", "applyRules", true),
    ("includes-in-a-loop", "linear-search", "distinct", false),
    ("joining-arrays", "linear-search", "revenue", false),
    ("large-callee", "not-inlined", "codePointAt", false),
    ("many-classes", "megamorphic", "weigh", false),
    ("many-shapes", "megamorphic", "revenue", false),
    ("nested-repetition", "backtracking", "isSlug", false),
    ("pattern-for-each-call", "rebuilt-regexp", "isOwnFile", false),
    ("rereading-a-file", "sync-io", "render", false),
    ("shared-helper", "not-inlined", "fold", false),
    ("shifting-a-queue", "array-shift", "drain", false),
    ("spreading-accumulator", "repeated-copy", "addPrice", false),
    ("throwing-parser", "exceptions", "parseField", true),
];

fn check_gallery(is_v8: bool, command: impl Fn(&Path) -> Vec<OsString>) {
    let sandbox = Sandbox::new();
    for (folder, kind, function, _) in CASES.into_iter().filter(|&(.., on_gjs)| is_v8 || on_gjs) {
        let [slow, fixed] = ["slow", "fixed"].map(|name| example(&format!("slow/{folder}/{name}.js")));
        let options = if matches!(kind, "sequential-awaits" | "delaying-route") { "--requests" } else { "" };
        let explained = |file| {
            let printed = succeed(&mut sandbox.recorder(options, &command(file))).stdout;
            (printed, sandbox.explain_json(&[]))
        };
        let (slow_result, report) = explained(&slow);
        let first = report.rows("findings").first().unwrap_or_else(|| panic!("{folder} has no finding"));
        assert!(first["kind"] == kind && first["function"] == function, "{folder}: {first:#}");

        // The function of `huge-function` is generated, and SpiderMonkey gives no lines in compiled code.
        let source = std::fs::read_to_string(&slow).unwrap();
        let planted = source.lines().position(|line| line.ends_with("// <- here")).map(|index| index + 1);
        assert_eq!(planted.is_none(), folder == "huge-function");
        if let Some(line) = planted.filter(|_| is_v8) {
            assert!(first["line"] == line && first["file"] == slow.to_str().unwrap(), "{folder}: {first:#}");
            assert_eq!(first["source"], source.lines().nth(line - 1).unwrap());
        }

        let (fixed_result, report) = explained(&fixed);
        // On a slow machine, building the particles once keeps the collector busy for long enough to be a finding.
        let is_set_up =
            |finding: &serde_json::Value| kind == "gc-pressure" && finding["function"] != function;
        let left =
            report.rows("findings").iter().find(|finding| finding["kind"] == kind && !is_set_up(finding));
        assert_eq!(left, None, "{folder}, fixed");
        assert!(
            slow_result == fixed_result || slow_result.starts_with(b"longest wait"),
            "{folder}'s fix changes its result"
        );
    }
}

#[test]
fn every_program_is_checked() {
    assert_eq!(std::fs::read_dir(example("slow")).unwrap().count(), CASES.len());
}

#[test]
fn on_node_20() {
    check_gallery(true, |file| words![node(20), file].to_vec());
}

#[test]
fn on_node_24() {
    check_gallery(true, |file| words![node(24), file].to_vec());
}

#[test]
fn on_spidermonkey() {
    check_gallery(false, |file| gjs(words!["-m", file]));
}
