//! `-finstrument-functions`, and listeners.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::*;

const INSTRUMENT: &str = "-finstrument-functions";

fn build_calls(sandbox: &Sandbox) -> PathBuf {
    for name in ["first", "other"] {
        sandbox.build(
            "gcc",
            "trace/plugin.c",
            &format!("{name}.so"),
            &format!("{INSTRUMENT} -shared -fPIC -DNAME={name}"),
        );
    }
    sandbox.build("g++", "trace/calls.cpp", "calls", INSTRUMENT)
}

#[test]
fn c_and_cpp_are_counted_exactly_however_they_end() {
    let sandbox = Sandbox::new();
    let calls = build_calls(&sandbox);
    for (mode, ending, status) in [("", "exit", 4), ("", "kill", 137), ("--counts", "kill", 137)] {
        let Traced { report, status: found, stdout, .. } = sandbox.trace(mode, words![calls, ending]);
        assert_eq!((found, stdout.as_str()), (Some(status), "610\n"));
        assert_eq!(report.callers("fib"), [("fib", 1972), ("main", 1)]);
        assert_eq!(report.callers("thrower"), [("catcher", 1), ("thrower", 2)]);
        for (name, caller, calls) in [
            ("main", "nobody", 1),
            ("worker", "nobody", 3),
            ("inlined", "helper", 3000),
            ("after_catch", "catcher", 1),
            ("after_jump", "main", 1),
            ("forker", "main", 1),
            ("in_child", "forker", 1),
            ("first", "use_plugin", 1),
            ("other", "use_plugin", 1),
            ("ending", "main", 1),
        ] {
            assert_eq!(report.callers(name), [(caller, calls)], "{name} {mode} {ending}");
        }
        let fib = report.function("fib");
        assert_eq!((&fib["file"], &fib["line"]), (&program("trace/calls.cpp").to_str().into(), &15.into()));
        if mode.is_empty() {
            assert!(
                report.self_ms("napper") >= 49.0 && report.total_ms("ending") >= report.total_ms("napper")
            );
            assert!(report.total_ms("main") >= report.total_ms("ending"));
        }
    }

    let report = sandbox.trace("--exclude helper --exclude plugin.c", words![calls, "exit"]).report;
    assert_eq!(report.callers("inlined"), [("worker", 3000)]);
    assert!(!report.names().iter().any(|name| ["helper", "first"].contains(name)));
}

#[test]
fn sums_stay_exact_when_the_tree_and_the_log_are_full() {
    let sandbox = Sandbox::new();
    let many = sandbox.build("gcc", "trace/many.c", "many", INSTRUMENT);
    let Traced { report, stdout, summary, .. } = sandbox.trace("--log-limit 1000", &[many]);
    let half = (1 << 20) - 1;
    assert_eq!(report.callers("left"), [("left", half / 2 + 1), ("main", 1), ("right", half / 2)]);
    assert_eq!((report.calls("right"), report.calls("descend")), (half, 10_000));
    // A handler that interrupts a probe is not traced, but is counted.
    let lost = report.0["trace"]["lost_calls"].as_u64().unwrap();
    let heard =
        report.traced().find(|row| row["name"] == "on_tick").map_or(0, |row| row["calls"].as_u64().unwrap());
    assert!(
        lost > 0 && heard + lost == stdout.trim().parse::<u64>().unwrap(),
        "{heard} + {lost} is not {stdout}"
    );
    assert!(report.total_ms("left") <= report.total_ms("main"));

    assert_contains(&summary, "reached its --log-limit of 1,000 calls");
    assert_contains(&summary, "The call tree holds 400000 paths");
    assert_eq!(sandbox.profile().trace.unwrap().threads[0].log.len(), 1000);
    let late = sandbox.skink(&["report", "--from", "1us"]).output().unwrap();
    assert_contains(&text(&late.stderr), "must end within the call log");
}

/// Each thread's events must nest. The result is each function's calls, by its name, script and line.
pub fn heard(log: &str) -> BTreeMap<(String, String, u32), u64> {
    let (mut open, mut calls) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
    for line in log.lines() {
        let [thread, kind, name, script, number] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let (stack, function) =
            (open.entry(thread).or_default(), (name.to_owned(), script.to_owned(), number.parse().unwrap()));
        match kind {
            "enter" | "resume" => stack.push(function.clone()),
            _ => assert_eq!(stack.pop().as_ref(), Some(&function), "{line}"),
        }
        *calls.entry(function).or_default() += u64::from(kind == "enter");
    }
    assert!(open.values().all(Vec::is_empty), "{open:?}");
    calls
}

#[test]
fn listeners_hear_every_entry_and_exit_in_balance() {
    let sandbox = Sandbox::new();
    let include = xtask::workspace().join("crates/skink-c/include");
    for name in ["one", "two"] {
        let flags = format!("-shared -fPIC {INSTRUMENT} -I{} -DLOG=\"{name}.log\"", include.display());
        sandbox.build("gcc", "trace/listener.c", &format!("{name}.so"), &flags);
    }
    let source = sandbox.write(
        "small.c",
        "#include <stdlib.h>\nstatic void leaf(void) { exit(0); }\nint main(void) { leaf(); }",
    );
    succeed(sandbox.command("gcc").args(["-g", INSTRUMENT, "-o", "small"]).arg(source));
    let scripts = [node(24), gjs()].into_iter().flat_map(|engine| {
        ["kinds", "times"].map(|name| with(&engine, &[program(&format!("trace/{name}.js"))]))
    });
    for target in scripts.chain([vec!["./small".into()]]) {
        let report = sandbox
            .trace("--listener one.so --listener two.so --exclude (anonymous) --exclude now", &target)
            .report;
        let [one, two] = ["one.log", "two.log"].map(|name| {
            let log = std::fs::read_to_string(sandbox.path(name)).unwrap();
            std::fs::remove_file(sandbox.path(name)).unwrap();
            log
        });
        let recorded = report.traced().map(|row| {
            let [name, file] = ["name", "file"].map(|key| row[key].as_str().unwrap().to_owned());
            ((name, file, number(&row["line"]) as u32), row["calls"].as_u64().unwrap())
        });
        assert_eq!(heard(&one), recorded.collect(), "{target:?}");
        assert!(one == two && report.traced().count() > 1 && report.0["trace"]["lost_calls"] == 0);
    }

    sandbox.build("gcc", "trace/plugin.c", "deaf.so", "-shared -fPIC -DNAME=other");
    let deaf = sandbox.trace("--listener deaf.so --listener small.c", &["./small"]);
    assert_eq!((deaf.status, deaf.report.calls("leaf")), (Some(0), 1));
    assert_contains(&deaf.summary, "deaf.so heard nothing: it exports no function skink_listener.");
    assert_contains(&deaf.summary, "small.c heard nothing: ");
}

#[test]
fn a_programs_own_hooks_still_run() {
    let sandbox = Sandbox::new();
    let hooks = "#include <stdio.h>\nvoid __cyg_profile_func_enter(void *f, void *s) { puts(\"in\"); }
        void __cyg_profile_func_exit(void *f, void *s) { puts(\"out\"); }";
    succeed(
        sandbox
            .command("gcc")
            .args(["-shared", "-fPIC", "-o", "hooks.so"])
            .arg(sandbox.write("hooks.c", hooks)),
    );
    sandbox.write("main.c", "int main(void) {}");
    succeed(sandbox.command("gcc").args([INSTRUMENT, "-o", "main", "main.c", "./hooks.so"]));
    let traced = sandbox.trace_unnoticed("", &["./main"]);
    assert_eq!((traced.stdout.as_str(), traced.report.calls("main")), ("in\nout\n", 1));
}

#[test]
fn callers_are_right_after_longjmp_and_vfork() {
    for flags in ["-O0", "-O2 -D_FORTIFY_SOURCE=2"] {
        let sandbox = Sandbox::new();
        let flags = format!("{flags} -finstrument-functions -finstrument-functions-exclude-file-list=/usr/");
        let run = sandbox.trace("", &[sandbox.build("gcc", "trace/jumps.c", "jumps", &flags)]);
        assert_eq!(run.report.callers("work"), [("main", 301)]);
        assert_eq!(run.report.callers("recover"), [("attempt", 300)]);
        assert_eq!(run.report.callers("attempt"), [("main", 300)]);
        // qemu runs `vfork` as `fork`.
        if !xtask::platform::is_emulated() {
            assert_contains(&run.summary, "1 call could not be traced");
        }
    }
}

#[test]
fn calls_that_never_reach_the_trace_are_reported() {
    let sandbox = Sandbox::new();
    sandbox.build("gcc", "trace/plugin.c", "deep.so", &format!("{INSTRUMENT} -shared -fPIC -DNAME=deep"));
    let unseen = sandbox.build("gcc", "trace/unseen.c", "unseen", INSTRUMENT);
    for ending in ["close", "keep"] {
        let run = sandbox.trace_unnoticed("", words![unseen, ending]);
        assert_eq!(run.report.0["trace"]["lost_calls"], 2);
        assert_contains(&run.summary, "The calls in ./deep.so are missing");
    }

    let run = sandbox.trace_unnoticed("", &["sh", "-c", "ulimit -v 600000; ./unseen keep; ./unseen keep"]);
    assert_contains(&run.summary, "2 programs ran untraced, since the trace needs 1 GiB of address space");
}
