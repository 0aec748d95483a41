use std::fs::File;

use skink_profile::{Category, Frame, Function, FunctionKind, Profile, Sample, Thread, firefox};
use xtask::tools::node;

use crate::support::*;

#[test]
fn the_example_gets_a_summary_of_one_screen_that_names_its_slow_function() {
    let sandbox = Sandbox::new();
    std::fs::copy(example("access-log.js"), sandbox.path("app.js")).unwrap();
    let summary = sandbox.record("", words![node(24), "app.js"]).summary;
    // A busy machine adds a line of its own.
    assert!(summary.lines().filter(|line| !line.contains("had no CPU")).count() <= 24, "{summary}");
    let first_row = summary.lines().skip_while(|line| !line.contains("Self")).nth(1).unwrap();
    for part in ["findOpenSession", "TurboFan", " app.js:26"] {
        assert_contains(first_row, part);
    }
    assert_contains(&summary, "\nJavaScript ");

    assert_eq!(summary.lines().last(), Some("Next: skink explain"));
    let report = sandbox.explain_json(&[]);
    let first = &report.rows("findings")[0];
    assert!(first["kind"] == "linear-search" && first["line"] == 29, "{first:#}");

    let tree = text(&succeed(&mut sandbox.skink(&["report", "--tree", "--js-only"])).stdout);
    let indent = |name: &str| tree.lines().find_map(|line| line.find(name)).unwrap();
    assert_eq!(indent("findOpenSession"), indent("groupIntoSessions") + 1, "{tree}");
    assert!(!tree.contains("Builtins_"), "{tree}");

    let callers = sandbox.report("--bottom-up --js-only");
    assert_eq!(callers.rows("tree")[0]["name"], "findOpenSession");
    assert_eq!(callers.rows("tree")[1]["name"], "groupIntoSessions");
    assert_eq!(callers.0["total_ms"], sandbox.report("").0["total_ms"]);
}

#[test]
fn time_ranges_split_a_profile_without_loss() {
    let sandbox = Sandbox::new();
    let mut profile = Profile::default();
    let function = profile.functions.add(Function::named("work", FunctionKind::Native));
    let stack = profile.push_frame(None, Frame::new(function, Category::Native));
    let samples = (0..500).map(|ms| Sample::new(1000 * ms, 1000, stack)).collect();
    profile.threads.push(Thread { samples, ..Thread::default() });
    firefox::write_gzip(&profile, File::create(sandbox.path("profile.json.gz")).unwrap()).unwrap();
    assert_eq!(
        ["--to 200ms", "--from 0.2s"].map(|range| sandbox.report(range).total_ms("work")),
        [200.0, 300.0]
    );
    assert_eq!(sandbox.stacks("--until 200ms").ms_through(&["work"]), 200.0);

    succeed(&mut sandbox.skink(&["export", "--to", "collapsed", "-o", "stacks.txt"]));
    assert_eq!(std::fs::read_to_string(sandbox.path("stacks.txt")).unwrap(), "work 500000\n");
}

#[test]
fn names_stay_text_in_every_view() {
    let sandbox = Sandbox::new();
    let script = r"({ 'a;b\n\x1b[2Jc'() { for (let i = 0; i < 3e8; i++); } })['a;b\n\x1b[2Jc']()";
    let run = sandbox.record("", words![node(24), "-e", script, "\x1b[2J"]);
    assert!(run.stacks.ms_through(&[r"a\x3bb\n\u{1b}[2Jc"]) > 0.0);
    let views = ["--limit=0", "--tree", "--bottom-up"]
        .map(|view| text(&succeed(&mut sandbox.skink(&["report", view])).stdout));
    for view in views.iter().chain([&run.summary]) {
        assert_contains(view, r"a;b\n\u{1b}[2Jc");
        assert!(!view.contains('\x1b'));
    }
}

#[test]
fn the_summary_fits_a_narrow_terminal() {
    let sandbox = Sandbox::new();
    let record = format!(
        "stty cols 80 rows 24; {} record -- {} {}",
        skink().display(),
        node(24).display(),
        program("tiers.js").display()
    );
    let screen = text(
        &succeed(sandbox.command("script").args(["--quiet", "--return", "--command", &record, "/dev/null"]))
            .stdout,
    );
    assert_contains(&screen, "…");
    let rows: Vec<_> = screen.lines().filter(|line| line.contains("%  ")).collect();
    // A finding takes the place of a row.
    let findings = screen.lines().filter(|line| line.starts_with("finding: ")).count();
    assert!(rows.len() + findings == 11 && rows.iter().all(|row| row.chars().count() <= 80), "{screen}");
}
