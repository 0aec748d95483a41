//! Against the system's gjs, or with `cargo xtask test-mozjs`, against newer ones.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use skink_profile::{Marker, MarkerKind};
use xtask::mozjs::Mozjs;
use xtask::platform::Architecture;
use xtask::{tools, workspace};

use crate::support::*;

static MOZJS: LazyLock<Mozjs> = LazyLock::new(Mozjs::chosen);

pub fn gjs(arguments: &[OsString]) -> Vec<OsString> {
    [&MOZJS.command(&MOZJS.gjs(), None), arguments].concat()
}

pub fn module(name: &str, arguments: &[&str]) -> Vec<OsString> {
    let arguments = arguments.iter().map(OsString::from);
    gjs(words!["-m", program("gjs").join(name)]).into_iter().chain(arguments).collect()
}

fn build_embedder(name: &str, flags: &str) -> PathBuf {
    let (headers, library) = (MOZJS.headers().unwrap(), MOZJS.library());
    let output = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!(
        "{name}-{}-{}",
        MOZJS.major,
        Architecture::tested().name
    ));
    let flags = format!(
        "{flags} -std=c++17 -fno-rtti -isystem {} {} -Wl,--allow-shlib-undefined",
        headers.display(),
        library.display()
    );
    Sandbox::new().build("g++", "gjs/embedder.cpp", output.to_str().unwrap(), &flags)
}

fn embedder(mode: &str) -> Vec<OsString> {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| build_embedder("embedder", ""));
    [MOZJS.command(&PROGRAM, None), vec![mode.into()]].concat()
}

fn markers(sandbox: &Sandbox, name: &str) -> Vec<Marker> {
    sandbox
        .profile()
        .threads
        .into_iter()
        .flat_map(|thread| thread.markers)
        .filter(|marker| marker.name == name)
        .collect()
}

#[track_caller]
fn assert_whole(run: &Recorded) {
    let samples = run.report.sampling("cpu_samples");
    for flaw in ["incomplete_stacks", "stacks_with_unknown_frames"] {
        assert!(run.report.sampling(flaw) <= 0.01 * samples + 10.0, "{}", run.report.0["sampling"]);
    }
    assert!(!run.summary.contains("warning"), "{}", run.summary);
}

#[test]
fn an_inlined_callee_gets_its_share() {
    for (depth, path) in
        [("one-deep", &["caller", "callee"][..]), ("two-deep", &["caller", "middle", "callee"])]
    {
        let sandbox = Sandbox::new();
        let run = sandbox.record("", &module("inlined.js", &[depth, seconds_for_a_share()]));
        let callee = run.report.function("callee");
        run.assert_inlined_callee_has_its_share();
        run.stacks.assert_always(path, 800.0);
        assert_whole(&run);
        assert_eq!((&callee["line"], &callee["column"]), (&6.into(), &16.into()));
        assert_eq!(callee["file"], program("gjs/inlined.js").to_str().unwrap());
        assert_eq!(callee["tiers"][0]["name"], "Ion");
        assert!(
            sandbox.stacks("--fold-inlined").ms_through(&["callee"]) < 0.1 * run.report.total_ms("callee")
        );
        assert_contains(&run.report.0["engines"].to_string(), &format!("SpiderMonkey {}.", MOZJS.major));
    }
}

#[test]
fn a_callback_from_glib_comes_out_in_order() {
    let run = Sandbox::new().record("", &module("callback.js", &[]));
    assert_whole(&run);
    let is_between = |frames: &[String], from: &str, to: &str, part: &str| {
        let rest = frames.iter().skip_while(|name| *name != from);
        rest.take_while(|name| *name != to).any(|name| name.contains(part))
    };
    let path = ["main", "turnLoop", "g_main_context_iteration", "onIdle", "spin"];
    run.stacks.assert_always(&path, 400.0);
    let in_order = run.stacks.ms_where(|frames| {
        frames.contains(&"spin".to_owned())
            && is_between(frames, "turnLoop", "g_main_context_iteration", "MainContext.iteration")
            && is_between(frames, "turnLoop", "g_main_context_iteration", "ffi")
            && is_between(frames, "g_main_context_iteration", "onIdle", "ffi")
    });
    assert_eq!(in_order, run.stacks.ms_through(&["spin"]));
}

#[test]
fn octanes_stacks_reach_main() {
    let sandbox = Sandbox::new();
    let run = sandbox
        .record("", &gjs(words![workspace().join("xtask/programs/octane.js"), tools::octane(), "0.03"]));
    assert_eq!(run.stdout.lines().count(), 15);
    assert_whole(&run);
    let main_thread = sandbox.profile().threads.iter().find(|thread| thread.pid == thread.tid).unwrap().tid;
    let stacks = sandbox.stacks(&format!("--thread {main_thread}"));
    let sampled_ms = stacks.ms_where(|frames| frames[0] != "[not sampled]");
    assert!(sampled_ms > 2000.0 && stacks.ms_through(&["main"]) >= 0.99 * sampled_ms, "{}", run.summary);
}

#[test]
fn every_kind_of_code_is_named() {
    let sandbox = Sandbox::new();
    let run = sandbox.record("--rate 5000", &module("kinds.js", &[]));
    let (report, stacks) = (&run.report, &run.stacks);
    assert_eq!(run.stdout, "trapped\n");
    assert_whole(&run);
    for (path, ms) in [
        (&["main", "callsWasm", "outer", "spin"][..], 3.0),
        (&["main", "callsWasm", "outer", "calledByWasm"], 50.0),
        (&["main", "reenters", "outer", "instantiatesAgain"], 50.0),
        (&["main", "joins", "Array.prototype.join"], 20.0),
        (&["main", "compiles", "script parsing"], 10.0),
        (&["main", "matches"], 100.0),
    ] {
        assert!(stacks.ms_through(path) > ms, "{path:?}\n{}", run.summary);
    }
    assert!(
        ["WebAssembly", "GC", "Compilation"].iter().all(|name| report.category_ms(name) > 3.0),
        "{}",
        run.summary
    );

    // The engine hides its generated frames for much of a collection.
    assert!(sandbox.report("--function allocates").category_ms("GC") > 2.0, "{}", run.summary);
    assert!(sandbox.report("--function collects").category_ms("GC") > 20.0, "{}", run.summary);
    let has_reason = |name: &str, reason: &str| {
        markers(&sandbox, name)
            .iter()
            .any(|marker| marker.kind == MarkerKind::text(reason) && marker.end_us > Some(marker.start_us))
    };
    assert!(has_reason("Minor GC", "OUT_OF_NURSERY") && has_reason("GC slice", "API"));
}

#[test]
fn each_tier_is_named_and_the_baseline_interpreter_gives_lines() {
    let script = "function hot(n) {\n  let x = 0;\n  while (n--) x = (x + n) % 7 % 5 % 3;\n  return x;\n}\n\
                  for (const end = Date.now() + 800; Date.now() < end; ) hot(1e4);\n";
    for (next, tier) in [
        ("baselineInterpreter", "Interpreter"),
        ("baselineJit", "Baseline interpreter"),
        ("normalIon", "Baseline"),
        ("none", "Ion"),
    ] {
        let sandbox = Sandbox::new();
        let file = sandbox.write("my script (1).js", script);
        let mut command = sandbox.recorder("", &gjs(words!["my script (1).js"]));
        command.env(format!("JIT_OPTION_{next}WarmUpThreshold"), "2000000000");
        command.envs((tier == "Interpreter").then_some(("GJS_DISABLE_JIT", "1")));
        let report = sandbox.recorded(succeed(&mut command)).report;
        let hot = report.function("hot");
        assert_eq!((&hot["tiers"][0]["name"], &hot["line"]), (&tier.into(), &1.into()), "{hot}");
        assert_eq!(hot["file"], file.to_str().unwrap());
        assert!(number(&hot["self_ms"]) > 0.1 * number(&hot["total_ms"]), "{hot}");
        let line = if tier == "Baseline interpreter" { 3.into() } else { serde_json::Value::Null };
        assert_eq!(hot["lines"][0]["line"], line, "{hot}");
    }
}

#[test]
fn generated_programs_never_show_a_call_that_they_do_not_make() {
    for seed in ["1", "2", "3"] {
        let sandbox = Sandbox::new();
        let run = sandbox.record("--rate 5000", &module("generated.js", &[seed, "3000"]));
        assert_whole(&run);
        assert!(!markers(&sandbox, "Bailout").is_empty() && !markers(&sandbox, "Invalidate").is_empty());
        assert!(
            run.report
                .rows("functions")
                .iter()
                .any(|row| row["name"] != "drive" && number(&row["inlined_ms"]) > 0.0)
        );

        let parse = |name: &str| {
            let (generation, index) = name.strip_prefix('g')?.split_once("_f")?;
            Some((generation.parse::<u32>().ok()?, index.parse::<u32>().ok()?))
        };
        let mut checked_ms = 0.0;
        for (frames, ms) in &sandbox.stacks("--js-only").0 {
            for (caller, callee) in frames.iter().zip(&frames[1..]) {
                let Some((generation, index)) = parse(callee) else { continue };
                let expected =
                    index.checked_sub(1).map_or("drive".to_owned(), |n| format!("g{generation}_f{}", n / 2));
                let is_owned_up_to =
                    caller == "[unknown]" || (caller == "[resumed function]" && MOZJS.major == 102);
                assert!(*caller == expected || is_owned_up_to, "seed {seed}: {frames:?}");
                checked_ms += if is_owned_up_to { 0.0 } else { *ms };
            }
        }
        assert!(checked_ms > 2000.0, "{}", run.summary);
    }
}

#[test]
fn a_regular_expressions_time_goes_to_the_inlined_function_that_runs_it() {
    let script = "function scan(text) { return /^(?:a|b)*c$/.test(text) }
        function opaque(x) { with ({}) return x }
        function cheap(x) { return opaque(x) + 1 }
        function outer(text) { let sum = 0; for (let i = 0; i < 100; i++) sum += cheap(i) + scan(text); return sum }
        for (let i = 0; i < 300; i++) outer('abc');
        for (let i = 0, text = 'ab'.repeat(2000) + 'c'; i < 1000; i++) void outer(text)";
    let run = Sandbox::new().record("", &gjs(words!["-c", script]));
    assert!(run.report.total_ms("scan") > 0.7 * run.report.total_ms("outer"), "{}", run.summary);
}

#[test]
fn a_stack_overflow_is_still_an_exception_and_keeps_its_root() {
    let script = "function down(n) { return down(n + 1) + 1 }
        for (const end = Date.now() + 700; Date.now() < end; ) try { down(0) } catch (error) { globalThis.last = error }
        print(last.message)";
    let run = Sandbox::new().record("", &gjs(words!["-c", script]));
    assert_eq!(run.stdout, "too much recursion\n");
    // Just as an exception leaves the last compiled frame, the engine no longer lists the frames that it unwound.
    let (marked, whole) = run.stacks.0.into_iter().partition(|(frames, _)| frames[0] == "[incomplete stack]");
    let [marked, whole] = [Stacks(marked), Stacks(whole)];
    whole.assert_always(&["main", "(top level)", "down"], 50.0);
    assert!(marked.ms_through(&["down"]) <= 0.01 * whole.ms_through(&["down"]), "{}", run.summary);
}

#[test]
fn the_profiler_of_gjs_runs_beside_skink() {
    let sandbox = Sandbox::new();
    let mut target = module("callback.js", &[]);
    target.insert(target.len() - 2, "--profile=own.syscap".into());
    let run = sandbox.record("", &target);
    run.stacks.assert_always(&["main", "turnLoop", "onIdle", "spin"], 400.0);
    // Debian 12 builds gjs without its profiler.
    if MOZJS.major == 102 {
        assert_contains(&run.summary, "Profiler is disabled");
    } else {
        assert_contains(&text(&std::fs::read(sandbox.path("own.syscap")).unwrap()), "turnLoop");
    }
}

#[test]
fn every_context_of_every_thread_is_followed() {
    let sandbox = Sandbox::new();
    let run = sandbox.record("", &embedder("threads"));
    assert_whole(&run);
    for name in ["onMain", "leftFirst", "leftSecond", "rightFirst", "rightSecond"] {
        run.stacks.assert_always(&["JS::Evaluate", "(top level)", name], 200.0);
        assert_eq!(sandbox.report(&format!("--function {name}")).rows("threads").len(), 1);
    }
}

#[test]
fn an_embedders_label_lies_between_its_native_frames() {
    let run = Sandbox::new().record("", &embedder("(function calls() { labelled() })()"));
    run.stacks.assert_always(
        &["main", "(top level)", "calls", "under_label", "Widget paint", "burn_natively"],
        150.0,
    );
}

#[test]
fn an_embedder_keeps_its_own_callback_and_profiler() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.record("", &embedder("own-callback")).stdout, "2 slices\n");
    assert!(markers(&sandbox, "GC slice").len() >= 2);

    let run = sandbox.record("", &embedder("own-profiler"));
    assert_eq!(run.stdout, "saw frames\n");
    assert!(
        ["before", "during", "after"].iter().all(|name| run.report.total_ms(name) > 200.0),
        "{}",
        run.summary
    );
    assert_whole(&run);

    let run = sandbox.record("", &embedder("startOwnProfiler(); stopOwnProfiler();"));
    assert_contains(&run.summary, "warning: The program started its own profiler while JavaScript ran");
    assert!(run.report.total_ms("atTheEnd") > 200.0);
}

#[test]
fn a_fault_in_the_walk_harms_nobody_and_the_targets_own_faults_stay_its_own() {
    let sandbox = Sandbox::new();
    let run = sandbox.record("", &embedder("mislabelled();"));
    assert_contains(&run.summary, "warning: The engine failed to list its frames");
    run.stacks.assert_always(&["main", "under_label", "burn_natively"], 150.0);
    assert!(run.report.total_ms("atTheEnd") > 200.0);

    let status = |mode| sandbox.recorder("", &embedder(mode)).output().unwrap().status;
    assert_eq!(status("mislabelled(); crash();").signal(), Some(libc::SIGSEGV));
    assert_eq!(status("own-handler").code(), Some(7));
}

#[test]
fn an_engine_that_a_plugin_loads_is_found() {
    let sandbox = Sandbox::new();
    let host = sandbox.build("gcc", "gjs/as_plugin.c", "host", "");
    let plugin = build_embedder("plugin", "-shared -fPIC");
    let run = sandbox.record("", &[&MOZJS.command(&host, None), &words![plugin, ""][..]].concat());
    run.stacks.assert_always(&["main", "(top level)", "atTheEnd"], 200.0);
}

#[test]
fn an_unknown_version_gets_native_frames_and_a_warning() {
    let sandbox = Sandbox::new();
    let mut bytes = std::fs::read(MOZJS.library()).unwrap();
    let version = format!("JavaScript-C{}", MOZJS.major);
    let place = bytes.windows(version.len()).position(|window| window == version.as_bytes()).unwrap();
    bytes[place..][..version.len()].copy_from_slice(b"JavaScript-C115");
    sandbox.write(MOZJS.library().file_name().unwrap().to_str().unwrap(), bytes);

    let gjs = MOZJS.command(&MOZJS.gjs(), Some(&sandbox.path("")));
    let run = sandbox.record("", &[&gjs, &words!["-m", program("gjs/callback.js")][..]].concat());
    assert_contains(&run.summary, "warning: SpiderMonkey 115.");
    assert!(run.report.rows("functions").iter().all(|row| row["kind"] != "guest"));
    assert!(run.stacks.ms_through(&["main"]) > 10.0);
}
