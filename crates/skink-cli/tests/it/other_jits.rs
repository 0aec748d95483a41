//! Runtimes that describe their code in a jitdump or a perf map.

use std::path::{Path, PathBuf};

use xtask::tools::{bun, deno, node, python};

use crate::support::*;

/// A file in `/tmp` that a test's program has written, or should not have left.
struct Leftover(PathBuf);

impl Leftover {
    fn map(pid: impl std::fmt::Display) -> Self {
        Leftover(format!("/tmp/perf-{pid}.map").into())
    }
}

impl Drop for Leftover {
    fn drop(&mut self) {
        _ = std::fs::remove_file(&self.0);
    }
}

fn file_names(folder: &Path) -> Vec<String> {
    std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

fn first_pid(run: &Recorded) -> u64 {
    run.report.rows("threads")[0]["pid"].as_u64().unwrap()
}

fn toy(sandbox: &Sandbox, format: &str, scenario: &str) -> (Recorded, Leftover) {
    std::fs::create_dir_all(sandbox.path("dumps")).unwrap();
    let run = sandbox.record("", words![sandbox.build("gcc", "jits/toy.c", "toy", ""), format, scenario]);
    let file = Leftover(sandbox.path(run.stdout.trim()));
    assert!(file.0.exists(), "the program's own file is left alone");
    (run, file)
}

#[test]
fn wasmtime_shows_its_functions_or_is_told_how() {
    let sandbox = Sandbox::new();
    let target = words![python("3.12"), program("jits/wasm.py")];
    assert_contains(&sandbox.record("", target).summary, "Run Wasmtime with --profile=perfmap");
    for profiler in ["jitdump", "perfmap"] {
        let run = sandbox.record("", &[&target[..], &[profiler.into()]].concat());
        let _map = Leftover::map(first_pid(&run));
        run.stacks.assert_always(&["<module>", "wasmtime_func_call", "outer", "inner"], 400.0);
        assert!(run.report.category_ms("JIT") > 400.0 && !run.summary.contains("warning"), "{}", run.summary);
    }
}

#[test]
fn deno_and_bun_need_no_flag_and_leave_no_file() {
    for (runtime, tiers) in
        [(words![deno(), "run", "--allow-all"].to_vec(), "TurboFan"), (words![bun()].to_vec(), "FTL")]
    {
        let sandbox = Sandbox::new();
        let mut recorder =
            sandbox.recorder("", &[&runtime[..], &[program("jits/runtime.mjs").into()]].concat());
        recorder.envs([("DENO_NO_UPDATE_CHECK", "1"), ("DO_NOT_TRACK", "1")]);
        let run = sandbox.recorded(succeed(&mut recorder));
        assert_eq!(run.stdout, "[null]\n", "the program sees no switch");
        // Each name has one row. The optimizer may inline `leaf`, which neither kind of file records.
        assert!(run.report.self_ms("leaf") + run.report.self_ms("outer") > 250.0, "{}", run.summary);
        let rows = [run.report.function("leaf"), run.report.function("outer")];
        assert!(rows.iter().any(|row| row["tiers"].to_string().contains(tiers)), "{rows:?}");
        assert!(!run.summary.contains("warning"), "{}", run.summary);
        assert_eq!(file_names(&sandbox.path("")), ["profile.json.gz"]);
        assert!(!file_names(&sandbox.root().join("tmp")).iter().any(|name| name.starts_with("skink-jit")));
    }
}

#[test]
fn denos_interpreted_functions_have_their_own_time_and_the_users_flags_hold() {
    let sandbox = Sandbox::new();
    let mut recorder =
        sandbox.recorder("", words![deno(), "run", "--allow-all", program("jits/runtime.mjs")]);
    recorder
        .envs([("DENO_NO_UPDATE_CHECK", "1"), ("DENO_V8_FLAGS", "--no-sparkplug,--no-maglev,--no-turbofan")]);
    let run = sandbox.recorded(succeed(&mut recorder));
    assert_eq!(run.stdout, "[\"DENO_V8_FLAGS\",\"--no-sparkplug,--no-maglev,--no-turbofan\"]\n");
    assert!(run.stacks.ms_through(&["outer", "leaf"]) > 0.8 * 500.0, "{}", run.summary);
    assert_eq!(run.report.function("leaf")["line"], 3);
}

#[test]
fn a_jitdump_that_the_user_asks_bun_for_is_read_and_stays() {
    let sandbox = Sandbox::new();
    let mut recorder = sandbox.recorder("", words![bun(), program("jits/runtime.mjs")]);
    recorder.envs([("BUN_JSC_useJITDump", "1"), ("BUN_JSC_jitDumpDirectory", "."), ("DO_NOT_TRACK", "1")]);
    assert!(sandbox.recorded(succeed(&mut recorder)).report.total_ms("leaf") > 0.0);
    assert!(file_names(&sandbox.path("")).iter().any(|name| name.ends_with(".dump")));
}

#[test]
fn a_v8_without_an_adapter_is_read_from_its_jitdump() {
    let run = Sandbox::new()
        .record("", words![node(18), "--perf-prof", "--no-turbo-inlining", program("inlined.js")]);
    run.stacks.assert_always(&["node::Start", "callee"], 1000.0);
    let callee = run.report.function("callee");
    assert_eq!((&callee["line"], &callee["tiers"][0]["name"]), (&3.into(), &"TurboFan".into()), "{callee}");
}

#[test]
fn memory_that_is_used_again_is_never_misnamed() {
    for format in ["dump", "map"] {
        let (run, _file) = toy(&Sandbox::new(), format, "reuse");
        run.stacks.assert_always(&["first", "earlier"], 30.0);
        run.stacks.assert_always(&["second", "later"], 30.0);
        // A map says nothing of time, so around the change it is not known which was there.
        assert!(format == "map" || run.stacks.ms_through(&["[unknown]"]) == 0.0);
    }
}

#[test]
fn a_jitdumps_lines_and_moves_are_followed() {
    let sandbox = Sandbox::new();
    let (run, _file) = toy(&sandbox, "dump", "lines-and-moves");
    for path in [["first", "travels", "burn"], ["second", "travels", "burn"], ["third", "newcomer", "burn"]] {
        assert!(run.stacks.ms_through(&path) > least(250.0), "{path:?}");
    }
    let report = sandbox.report("--js-only");
    let travels = report.function("travels");
    assert_eq!((&travels["file"], &travels["lines"][0]["line"]), (&"toy.src".into(), &12.into()));
}

#[test]
fn a_jitdumps_unwinding_records_lead_past_code_without_frame_pointers() {
    let (run, _file) = toy(&Sandbox::new(), "dump", "frameless");
    assert!(run.stacks.ms_through(&["[incomplete stack]", "undescribed", "burn"]) > least(250.0));
    assert!(run.stacks.ms_through(&["main", "second", "described", "burn"]) > least(250.0));
    assert!(run.stacks.ms_through(&["main", "third", "described", "burn"]) > least(50.0));
    assert!(run.stacks.ms_through(&["main", "forked", "described", "burn"]) > least(250.0));
}

#[test]
fn two_hundred_thousand_functions_resolve() {
    for format in ["dump", "map"] {
        let (run, _file) = toy(&Sandbox::new(), format, "many");
        run.stacks.assert_always(&["first", "function0"], 250.0);
        run.stacks.assert_always(&["second", "function199999"], 250.0);
    }
}

#[test]
fn a_damaged_file_gives_what_is_valid_and_a_warning() {
    for (format, scenario, flaw) in [
        ("dump", "truncated", "is cut short"),
        ("dump", "malformed", "has 1 malformed record"),
        ("map", "truncated", "ends in the middle of a line"),
        ("map", "malformed", "has 1 line without START SIZE NAME"),
    ] {
        let (run, file) = toy(&Sandbox::new(), format, scenario);
        run.stacks.assert_always(&["first", "intact", "burn"], 250.0);
        assert_contains(&run.summary, &format!("{} {flaw}", file.0.file_name().unwrap().display()));
    }
}

#[test]
fn a_map_that_an_earlier_process_left_is_neither_believed_nor_removed() {
    let script = r#"echo "0 7fffffffffff stale" > /tmp/perf-$$.map; exec "$@""#;
    let run =
        Sandbox::new().record("", words!["sh", "-c", script, "sh", python("3.12"), program("jits/wasm.py")]);
    assert!(Leftover::map(first_pid(&run)).0.exists());
    assert!(!run.report.names().contains(&"stale"));
    assert!(run.stacks.ms_through(&["<module>", "[unknown]"]) > 400.0);
}
