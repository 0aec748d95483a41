//! What `report`, `export` and other readers make of a trace.

use super::*;

const PROGRAM: &str =
    "function spin(ms) { for (const end = performance.now() + ms; performance.now() < end; ); }
function leaf() {}
function branch() { leaf(); leaf(); spin(20); }
async function later() { await null; leaf(); }
({ '\\x1b[2Jloud'() {} })['\\x1b[2Jloud']();
branch();
spin(30);
later();";

fn traced(options: &str) -> (Sandbox, Traced) {
    let sandbox = Sandbox::new();
    let traced = sandbox.trace(options, &with(&node(24), &[sandbox.write("app.js", PROGRAM)]));
    (sandbox, traced)
}

fn report_text(sandbox: &Sandbox, options: &str) -> String {
    text(&succeed(sandbox.skink(&["report"]).args(options.split_whitespace())).stdout)
}

/// What comes after a title, in the lines below it.
fn column(report: &str, title: &str) -> Vec<String> {
    let mut lines = report.lines().skip_while(|line| !line.contains(title));
    let start = lines.next().unwrap().find(title).unwrap();
    lines.map(|line| line.chars().skip(start).collect()).collect()
}

#[test]
fn a_trace_is_a_ranking_a_tree_and_a_log() {
    let (sandbox, Traced { summary, .. }) = traced("");
    for part in [
        "Trace of ",
        "9 calls of 6 functions in 1 thread",
        "measured cost is subtracted: ",
        "ns for a Node.js call",
    ] {
        assert_contains(&summary, part);
    }
    let ranking = report_text(&sandbox, "--sort calls --limit 2");
    assert_eq!(column(&ranking, "Function")[..2], ["leaf      app.js:2", "spin      app.js:1"]);
    assert_contains(&ranking, "Calls      Self    Total     Mean    Worst  Function");
    assert_contains(
        &report_text(&sandbox, "--function leaf"),
        "2 from branch  app.js:3\n            1 from later  app.js:4\n",
    );

    let log = [
        "(top level)  app.js:1",
        r" \u{1b}[2Jloud  app.js:5",
        " branch  app.js:3",
        "  leaf  app.js:2",
        "  leaf  app.js:2",
        "  spin  app.js:1",
        " spin  app.js:1",
        " later  app.js:4",
        "later  app.js:4  [resumed]",
        " leaf  app.js:2",
    ];
    assert_eq!(column(&report_text(&sandbox, "--log"), "Function"), log);
    assert_eq!(
        column(&report_text(&sandbox, "--log --function branch"), "Function"),
        log[2..6].iter().map(|line| &line[1..]).collect::<Vec<_>>()
    );
    let tree = sandbox.report("--tree --function branch --min-percent 0");
    let rows: Vec<_> = tree
        .rows("tree")
        .iter()
        .map(|row| format!("{} {} {}", row["depth"], row["name"], row["calls"]))
        .collect();
    assert_eq!(rows, ["0 \"(top level)\" 1", "1 \"branch\" 1", "2 \"spin\" 1", "2 \"leaf\" 2"]);
    assert_eq!(column(&report_text(&sandbox, "--tree"), "Function")[0], log[0]);

    let logged = sandbox.report("--log");
    let [first_spin, second_spin] = [5, 6].map(|index| &logged.rows("log")[index]);
    assert!(
        number(&second_spin["start_ms"]) >= number(&first_spin["start_ms"]) + 20.0
            && number(&second_spin["duration_ms"]) > 29.0
    );
    let late = sandbox.report(&format!("--from {}ms", number(&first_spin["start_ms"]) + 1.0));
    assert_eq!((late.callers("spin"), late.callers("leaf")), (vec![("(top level)", 1)], vec![("later", 1)]));
    assert!(late.total_ms("spin") > number(&second_spin["duration_ms"]));

    // The middle of a call has its time, but no call begins there.
    let start_us = (number(&second_spin["start_ms"]) * 1000.0) as u64;
    let range = format!("--from {}us --to {}us", start_us + 10_000, start_us + 20_000);
    let middle = sandbox.report(&range);
    assert_eq!(middle.calls("spin"), 0);
    assert_near(number(&middle.0["total_ms"]), 10.0, 0.01);
    // The call's overhead is spread over it, and is large if the probe was preempted.
    assert!(middle.self_ms("spin") > 0.0 && middle.self_ms("spin") <= 10.0);
    assert_eq!(middle.total_ms("(top level)"), middle.self_ms("spin"));
    assert_contains(
        &report_text(&sandbox, &range),
        "The counts leave out 2 calls that began before the range.",
    );
}

#[test]
fn other_readers_get_the_same_times() {
    let (sandbox, Traced { report, .. }) = traced("");
    let stacks = sandbox.stacks("");
    assert_near(stacks.ms_through(&["(top level)", "branch"]), report.total_ms("branch"), 0.01);
    assert_near(stacks.ms_through(&["spin"]), report.self_ms("spin"), 0.01);
    assert_near(crate::firefox::self_ms(&sandbox, "spin"), report.self_ms("spin"), 0.1);
    assert_contains(&sandbox.explain(&[]), "Trace of ");
}

#[test]
fn the_probes_cost_is_subtracted() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "empty.c",
        "void empty(void) {} int main(void) { for (int i = 0; i < 3000000; i++) empty(); }",
    );
    succeed(sandbox.command("gcc").args(["-O1", "-finstrument-functions", "-o", "empty", "empty.c"]));
    let report = sandbox.trace("", &["./empty"]).report;
    let (trace, cost) = (&report.0["trace"], &report.0["trace"]["call_costs"][0]);
    assert!(cost["code"] == "native" && number(&cost["ns"]) > 1.0);
    assert!(number(&trace["subtracted_ms"]) >= 3.0 * number(&cost["ns"]) * 0.99);
    assert!(
        report.total_ms("main")
            <= (number(&report.0["duration_ms"]) - number(&trace["subtracted_ms"])).max(0.0) + 0.5
    );
}

#[test]
fn counts_have_sampled_times_and_say_what_they_lack() {
    let (sandbox, Traced { report, summary, .. }) = traced("--counts");
    assert_contains(&summary, "Times are CPU times, from ");
    assert!(report.total_ms("spin") > 0.0 && report.calls("spin") == 2);
    assert_eq!((report.calls("leaf"), &report.function("leaf")["worst_ms"]), (3, &Value::Null));
    assert!(report.rows("functions").iter().all(|row| row.get("calls").is_some()));
    assert_contains(&report_text(&sandbox, "--from 1ms"), "Calls are left out");
    for (options, error) in
        [("--log", "there is no call log"), ("--sort worst", "does not know the worst call")]
    {
        let output = sandbox.skink(&["report"]).args(options.split(' ')).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert_contains(&text(&output.stderr), error);
    }
}

#[test]
fn bad_usage_is_refused_before_the_run() {
    let sandbox = Sandbox::new();
    for (options, error) in [
        ("--include a[", "a[ is not a valid pattern"),
        ("--listener missing.so", "No such file"),
        ("--listener .", "expected a shared library"),
        ("--counts --log-limit 5", "cannot be used with"),
        ("-o missing/profile.json", "its folder does not exist"),
    ] {
        let output = sandbox.tracer(options, &["touch", "ran"]).output().unwrap();
        assert!(output.status.code() == Some(125) && !sandbox.path("ran").exists(), "{options}");
        assert_contains(&text(&output.stderr), error);
    }
    assert_eq!(sandbox.tracer("", &["no-such-command"]).output().unwrap().status.code(), Some(127));
    assert_contains(&sandbox.trace("", &["true"]).summary, "No function was traced.");
}
