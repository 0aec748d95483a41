//! Programs in C that link the library, alone and under `skink record`.

use std::fs;
use std::path::{Path, PathBuf};

use xtask::c_library;
use xtask::tools::node;

use crate::support::*;

/// As the manual says to.
fn link(sandbox: &Sandbox, source: &Path, is_static: bool, flags: &str) -> PathBuf {
    let libraries = c_library::for_tests().join("lib");
    let ask = |arguments: &str| {
        let mut command = sandbox.command("pkg-config");
        text(
            &succeed(command.env("PKG_CONFIG_PATH", libraries.join("pkgconfig")).args(arguments.split(' ')))
                .stdout,
        )
    };
    let found = if is_static {
        ask("--static --cflags --libs skink")
            .replace("-lskink", "-l:libskink.a -Wl,--gc-sections,--strip-debug")
    } else {
        format!("{} -Wl,-rpath,{}", ask("--cflags --libs skink"), libraries.display())
    };
    let mut command = sandbox.command("gcc");
    command.args(["-O2", "-g", "-Wall", "-Werror", "-o", "program"]).arg(source);
    succeed(command.args(found.split_whitespace()).args(flags.split_whitespace()));
    sandbox.path("program")
}

fn jit(sandbox: &Sandbox) -> PathBuf {
    link(sandbox, &program("library/jit.c"), false, "-Wl,-z,now")
}

/// Those of the test JIT's phases that have their time, and their marker. The others have neither.
#[track_caller]
fn assert_phases(sandbox: &Sandbox, file: &str, expected: &[&str]) {
    let (stacks, report) = (sandbox.stacks(file), sandbox.report(file));
    for phase in ["before", "during", "paused", "child", "after"] {
        let has_marker = report.rows("markers").iter().any(|row| row["name"] == phase);
        let is_expected = expected.contains(&phase);
        assert_eq!((has_marker, stacks.ms_through(&[phase]) > 0.0), (is_expected, is_expected), "{phase}");
        if is_expected {
            assert_sampled(stacks.ms_through(&["main", "phase", phase, "host", "callee"]), 270.0, 70.0);
        }
    }
    assert!(stacks.ms_through(&["thrower"]) < 50.0, "a frame that was jumped out of has stayed");
    assert_eq!(
        (report.sampling("incomplete_stacks"), report.sampling("stacks_with_unknown_frames")),
        (0.0, 0.0)
    );
}

#[test]
fn the_example_profiles_itself_with_either_library() {
    for is_static in [false, true] {
        let sandbox = Sandbox::new();
        succeed(&mut sandbox.command(link(&sandbox, &example("embed.c"), is_static, "")));
        let report = sandbox.report("");
        sandbox.stacks("").assert_always(&["main", "searching", "collatz"], 100.0);
        assert_eq!(report.function("collatz")["file"], "numbers.toy");
        assert_eq!(
            (&report.0["counters"][0]["last"], &report.0["markers"][0]["category"]),
            (&559.into(), &"Search".into())
        );
        assert_contains(
            &text(&succeed(&mut sandbox.skink(&["report", "--markers"])).stdout),
            "559  longest chain",
        );
        crate::firefox::assert_reads_timeline(&sandbox, "limit", "longest chain");
    }
}

#[test]
fn misuse_from_c_is_an_error_value() {
    let sandbox = Sandbox::new();
    succeed(&mut sandbox.command(link(&sandbox, &program("library/misuse.c"), false, "")));
    assert!(sandbox.report("").rows("markers").iter().any(|row| row["name"] == "still works"));
}

#[test]
fn the_header_is_strict_c_and_cpp_and_declares_exactly_what_is_exported() {
    let (sandbox, prefix) = (Sandbox::new(), c_library::for_tests());
    let header = prefix.join("include/skink.h");
    for (compiler, language, standard) in [("gcc", "c", "-std=c99"), ("g++", "c++", "-std=c++11")] {
        let flags = ["-x", language, standard, "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"];
        succeed(sandbox.command(compiler).args(flags).arg(&header));
    }
    let header = fs::read_to_string(header).unwrap();
    let is_declaration = |line: &&str| {
        line.starts_with(char::is_lowercase) && !line.starts_with("static") && !line.starts_with("typedef")
    };
    let names = header
        .lines()
        .filter(is_declaration)
        .filter_map(|line| line.split(['(', ';']).next()?.rsplit([' ', '*']).next());
    let mut declared = Vec::from_iter(names.filter(|name| name.starts_with("skink_")));
    // A library for `skink trace --listener` defines this one.
    declared.retain(|&name| name != "skink_listener");
    declared.sort_unstable();
    let listed = succeed(
        sandbox
            .command("nm")
            .env("LC_ALL", "C")
            .args(["-Dj", "--defined-only"])
            .arg(prefix.join("lib/libskink.so")),
    );
    assert_eq!(Vec::from_iter(text(&listed.stdout).lines()), declared);
}

#[test]
fn a_jit_in_c_profiles_itself_and_is_explained() {
    let sandbox = Sandbox::new();
    assert_eq!(text(&succeed(sandbox.command(jit(&sandbox)).arg("self")).stdout), "own thread: 1\n");
    assert_phases(&sandbox, "own.json.gz", &["during"]);
    let story = sandbox.explain(&["own.json.gz", "callee"]);
    for part in [
        "inlined into host by Fast",
        "counter was int or float (as i32); unroll: too long",
        "(Bailout: not an int)",
    ] {
        assert_contains(&story, part);
    }
}

#[test]
fn under_record_it_joins_with_no_sampler_of_its_own() {
    let sandbox = Sandbox::new();
    let jit = jit(&sandbox);
    sandbox.record("", &[&jit]);
    assert_phases(&sandbox, "", &["before", "during", "child", "after"]);

    assert_eq!(sandbox.record("", words![jit, "self"]).stdout, "own thread: 0\n");
    assert_phases(&sandbox, "", &["before", "during", "child", "after"]);
    assert_phases(&sandbox, "own.json.gz", &["before", "during"]);

    sandbox.record("--paused", words![jit, "self"]);
    assert_phases(&sandbox, "", &["during"]);
}

#[test]
fn reported_allocations_are_estimated_and_live_until_freed() {
    let (sandbox, source) = (Sandbox::new(), program("library/allocations.c"));
    let allocates = link(&sandbox, &source, false, "-pthread");
    for mut command in [sandbox.command(&allocates), sandbox.recorder("--alloc --rate 8000", &[&allocates])] {
        assert_eq!(text(&succeed(command.arg("own.json.gz")).stdout), "32768 1\n");
        let [allocated, live] =
            ["allocated", "live"].map(|it| sandbox.report(&format!("own.json.gz --measure {it}")));
        let bytes = |report: &Report, name| number(&report.function(name)["self_bytes"]);
        // The standard error is below 2%.
        assert_near(bytes(&allocated, "small") / 96e6, 1.0, 0.1);
        assert_near(bytes(&allocated, "large") / 64e6, 1.0, 0.1);
        assert_eq!([bytes(&allocated, "exact"), bytes(&live, "exact")], [1234.0, 234.0]);
        assert_eq!(number(&live.0["total_bytes"]), bytes(&allocated, "large") + 234.0);
    }
    assert_eq!(sandbox.record("", &[&allocates]).stdout, "0 0\n");
    let under_old_agent = link(&sandbox, &source, false, "-pthread -rdynamic -DOLD_AGENT");
    assert_eq!(text(&succeed(&mut sandbox.command(under_old_agent)).stdout), "0 0\n");
}

#[test]
fn an_addons_label_lies_between_javascript_and_native_frames() {
    let sandbox = Sandbox::new();
    let addon = link(&sandbox, &program("library/addon.c"), false, "-shared -fPIC");
    let script = "(function loadAddon() { process.dlopen({ exports: {} }, process.argv[1]) })()";
    let run = sandbox.record("", words![node(24), "-e", script, addon]);
    run.stacks.assert_always(&["loadAddon", "napi_register_module_v1", "loading", "crunch"], 200.0);
    assert!(run.report.category_ms("Addon") > least(200.0));
}

#[test]
fn perf_names_the_code_from_the_jitdump() {
    if is_left_out_without_perf() {
        return;
    }
    let sandbox = Sandbox::new();
    let jit = jit(&sandbox);
    let perf = |arguments: &str| {
        let mut command = sandbox.command("perf");
        text(&succeed(command.env("HOME", sandbox.root()).args(arguments.split(' '))).stdout)
    };
    perf(&format!("record -q -N -k 1 -e cpu-clock:u -F 200 -m 8 -o raw.data {} dump", jit.display()));
    perf("inject --jit -i raw.data -o named.data");
    let samples = perf("script -i named.data -F ip,sym");
    assert!(
        samples.lines().filter(|line| line.ends_with(" host")).count() > samples.lines().count() / 2,
        "{samples}"
    );
}

#[test]
fn the_program_keeps_its_forks_descriptors_signals_stacks_and_ways_to_end() {
    let sandbox = Sandbox::new();
    let awkward = link(&sandbox, &program("library/awkward.c"), false, "-Wl,-z,now");
    for (way, function) in [
        ("fork", None),
        ("descriptors", None),
        ("exit", None),
        ("cancel", Some("work")),
        ("blocked", Some("work")),
        ("fiber", Some("in_fiber")),
    ] {
        assert_eq!(text(&succeed(sandbox.command(&awkward).arg(way)).stdout), "done\n", "{way}");
        assert!(function.is_none_or(|function| sandbox.report("").total_ms(function) > 20.0), "{way}");
    }
}

#[test]
fn a_plugin_may_start_and_save_as_it_loads_and_unloads_and_is_not_taken_for_another() {
    let (sandbox, source) = (Sandbox::new(), program("library/awkward.c"));
    for (name, flags) in [("one", ""), ("two", ""), ("starts", "-DSTARTS")] {
        let plugin = link(&sandbox, &source, false, &format!("-shared -fPIC -DPLUGIN={name} {flags}"));
        fs::rename(plugin, sandbox.path(&format!("{name}.so"))).unwrap();
    }
    let host = link(&sandbox, &source, false, "");
    succeed(sandbox.command(&host).arg("constructor"));
    assert_sampled(sandbox.report("").total_ms("starts"), 130.0, 40.0);
    succeed(sandbox.command(&host).arg("plugins"));
    assert_sampled(sandbox.report("").total_ms("one"), 270.0, 70.0);
    assert_sampled(sandbox.report("").total_ms("two"), 130.0, 40.0);
}

#[test]
fn a_library_of_another_interface_version_is_named_in_a_warning() {
    let sandbox = Sandbox::new();
    let run = sandbox.record("", &[sandbox.build("gcc", "library/other_version.c", "other", "-ldl")]);
    assert_eq!(run.stdout, "not attached\n");
    assert_contains(
        run.report.rows("warnings")[0].as_str().unwrap(),
        "interface version 99, but this `skink record` has version 1.",
    );
}
