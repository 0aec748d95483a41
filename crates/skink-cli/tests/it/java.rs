//! The HotSpot JVM, whose frames are unwound and named from its memory.

use std::ffi::OsString;

use xtask::tools::{JAVA_VERSIONS, UNSUPPORTED_JAVA, java_home};

use crate::support::*;

const SHARES: [&str; 3] = ["Shares.first(int, int)", "Shares.second(int, int)", "Shares.third(int, int)"];

/// Returns a sandbox that has the program's classes.
fn compiled(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut javac = sandbox.command(java_home(UNSUPPORTED_JAVA).join("bin/javac"));
    succeed(javac.args(["-J-XX:TieredStopAtLevel=1", "-d", "."]).arg(program(&format!("java/{name}.java"))));
    sandbox
}

fn java(version: &str, arguments: &str) -> Vec<OsString> {
    let program = java_home(version).join("bin/java").into();
    [program].into_iter().chain(arguments.split(' ').map(OsString::from)).collect()
}

fn assert_stacks_reach_their_root(run: &Recorded) {
    let incomplete_ms = run.stacks.ms_through(&["[incomplete stack]"]);
    assert!(incomplete_ms <= 0.01 * run.stacks.ms_where(|_| true), "{incomplete_ms} ms\n{}", run.summary);
}

#[test]
fn inlined_methods_get_their_shares_at_their_lines() {
    let sandbox = compiled("Shares");
    for version in JAVA_VERSIONS {
        // The timer clock gives a sixteenth of the samples.
        let milliseconds = if has_perf_events() { 800 } else { 5000 };
        let run = sandbox.record("--rate 4000", &java(version, &format!("-Xbatch Shares {milliseconds}")));
        let sum_ms: f64 = SHARES.iter().map(|name| run.report.self_ms(name)).sum();
        for (name, (percent, line)) in SHARES.into_iter().zip([(40.0, 6), (30.0, 11), (30.0, 16)]) {
            assert_near(100.0 * run.report.self_ms(name) / sum_ms, percent, 5.0);
            let row = run.report.function(name);
            assert_eq!(
                (&row["file"], &row["lines"][0]["line"]),
                (&"Shares.java".into(), &line.into()),
                "{row}"
            );
            assert_eq!(row["tiers"][0]["name"], "C2", "{row}");
        }
        let third = run.report.function(SHARES[2]);
        assert!(number(&third["inlined_ms"]) > 0.5 * number(&third["total_ms"]), "{version}: {third}");
        assert!(
            run.stacks.ms_through(&[&["JavaMain", "Shares.main(String[])"], &SHARES[..]].concat()) > 150.0
        );
        assert!(run.report.category_ms("Compilation") > 0.0);
        assert!(
            run.summary.trim_start().starts_with("Profile of") && !run.summary.contains("warning"),
            "{}",
            run.summary
        );
        assert_contains(run.report.0["engines"][0].as_str().unwrap(), &format!("HotSpot {version}."));
    }
}

#[test]
fn interpreted_and_c1_frames_have_their_tiers_and_lines() {
    let sandbox = compiled("Shares");
    for version in JAVA_VERSIONS {
        for (flag, tier) in [("-Xint", "Interpreter"), ("-XX:TieredStopAtLevel=1", "C1")] {
            let run = sandbox.record("", &java(version, &format!("{flag} Shares 500")));
            for (name, line) in SHARES.into_iter().zip([6, 11, 16]) {
                let row = run.report.function(name);
                assert_eq!(
                    (&row["tiers"][0]["name"], &row["lines"][0]["line"]),
                    (&tier.into(), &line.into()),
                    "{row}"
                );
            }
            assert_stacks_reach_their_root(&run);
        }
    }
}

#[test]
fn java_and_c_call_each_other_in_one_stack() {
    let sandbox = compiled("Bridge");
    let headers = java_home(JAVA_VERSIONS[0]).join("include");
    let flags = format!("-shared -fPIC -I{0} -I{0}/linux", headers.display());
    let library = sandbox.build("gcc", "java/bridge.c", "bridge.so", &flags);
    for version in JAVA_VERSIONS {
        let arguments = format!("-Xss256k -Xcheck:jni Bridge {}", library.display());
        let run = sandbox.record("--rate 4000", &java(version, &arguments));
        assert_eq!(run.stdout, "50\n");
        let callers = ["JavaMain", "Bridge.main(String[])", "Bridge.inC()", "Java_Bridge_inC"];
        run.stacks.assert_always(&[&callers[..], &["work_in_c"]].concat(), 100.0);
        let called_back_ms = run.stacks.ms_through(&[&callers[..], &["Bridge.calledBack()"]].concat());
        assert!(called_back_ms > 100.0, "{version}: {called_back_ms}");
    }
}

#[test]
fn code_and_classes_that_reuse_memory_keep_their_own_names() {
    let sandbox = compiled("Churn");
    for version in JAVA_VERSIONS {
        let arguments =
            format!("-Xmx32m -XX:ReservedCodeCacheSize=4m Churn {}", 1000 * crate::stress::scale());
        let run = sandbox.record("--rate 10000", &java(version, &arguments));
        assert!(run.last_number() > 4.0, "classes are unloaded: {}", run.stdout);
        for (side, prefix) in [("Left", "left"), ("Right", "right")] {
            let chain = [
                format!("Churn.run{side}()"),
                format!("Churn${side}.applyAsInt(int)"),
                format!("Churn${side}.{prefix}Outer(int, int[])"),
                format!("Churn${side}.{prefix}Inner(int, int[])"),
            ];
            assert!(run.report.total_ms(&chain[3]) > 50.0, "{}", run.summary);
            for calls in run.stacks.0.iter().flat_map(|(frames, _)| frames.windows(2)) {
                if let Some(index) = chain[1..].iter().position(|name| *name == calls[1]) {
                    assert!(
                        [&chain[index][..], "[incomplete stack]"].contains(&&calls[0][..]),
                        "{version}: {calls:?}"
                    );
                }
            }
        }
        assert!(run.report.category_ms("GC") > 0.0);
        assert_stacks_reach_their_root(&run);
    }
}

#[test]
fn the_compiler_of_java_has_whole_stacks() {
    let (sandbox, javac) = (Sandbox::new(), java_home(JAVA_VERSIONS[0]).join("bin/javac"));
    let sources = ["Bridge", "Churn", "Shares"].map(|name| program(&format!("java/{name}.java")));
    let run = sandbox.record("--rate 10000", words![javac, "-d", ".", sources[0], sources[1], sources[2]]);
    assert!(run.stacks.ms_through(&["JavaMain", "com.sun.tools.javac.Main.main(String[])"]) > 200.0);
    assert_stacks_reach_their_root(&run);
    assert!(run.stacks.ms_through(&["[unknown]"]) < 0.001 * number(&run.report.0["total_ms"]));
}

#[test]
fn an_unknown_version_gets_native_frames_and_a_warning() {
    let run = compiled("Shares").record("", &java(UNSUPPORTED_JAVA, "Shares 400"));
    assert_contains(&run.summary, "cannot read the Java frames of this HotSpot 11.");
    assert!(!run.summary.contains("Run Java") && !run.report.names().contains(&SHARES[0]), "{}", run.summary);
}
