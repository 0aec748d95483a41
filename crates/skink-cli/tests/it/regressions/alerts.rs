use std::process::Stdio;

use serde_json::json;
use skink_stats::simulate::{Benchmark, Machine};

use super::{assert_refused, json, printed};
use crate::support::{Sandbox, assert_contains, succeed, text};

/// At r60 `load` gets slower until r120, and `score` rises. From r150 on, `paint` is mostly in its slow mode.
fn history(sandbox: &Sandbox, length: usize) {
    let (one, two, machine) = (Benchmark::ONE_MODE, Benchmark::TWO_MODES, &mut Machine::new(3));
    let load = machine.series(&[(one, 60), (one.times(1.2), 60), (one, 120)]);
    let score = machine.series(&[(one, 60), (one.times(1.3), 180)]);
    let paint = machine
        .series(&[(Benchmark { slow_share: 0.3, ..two }, 150), (Benchmark { slow_share: 0.95, ..two }, 90)]);
    let row = |row: usize| {
        format!(
            "r{row},{},{:.2},{:.2},{:.2}\n",
            1_704_067_200 + row * 86_400,
            load[row],
            score[row],
            paint[row]
        )
    };
    sandbox.write(
        "history.csv",
        "revision,time,load,score,paint\n".to_owned() + &String::from_iter((0..length).map(row)),
    );
}

#[test]
fn alerts_are_grouped_linked_and_told_in_each_form() {
    let (sandbox, arguments) = (Sandbox::new(), ["alerts", "history.csv", "--higher-is-better=score"]);
    history(&sandbox, 240);
    let found = json(&sandbox, 1, &arguments);
    let [regression, recovery] = &found["series"][0]["alerts"].as_array().unwrap()[..] else {
        panic!("{found}")
    };
    let fields = ["index", "previous_revision", "revision", "direction", "undone_at"];
    assert_eq!(json!(fields.map(|field| &regression[field])), json!([60, "r59", "r60", "regression", 120]));
    assert!(
        (regression["percent"].as_f64().unwrap() - 20.0).abs() < 2.0 && recovery["undoes"] == 60,
        "{found}"
    );
    assert_eq!(found["series"][2]["alerts"][0]["shift"], "mix");
    let summary = &found["summaries"][0];
    assert_eq!(
        json!([summary["regressions"][0]["name"], summary["improvements"][0]["name"]]),
        json!(["load", "score"])
    );

    let plain = printed(&sandbox, 1, &arguments);
    for part in [
        "r59..r60, 2024-03-01: 1 regression and 1 improvement",
        "recovered at r120",
        "the slow mode became more frequent",
    ] {
        assert_contains(&plain, part);
    }
    assert_contains(&printed(&sandbox, 1, &[&arguments[..], &["--markdown"]].concat()), "| load | +");
    assert_contains(
        &printed(&sandbox, 0, &[&arguments[..], &["--only", "score"]].concat()),
        "1 benchmark with 240 points: 1 improvement",
    );
    assert_contains(&printed(&sandbox, 0, &[&arguments[..], &["--threshold", "50"]].concat()), "no alerts");

    let mut unread = sandbox.skink(&arguments).stdout(Stdio::piped()).spawn().unwrap();
    drop(unread.stdout.take());
    assert_eq!(unread.wait().unwrap().code(), Some(1));
}

#[test]
fn run_at_each_revision_since_the_last_it_fails_once() {
    let sandbox = Sandbox::new();
    let fails = |&length: &usize| {
        history(&sandbox, length);
        let since = format!("r{}", length - 2);
        !sandbox
            .skink(&["alerts", "history.csv", "--only=load", "--since", &since])
            .output()
            .unwrap()
            .status
            .success()
    };
    assert_eq!(Vec::from_iter((55..75).filter(fails)), [63]);
    for (since, status) in [("2024-02-20", 1), ("2024-03-10", 0), ("59", 1), ("70", 0)] {
        printed(&sandbox, status, &["alerts", "history.csv", "--only=load", "--since", since]);
    }
    assert_refused(&sandbox, &["alerts", "history.csv", "--since", "r999"], "r999 is not a revision");
}

#[test]
fn names_stay_text_in_the_terminal_markdown_and_the_chart() {
    let (sandbox, name) = (Sandbox::new(), "</text><script>x</script> | *a* @all \u{1b}[2J\n# [b](c)");
    let row = |index| json!({ "name": name, "revision": format!("{name}{index}"), "unit": name, "value": 100 + index / 10 * 50 });
    sandbox.write("history.json", json!(Vec::from_iter((0..20).map(row))).to_string());
    assert_eq!(json(&sandbox, 1, &["alerts", "history.json"])["series"][0]["name"], name);
    assert!(!printed(&sandbox, 1, &["alerts", "history.json", "--chart", "chart.svg"]).contains('\u{1b}'));

    let markdown = printed(&sandbox, 1, &["alerts", "history.json", "--markdown"]);
    assert!(["<", "@all", " *a", "[b]", "\n# "].iter().all(|part| !markdown.contains(part)), "{markdown}");
    assert_eq!(
        markdown.lines().rfind(|line| line.starts_with('|')).unwrap().replace("\\|", "").matches('|').count(),
        7
    );

    let script = "import xml.etree.ElementTree as tree\nfor it in tree.parse('chart.svg').iter(): print(it.tag.split('}')[1], it.text)";
    let elements = text(&succeed(sandbox.command(xtask::tools::python("3.12")).args(["-c", script])).stdout);
    assert_contains(&elements, "text </text><script>x</script> |");
    assert!(elements.contains("text +50.0%") && !elements.contains("\nscript"), "{elements}");
}

#[test]
fn a_history_that_cannot_be_judged_is_refused() {
    let sandbox = Sandbox::new();
    history(&sandbox, 5);
    assert_refused(&sandbox, &["alerts", "history.csv"], "has 5, and finding a change takes 8");
    assert_refused(&sandbox, &["alerts", "missing.csv"], "cannot read missing.csv");
    history(&sandbox, 20);
    assert_refused(&sandbox, &["alerts", "history.csv", "--only", "lod"], "no benchmark has lod in its name");
    assert_refused(
        &sandbox,
        &["alerts", "history.csv", "--chart", "./history.csv"],
        "would replace the input",
    );
}
