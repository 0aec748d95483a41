//! `compare` and `alerts` on the results that benchmark tools write.

use serde_json::{Value, json};
use skink_stats::simulate::{Benchmark, Machine};

use super::{assert_refused, json, printed};
use crate::support::{Sandbox, assert_contains};

/// Writes ten runs of each benchmark, as `go test -bench` does.
fn go_output(sandbox: &Sandbox, file: &str, benchmarks: &[(&str, f64, &str)]) {
    let lines = benchmarks.iter().flat_map(|(name, value, unit)| {
        (0..10).map(move |run| {
            format!("Benchmark{name} \t 1000\t {} {unit}\n", value * (1.0 + f64::from(run % 3) / 500.0))
        })
    });
    sandbox.write(file, format!("goos: linux\npkg: demo\n{}PASS\n", String::from_iter(lines)));
}

fn column(found: &Value, field: &str) -> Value {
    found["benchmarks"].as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn many_benchmarks_give_a_table_in_each_form() {
    let sandbox = Sandbox::new();
    let base =
        [("Same", 5.0, "ns/op"), ("Parse", 1000.0, "ns/op"), ("Copy", 1.0, "GB/s"), ("Gone", 1.0, "ns/op")];
    let new =
        [("Same", 5.0, "ns/op"), ("Parse", 2000.0, "ns/op"), ("Copy", 2.0, "GB/s"), ("Added", 1.0, "ns/op")];
    go_output(&sandbox, "base.txt", &base);
    go_output(&sandbox, "new.txt", &new);
    let with = |options: &[&'static str]| [&["compare", "base.txt", "new.txt"], options].concat();
    let found = json(&sandbox, 1, &with(&[]));
    let names = ["Parse", "Copy GB/s", "Same", "Added", "Gone"].map(|name| format!("Benchmark{name}"));
    assert_eq!(column(&found, "name"), json!(names));
    assert_eq!(column(&found, "verdict"), json!(["regression", "improvement", "no-change", null, null]));
    assert_eq!(column(&found, "skipped"), json!([null, null, null, "only in new", "only in base"]));
    assert_eq!(found["verdict"], "regression");

    let alone = json(&sandbox, 1, &with(&["--test=BenchmarkParse"]));
    let low = |row: &Value| row["mean"]["low"].as_f64().unwrap();
    assert!(low(&found["benchmarks"][0]) < low(&alone), "rows must share the error rate: {found} {alone}");

    let text = printed(&sandbox, 1, &with(&[]));
    assert_contains(&text, "higher  improvement   BenchmarkCopy GB/s");
    assert_contains(&text, "5 benchmarks: 1 regression, 1 improvement, 1 unchanged, 2 not judged.");
    let markdown = printed(&sandbox, 1, &with(&["--markdown"]));
    assert_contains(&markdown, "| BenchmarkParse | +100.0% | +");
    assert_contains(&markdown, "| 10, 10 | lower | **regression** |");
    assert_contains(&printed(&sandbox, 0, &with(&["--test=BenchmarkCopy GB/s"])), "Higher is better.");
    printed(&sandbox, 1, &with(&["--test=BenchmarkCopy GB/s", "--lower-is-better"]));
    assert_refused(&sandbox, &with(&["--html=page.html"]), "Choose it with --test");
    assert_refused(&sandbox, &with(&["--test=Parse"]), "--test must name one: BenchmarkSame, BenchmarkParse");
    assert_refused(&sandbox, &["alerts", "base.txt", "--only=Nothing"], "no benchmark has Nothing");
    assert_contains(&printed(&sandbox, 0, &["alerts", "base.txt"]), "4 benchmarks with 40 points: no alerts");
}

#[test]
fn a_large_table_of_unchanged_benchmarks_passes() {
    let (sandbox, machine) = (Sandbox::new(), &mut Machine::new(1));
    for file in ["base.json", "new.json"] {
        let columns = (0..200)
            .map(|index| (format!("case{index}"), json!(machine.series(&[(Benchmark::ONE_MODE, 10)]))));
        sandbox.write(file, Value::from_iter(columns).to_string());
    }
    let found = json(&sandbox, 0, &["compare", "base.json", "new.json", "--threshold=0"]);
    assert_eq!(column(&found, "verdict"), json!(vec!["inconclusive"; 200]));
}

#[test]
fn names_and_units_stay_text_in_a_table() {
    let (sandbox, name) = (Sandbox::new(), "<b>x</b> | *a* @all \u{1b}[2J\n# [b](c)");
    let rows = [name, "other"].map(|own| json!({ "name": own, "unit": name, "samples": [1, 2, 3] }));
    sandbox.write("a.json", json!(rows).to_string());
    assert!(!printed(&sandbox, 0, &["compare", "a.json", "a.json"]).contains('\u{1b}'));
    let markdown = printed(&sandbox, 0, &["compare", "a.json", "a.json", "--markdown"]);
    assert!(["<", "@all", " *a", "[b]", "\n# "].iter().all(|part| !markdown.contains(part)), "{markdown}");
    let rows = markdown.lines().filter(|line| line.starts_with('|'));
    assert_eq!(Vec::from_iter(rows.map(|line| line.replace("\\|", "").matches('|').count())), [9; 4]);
}

#[test]
fn one_mean_is_never_a_verdict_and_samples_need_a_larger_change() {
    let sandbox = Sandbox::new();
    let write = |file: &str, mean: f64, count: u32| {
        let samples = Vec::from_iter((0..count).map(|index| mean * (1.0 + f64::from(index) / 1e4)));
        let task = |name| json!({ "name": name, "period": mean, "totalTime": 1, "latency": { "mean": mean, "samples": samples } });
        sandbox.write(file, json!([task("a"), task("b")]).to_string());
    };
    let arguments = ["compare", "base.json", "new.json"];
    write("base.json", 1.0, 0);
    write("new.json", 2.0, 0);
    let text = printed(&sandbox, 2, &arguments);
    assert!(text.contains("+100.0%") && text.contains("too few values"), "{text}");
    assert_refused(&sandbox, &[&arguments[..], &["--test=a"]].concat(), "base.json has too few values: 1");

    write("base.json", 1.0, 50);
    write("new.json", 1.05, 50);
    assert_contains(
        json(&sandbox, 0, &arguments)["warnings"][0].as_str().unwrap(),
        "The threshold there is 10%",
    );
    printed(&sandbox, 1, &[&arguments[..], &["--threshold=2"]].concat());
    write("new.json", 1.2, 50);
    printed(&sandbox, 1, &arguments);
}

#[test]
fn results_that_differ_only_in_a_parameter_or_a_unit_are_matched() {
    let sandbox = Sandbox::new();
    for (file, slow) in [("old.json", 2.0), ("new.json", 3.0)] {
        let runs = |rev, time: f64| json!({ "command": "x", "times": [time, time * 1.001, time, time * 0.999], "parameters": { "rev": rev } });
        sandbox.write(file, json!({ "results": [runs("a", 1.0), runs("b", slow)] }).to_string());
    }
    let found = json(&sandbox, 1, &["compare", "old.json", "new.json"]);
    assert_eq!(column(&found, "name"), json!(["x rev=b", "x rev=a"]));
    assert_eq!(column(&found, "verdict"), json!(["regression", "no-change"]));

    for (file, value) in [("us.txt", "900 us\n"), ("ms.txt", "1.8 ms\n"), ("size.txt", "1 MB\n")] {
        sandbox.write(file, value.repeat(5));
    }
    assert_contains(&printed(&sandbox, 1, &["compare", "us.txt", "ms.txt"]), "Regression: +100.0%");
    assert_refused(&sandbox, &["compare", "us.txt", "size.txt"], "is in us before, and in MB after");
}

#[test]
fn alerts_say_which_direction_they_used_and_options_override_it() {
    let sandbox = Sandbox::new();
    let row = |index: usize| {
        let value = [1000, 600][index / 12] + index % 3;
        format!("c{index},parse,{value},ops/s\nc{index},load,{value},ms\n")
    };
    sandbox
        .write("history.csv", "commit,name,value,unit\n".to_owned() + &String::from_iter((0..24).map(row)));
    let with = |options: &[&'static str]| [&["alerts", "history.csv"], options].concat();
    for options in [&[][..], &["--markdown"]] {
        let text = printed(&sandbox, 1, &with(options));
        assert_contains(&text, "Higher is better for parse. Lower is better for the rest.");
    }
    assert_contains(&printed(&sandbox, 0, &with(&["--lower-is-better"])), "2 improvements. Lower is better.");
    assert_contains(
        &printed(&sandbox, 1, &with(&["--lower-is-better", "--higher-is-better=load"])),
        "for load.",
    );
    assert_refused(&sandbox, &with(&["--lower-is-better", "--higher-is-better"]), "both");
}

#[test]
fn a_subtest_of_a_suite_with_a_value_is_searched_only_on_request() {
    let sandbox = Sandbox::new();
    let line = |index: usize| {
        let subtest = json!({ "name": "parse", "value": 1000 + index / 12 * 200 + index % 3 });
        format!(
            "PERFHERDER_DATA: {}\n",
            json!({ "suites": [{ "name": "js", "value": 5, "subtests": [subtest] }] })
        )
    };
    sandbox.write("runs.log", String::from_iter((0..24).map(line)));
    assert_contains(&printed(&sandbox, 0, &["alerts", "runs.log"]), "Not searched: js/parse");
    assert_contains(
        &printed(&sandbox, 1, &["alerts", "runs.log", "--include-muted"]),
        "regression  js/parse",
    );
    assert_refused(&sandbox, &["alerts", "runs.log", "--only=parse"], "--include-muted");
}

#[test]
fn a_gate_fails_on_a_change_that_it_could_not_judge() {
    let sandbox = Sandbox::new();
    let write = |file: &str, judged: u32, single: u32| {
        let runs = format!("BenchmarkA 1 {judged} ns/op\n").repeat(6);
        sandbox.write(file, format!("{runs}BenchmarkB 1 {single} ns/op\n"));
    };
    write("base.txt", 100, 100);
    for (judged, single, status) in [(100, 101, 0), (100, 800, 2), (200, 800, 1)] {
        write("new.txt", judged, single);
        printed(&sandbox, status, &["compare", "base.txt", "new.txt"]);
    }
}

#[test]
fn benchmarks_with_different_names_are_named() {
    let sandbox = Sandbox::new();
    go_output(&sandbox, "base.txt", &[("A", 1.0, "ns/op")]);
    go_output(&sandbox, "new.txt", &[("B", 3.0, "ns/op")]);
    let text = printed(&sandbox, 1, &["compare", "base.txt", "new.txt"]);
    assert!(text.contains("base.txt (BenchmarkA)") && text.contains("new.txt (BenchmarkB)"), "{text}");
}

#[test]
fn an_error_names_the_option_that_settles_it() {
    let sandbox = Sandbox::new();
    let rows = String::from_iter((0..12).map(|index| format!("c{index},b{},5\n", index % 2)));
    sandbox.write("split.csv", format!("commit,branch,ms\n{rows}"));
    assert_refused(&sandbox, &["alerts", "split.csv"], "--ignore-column 'branch'");
    sandbox.write("unclear.csv", format!("commit,author,insert_rows_s\n{rows}"));
    assert_refused(&sandbox, &["alerts", "unclear.csv"], "--higher-is-better");
    printed(&sandbox, 0, &["alerts", "unclear.csv", "--lower-is-better"]);
}
