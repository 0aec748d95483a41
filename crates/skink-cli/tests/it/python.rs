//! CPython, whose frames are read from the interpreter's memory.

use xtask::tools::{PYTHON_VERSIONS, UNSUPPORTED_PYTHON, python};

use crate::support::*;

const SPIN: &str = "import time\ndef spin():\n  end = time.process_time() + 0.2\n  while time.process_time() < end: sum(range(500))\n";

#[test]
fn functions_get_their_shares_at_their_lines() {
    for version in PYTHON_VERSIONS {
        let script = program("python/shares.py");
        let run = Sandbox::new().record("--rate 4000", words![python(version), "-I", script]);
        let names = ["first", "second", "Third.method"];
        let sum_ms: f64 = names.iter().map(|name| run.report.total_ms(name)).sum();
        // The timer clock gives a sixteenth of the samples.
        let points = if has_perf_events() { 5.0 } else { 10.0 };
        for (name, (percent, line)) in names.into_iter().zip([(40.0, 5), (30.0, 9), (30.0, 14)]) {
            run.stacks.assert_always(&["Py_RunMain", "<module>", name], 200.0);
            assert_near(100.0 * run.report.total_ms(name) / sum_ms, percent, points);
            let row = run.report.function(name);
            assert_eq!((&row["line"], &row["lines"][0]["line"]), (&line.into(), &(line + 1).into()), "{row}");
            assert_eq!(row["file"], script.to_str().unwrap());
        }
        assert!(!run.summary.contains("warning"), "{}", run.summary);
        assert_contains(run.report.0["engines"][0].as_str().unwrap(), &format!("CPython {version}."));
    }
}

#[test]
fn generators_coroutines_threads_and_callbacks_have_their_callers() {
    for version in PYTHON_VERSIONS {
        let run = Sandbox::new().record("", words![python(version), program("python/kinds.py")]);
        for path in [
            &["main", "delegating", "generator"][..],
            &["main", "BaseEventLoop._run_once", "coroutine", "awaited"],
            &["main", "Made.__init__"],
            &["main", "größe", "builtin_sorted", "größe.<locals>.关键"],
            &["main", "𠀀"],
            &["Thread._bootstrap", "Thread.run", "in_thread"],
        ] {
            run.stacks.assert_always(path, 30.0);
            assert!(
                run.stacks.ms_through(&[path, &["spin", "builtin_sum"]].concat()) > 0.0,
                "{version} {path:?}"
            );
        }
        assert_eq!(run.stacks.ms_through(&["main", "__init__"]), 0.0, "{version}");
    }
}

#[test]
fn a_forked_child_has_its_parents_frames_and_its_own() {
    let run = Sandbox::new().record("", words![python("3.12"), program("python/calls.py"), "fork"]);
    run.stacks.assert_always(&["<module>", "in_child", "Worker.outer", "inner"], 400.0);
}

#[test]
fn deep_recursion_works_on_a_small_stack() {
    let script = format!(
        "{SPIN}import sys, threading\nsys.setrecursionlimit(10**6)\nthreading.stack_size(256 << 10)\n\
         def down(n): return down(n - 1) if n else spin()\n\
         threading.Thread(target=lambda: print(down(20000))).start()"
    );
    for version in ["3.11", "3.14"] {
        let run = Sandbox::new().record("", words![python(version), "-c", script]);
        assert_eq!(run.stdout, "None\n");
        assert!(run.stacks.ms_through(&["<lambda>", "down", "[frames left out]", "down", "spin"]) > 0.0);
    }
}

#[test]
fn a_python_that_is_loaded_later_is_found() {
    let sandbox = Sandbox::new();
    let embedder = sandbox.build("gcc", "python/embedder.c", "embedder", "");
    let library = python("3.12").with_file_name("../lib/libpython3.12.so");
    let run = sandbox.record("", words![embedder, library, format!("{SPIN}spin()")]);
    run.stacks.assert_always(&["main", "<module>", "spin"], 100.0);
}

#[test]
fn a_map_that_the_user_asks_for_stays_and_adds_no_second_frame() {
    let run = Sandbox::new().record("", words![python("3.13"), "-X", "perf", program("python/calls.py")]);
    std::fs::remove_file(format!("/tmp/perf-{}.map", run.stdout.trim())).unwrap();
    run.stacks.assert_always(&["<module>", "Worker.outer", "inner"], 400.0);
    assert_eq!(run.stacks.ms_through(&["Worker.outer", "Worker.outer", "inner"]), 0.0);
}

#[test]
fn an_unknown_version_gets_native_frames_and_a_warning() {
    let run = Sandbox::new().record("", words![python(UNSUPPORTED_PYTHON), "-c", format!("{SPIN}spin()")]);
    assert_contains(&run.summary, "cannot read the Python frames of this CPython 3.10.");
    assert!(run.report.total_ms("Py_RunMain") > 100.0 && !run.report.names().contains(&"spin"));
}
