//! A program's own probes, and all that can listen to them.

use xtask::{c_library, probe_example};

use super::*;

/// What `calls` enters and resumes, in order, with each function's line.
const ENTRIES: [(&str, u32); 10] = {
    const FIB: (&str, u32) = ("calls::fib", 10);
    const ADD: (&str, u32) = ("calls::Counter::add", 18);
    const LATER: (&str, u32) = ("calls::Counter::add_later", 22);
    [ADD, FIB, FIB, FIB, FIB, FIB, LATER, LATER, ADD, FIB]
};
const SCRIPT: &str = "crates/skink-probe/examples/calls.rs";

#[test]
fn the_attribute_feeds_the_trace_and_a_listener_at_once() {
    let (sandbox, example) = (Sandbox::new(), probe_example::built(None));
    let alone = succeed(&mut sandbox.command(&example));
    assert_eq!((text(&alone.stdout).as_str(), alone.stderr.len()), ("sum 3, heard false\n", 0));
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 0);
    for mode in MODES {
        let Traced { report, stdout, .. } = sandbox.trace_unnoticed(mode, words![example, "listen"]);
        let entries: Vec<_> = stdout.lines().filter_map(|line| line.strip_prefix("> ")).collect();
        assert_eq!(entries, ENTRIES.map(|(name, line)| format!("{name} ({SCRIPT}:{line})")));
        assert_eq!(report.callers("calls::fib"), [("calls::Counter::add", 2), ("calls::fib", 4)]);
        assert_eq!(report.callers("calls::Counter::add_later"), [("nobody", 1)]);
        // It is pending for 200 ms.
        assert!(report.total_ms("calls::Counter::add_later") < 100.0);
    }
}

#[test]
fn a_feature_compiles_the_sites_out() {
    let (sandbox, example) = (Sandbox::new(), probe_example::built(Some("no-probes")));
    let traced = sandbox.trace("", words![example, "listen"]);
    assert_eq!((traced.stdout.as_str(), traced.report.traced().count()), ("sum 3, heard false\n", 0));
    let notes = |program| text(&succeed(sandbox.command("readelf").arg("--notes").arg(program)).stdout);
    assert!(!notes(example).contains("stapsdt") && notes(probe_example::built(None)).contains("stapsdt"));
}

#[test]
fn usdt_notes_name_a_nop_and_four_registers() {
    let (sandbox, example) = (Sandbox::new(), probe_example::built(None));
    let read = |program, arguments: &[&str]| {
        text(&succeed(sandbox.command(program).args(arguments).arg(&example)).stdout)
    };
    let notes = read("readelf", &["--notes"]);
    for probe in ["function_entry", "function_return"] {
        let note = notes.split_once(&format!("Name: {probe}\n")).unwrap().1;
        let field = |name, end| note.split_once(name).unwrap().1.split(end).next().unwrap();
        let site = u64::from_str_radix(field("Location: 0x", ','), 16).unwrap();
        let range = [format!("--start-address={site}"), format!("--stop-address={}", site + 4)];
        let listing = read("objdump", &["--disassemble", &range[0], &range[1]]);
        assert_contains(listing.split_once(&format!("{site:x}:")).unwrap().1.lines().next().unwrap(), "nop");
        assert_eq!(
            field("Arguments: ", '\n').split(' ').filter(|argument| argument.starts_with("-8@")).count(),
            4
        );
    }
}

#[test]
fn gdb_sees_the_usdt_probes_and_their_arguments() {
    let sandbox = Sandbox::new();
    let script = ["entry", "return"].map(|probe| {
        format!(
            "break -probe-stap skink:function_{probe}\ncommands\nsilent\n\
             printf \"{probe} %s %s %d %d\\n\", $_probe_arg0, $_probe_arg1, $_probe_arg2, $_probe_arg3\ncontinue\nend\n"
        )
    });
    sandbox.write("commands", format!("set language c\n{}run\n", script.concat()));
    let mut gdb = sandbox.command("gdb");
    let output =
        text(&succeed(gdb.args(["-nx", "-batch", "-x", "commands"]).arg(probe_example::built(None))).stdout);
    let fired = |probe| output.lines().filter_map(|line| line.strip_prefix(probe)).collect::<Vec<_>>();
    let expected = ENTRIES
        .iter()
        .enumerate()
        .map(|(index, (name, line))| format!("{name} {SCRIPT} {line} {}", u8::from(index == 7)));
    assert_eq!(fired("entry "), expected.collect::<Vec<_>>(), "{output}");
    assert_eq!(fired("return ").len(), ENTRIES.len());
    // The debugger is all that listens.
    assert_contains(&output, "heard true");
}

#[test]
fn an_itt_collector_gets_a_task_for_each_call() {
    let (sandbox, example) = (Sandbox::new(), probe_example::built(Some("itt")));
    assert_eq!(text(&succeed(&mut sandbox.command(&example)).stdout), "sum 3, heard false\n");
    let collector = sandbox.build("gcc", "trace/collector.c", "collector.so", "-shared -fPIC");
    let output = succeed(
        sandbox.command(example).env("INTEL_LIBITTNOTIFY64", collector).env("INTEL_ITTNOTIFY_GROUPS", "all"),
    );
    let tasks = text(&output.stderr);
    assert_eq!(
        tasks.lines().filter_map(|line| line.strip_prefix("begin skink ")).collect::<Vec<_>>(),
        ENTRIES.map(|(name, _)| name)
    );
    assert_eq!(tasks.lines().filter(|&line| line == "end skink").count(), ENTRIES.len());
}

#[test]
fn c_has_the_same_probes_and_listeners() {
    const HEARD: &str = "first 0\nsecond 1\n1>inner app.toy:2\n2>inner app.toy:2\n2<inner app.toy:2\n";
    let (sandbox, prefix) = (Sandbox::new(), c_library::for_tests());
    let build = |compiler, flags: &str| {
        let flags =
            format!("-Wall -Werror -I{0}/include -L{0}/lib -Wl,-rpath,{0}/lib {flags}", prefix.display());
        sandbox.build(compiler, "trace/probes.c", "probes", &flags)
    };
    for (compiler, flags) in [("gcc", "-lskink"), ("g++", "-l:libskink.a -ldl -lm")] {
        let program = build(compiler, flags);
        assert_eq!(text(&succeed(&mut sandbox.command(&program)).stdout), format!("enabled 0\n{HEARD}"));
        let traced = sandbox.trace("", &[program]);
        assert_eq!(
            (traced.stdout, traced.report.callers("inner")),
            (format!("enabled 1\n{HEARD}"), vec![("outer", 1)])
        );
    }
    let without = sandbox.trace("", &[build("gcc", "-lskink -DSKINK_NO_PROBES")]);
    assert_eq!(
        (without.stdout.as_str(), without.report.traced().count()),
        ("enabled 0\nfirst 0\nsecond 1\n", 0)
    );
}

#[test]
fn probes_join_only_with_the_same_interface_version() {
    let sandbox = Sandbox::new();
    let trace = |version: u32| {
        let flags = format!("-ldl -DVERSION={version}");
        sandbox
            .trace("--exclude unwanted", &[sandbox.build("gcc", "trace/probe_version.c", "probes", &flags)])
    };
    let same = trace(1);
    assert_eq!(
        (same.status, same.report.calls("outer"), same.report.callers("inner")),
        (Some(0), 1, vec![("outer", 1)])
    );
    let other = trace(99);
    assert_eq!((other.status, other.report.traced().count()), (Some(0), 0));
    let summary = Vec::from_iter(other.summary.split_whitespace()).join(" ");
    assert_contains(&summary, "interface version 99, but this `skink trace` has version 1. Use the");
}

#[test]
fn the_example_jit_is_traced_in_both_tiers() {
    let sandbox = Sandbox::new();
    let script = "fn square(x) { return x * x; }
        fn row(n) { let i = 0; while i < n { square(i); i = i + 1; } }
        let n = 0; while n < 30000 { row(100); n = n + 1; }";
    let jit = skink().with_file_name("example-jit");
    let report =
        sandbox.trace("--rate 1000", words![jit, "--no-profile", sandbox.write("rows.toy", script)]).report;
    assert_eq!(
        (report.callers("row"), report.callers("square")),
        (vec![("(script)", 30_000)], vec![("row", 3_000_000)])
    );
    assert_eq!(report.function("square")["line"], 1);
}
