//! What `skink explain` prints.

use xtask::tools::{self, node};

use crate::support::*;

fn recorded_shapes(options: &str) -> (Sandbox, Recorded) {
    let sandbox = Sandbox::new();
    std::fs::copy(example("slow/many-shapes/slow.js"), sandbox.path("orders.js")).unwrap();
    let run = sandbox.record(options, words![node(24), "orders.js"]);
    // All that is shown must come from the profile.
    std::fs::remove_file(sandbox.path("orders.js")).unwrap();
    (sandbox, run)
}

#[test]
fn a_finding_reads_like_a_diagnostic_and_a_function_has_its_story() {
    let (sandbox, run) = recorded_shapes("");
    assert_contains(&run.summary, "revenue has a megamorphic property access");
    assert_contains(&run.summary, "skink explain");

    let findings = sandbox.explain(&[]);
    let mut lines = findings.lines().skip_while(|line| !line.contains("--> orders.js:13:")).skip(1);
    let (source, caret) = (lines.next().unwrap(), lines.next().unwrap());
    assert!(source[caret.find('^').unwrap()..].starts_with("price"), "{findings}");
    for part in ["= engine: megamorphic inline cache", "= fix: ", "skink record --ics"] {
        assert_contains(&findings, part);
    }

    let story = sandbox.explain(&["revenue"]);
    for part in [
        "compiled for Ignition",
        "compiled for TurboFan",
        "14 |   return sum;",
        "megamorphic lookup (in use)",
    ] {
        assert_contains(&story, part);
    }
    assert_eq!(sandbox.explain(&["profile.json.gz", "orders.js:11"]), story);

    let unknown = sandbox.skink(&["explain", "revnue"]).output().unwrap();
    assert_eq!(unknown.status.code(), Some(2));
    assert_contains(&text(&unknown.stderr), "The nearest are: revenue");
}

#[test]
fn source_can_be_left_out() {
    let (sandbox, _) = recorded_shapes("--no-source");
    assert!(sandbox.profile().sources.is_empty());
    let report = sandbox.explain_json(&[]);
    let first = &report.rows("findings")[0];
    assert!(first["line"] == 13 && first["source"].is_null(), "{first:#}");
    assert_contains(&sandbox.explain(&["revenue"]), "--> orders.js:13:");
}

#[test]
fn names_and_source_cannot_steer_the_terminal() {
    let sandbox = Sandbox::new();
    let source = std::fs::read_to_string(example("slow/many-shapes/slow.js")).unwrap();
    let source = source.replace("<- here", "\x1b[2J\x07").replace(".coupon", "['\x1b]0;title']");
    let run = sandbox.record("--ics", words![node(24), sandbox.write("a\x1b[31m.js", source)]);
    for printed in [run.summary, sandbox.explain(&[]), sandbox.explain(&["revenue"])] {
        assert_contains(&printed, "megamorphic");
        assert!(!printed.contains(|c: char| c.is_control() && c != '\n'), "{printed:?}");
    }
}

#[test]
fn a_service_has_its_busy_share_and_longest_turns() {
    let sandbox = Sandbox::new();
    sandbox.record("", words![node(24), example("slow/blocking-route/slow.js")]);
    let report = sandbox.explain_json(&[]);
    assert_eq!(report.rows("findings")[0]["count"], 10);
    let event_loop = &report.rows("event_loops")[0];
    let is_login = |turn: &&serde_json::Value| {
        turn["stack"].as_array().unwrap().iter().any(|call| call["function"] == "login")
    };
    let logins = event_loop["longest_turns"].as_array().unwrap().iter().filter(is_login);
    let login_ms: f64 = logins.map(|turn| number(&turn["duration_ms"])).sum();
    let [busy_ms, duration_ms] = ["busy_ms", "duration_ms"].map(|key| number(&event_loop[key]));
    assert!(0.5 * busy_ms < login_ms && login_ms <= busy_ms && busy_ms <= duration_ms, "{event_loop:#}");
    assert_contains(&sandbox.explain(&[]), "The event loop of thread");
}

#[test]
fn an_idle_program_is_pointed_to_wall() {
    let sandbox = Sandbox::new();
    sandbox.record("", words![node(24), "--eval", "setTimeout(() => {}, 2000)"]);
    let printed = sandbox.explain(&[]);
    assert_contains(&printed, "No findings");
    assert_contains(&printed, "--wall");
}

#[test]
fn the_deopts_of_a_compiler_that_warms_up_are_no_findings() {
    let sandbox = Sandbox::new();
    sandbox.record("", &[&[node(24).into()], &tools::tsc_arguments()[..]].concat());
    let report = sandbox.explain_json(&[]);
    assert!(report.rows("deopts").len() > 20);
    assert_eq!(report.0["findings"], serde_json::json!([]));
}

#[test]
fn a_handler_that_blocks_glibs_loop_is_named() {
    let script = "const { GLib } = imports.gi, loop = new GLib.MainLoop(null, false);
        let left = 8;
        function redraw() {
            for (const end = Date.now() + 60; Date.now() < end; );
            return left-- > 0 || loop.quit();
        }
        GLib.timeout_add(0, 100, redraw);
        loop.run();";
    let sandbox = Sandbox::new();
    sandbox.record("", &crate::spidermonkey::gjs(words![sandbox.write("app.js", script)]));
    assert_contains(&sandbox.explain(&[]), "redraw blocks the event loop");
}

#[test]
fn damaged_decisions_are_refused_or_explained() {
    let (sandbox, _) = recorded_shapes("--ics");
    let mut json = Vec::new();
    skink_profile::firefox::write(&sandbox.profile(), &mut json).unwrap();
    let start = text(&json).find("\"decisions\":").unwrap();
    let digits: Vec<_> = (start..json.len()).filter(|&index| json[index].is_ascii_digit()).collect();
    let mut statuses = std::collections::BTreeSet::new();
    for seed in 0..60 {
        let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), json.clone());
        for _ in 0..3 {
            let index = digits[random.usize(..digits.len() - 1)];
            bytes[index] = random.digit(10) as u8;
        }
        let index = digits[random.usize(..digits.len())];
        bytes.splice(index..=index, ["0", "99", "429496729"][random.usize(..3)].bytes());
        sandbox.write("damaged.json", bytes);
        for function in [&[][..], &["revenue"]] {
            let output = sandbox.skink(&["explain", "damaged.json"]).args(function).output().unwrap();
            assert!(matches!(output.status.code(), Some(0 | 2)), "seed {seed}: {}", text(&output.stderr));
            statuses.insert(output.status.code());
        }
    }
    assert_eq!(statuses.len(), 2);
}

#[test]
fn a_loop_that_does_nothing_but_make_errors_is_a_finding() {
    let sandbox = Sandbox::new();
    let script = "Error.stackTraceLimit = Infinity;
        function fail(depth) {
            if (depth > 0) return fail(depth - 1) + 1;
            for (let i = 0; i < 400; i++) globalThis.last = new Error();
        }
        fail(3000);";
    sandbox.record("", words![node(24), sandbox.write("errors.js", script)]);
    assert_contains(&sandbox.explain(&[]), "fail makes or throws many errors");
}

#[test]
fn a_search_at_the_top_level_is_found_though_its_other_lines_have_no_samples() {
    let sandbox = Sandbox::new();
    let script =
        "const users = Array.from({ length: 20000 }, (_, id) => ({ id })), wanted = users.length - 1;
        for (let turn = 0; turn < 8000; turn++)
            for (const user of users) {
                if (user.id === wanted) {
                    break;
                }
            }";
    succeed(&mut sandbox.recorder("", words![node(24), sandbox.write("top.js", script)]));
    let report = sandbox.explain_json(&[]);
    let first = report.rows("findings").first().map(|first| [&first["kind"], &first["line"]]);
    assert_eq!(first, Some([&"linear-search".into(), &4.into()]));
}
