//! A function has the file, line and text of the script that ran.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use xtask::tools::node;

use crate::support::*;

const SPIN: &str = "for (const end = process.cpuUsage().user + 1e5; process.cpuUsage().user < end; ) for (let i = 0; i < 1e5; i++);";

/// The file, the line and the hottest line of each row with this name, in order.
fn rows_named(report: &Report, name: &str) -> Vec<Value> {
    let rows = report.rows("functions").iter().filter(|row| row["name"] == name);
    let mut rows = Vec::from_iter(rows.map(|row| json!([row["file"], row["line"], row["lines"][0]["line"]])));
    rows.sort_by_key(Value::to_string);
    rows
}

#[test]
fn scripts_without_files_keep_their_own_rows_and_lines() {
    let script = format!(
        "const load = (blank, url) => eval(`${{blank}}(function validate() {{\n{SPIN}\n}})\n${{url}}`)();
         load('', '//# sourceURL=user.js'); load('\\n', '//# sourceURL=order.js'); load('\\n\\n', ''); load('\\n\\n\\n', '');"
    );
    for major in [20, 24, 26] {
        let rows =
            rows_named(&Sandbox::new().record("", words![node(major), "-e", script]).report, "validate");
        assert_eq!(rows[2..], [json!(["order.js", 2, 3]), json!(["user.js", 1, 2])], "Node {major}");
        let mut lines = Vec::from_iter(rows[..2].iter().map(|row| [&row[1], &row[2]].map(number)));
        lines.sort_by(|a, b| a[0].total_cmp(&b[0]));
        assert_eq!(lines, [[3.0, 4.0], [4.0, 5.0]], "Node {major}");
        assert!(rows[0][0] != rows[1][0] && rows[0][0].as_str().unwrap().starts_with("[eval "), "{rows:?}");
    }
}

#[test]
fn a_script_that_is_edited_in_mid_run_shows_the_text_that_ran() {
    let sandbox = Sandbox::new();
    let ran = format!("  {SPIN} // as it ran");
    let edit = "require('fs').writeFileSync(__filename, '// edited\\n'.repeat(9));";
    let file = sandbox.write("app.js", format!("{edit}\nfunction hot() {{\n{ran}\n}}\nhot();"));
    let report = sandbox.record("", words![node(24), "app.js"]).report;
    assert_eq!(rows_named(&report, "hot"), [json!([file, 2, 3])]);
    assert_eq!(sandbox.profile().sources[file.to_str().unwrap()][&3].1, ran);
}

#[test]
fn a_transformed_script_without_a_map_gets_a_warning_and_no_line_of_the_file() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("on-disk.js", "// Something else.\n".repeat(500));
    let an_hour_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(3600);
    std::fs::File::open(&file).unwrap().set_modified(an_hour_ago).unwrap();
    let source = format!("function hot() {{ {SPIN} }} hot()");
    let run =
        sandbox.record("", words![node(24), "-e", format!("vm.runInThisContext({source:?}, {file:?})")]);
    assert_eq!(rows_named(&run.report, "hot"), [json!([file, null, null])]);
    assert_contains(&run.report.0["warnings"].to_string(), "on-disk.js");
    assert!(!sandbox.profile().sources.contains_key(file.to_str().unwrap()));
}

/// Such a loop never reaches a safe point, at which the text is usually sent.
#[test]
fn a_program_that_is_killed_in_a_numeric_loop_has_its_lines() {
    let sandbox = Sandbox::new();
    let padding = "// A long script takes several samples to send.\n".repeat(5000);
    let spin =
        "function hot() {\n  for (let i = 0; i < 1e9; i++);\n}\nhot(); process.kill(process.pid, 'SIGKILL');";
    let file = sandbox.write("app.js", format!("{padding}{spin}"));
    let status = sandbox.recorder("--quiet", words![node(24), "app.js"]).status().unwrap();
    assert!(!status.success());
    assert_eq!(rows_named(&sandbox.report(""), "hot"), [json!([file, 5001, 5002])]);
}

/// V8's own table gives all of such a loop the line of its `for`.
#[test]
fn a_call_in_a_loop_that_maglev_has_peeled_has_its_own_line() {
    let sandbox = Sandbox::new();
    let script = "const text = 'x'.repeat(20000);
        function find() {
          let sum = 0;
          for (let i = 0; i < 20; i++) {
            sum += 1;
            sum += text.lastIndexOf('z');
            sum += 2;
          }
          return sum;
        }
        %PrepareFunctionForOptimization(find); find(); find(); %OptimizeMaglevOnNextCall(find);
        for (const end = process.cpuUsage().user + 2e5; process.cpuUsage().user < end; ) find();";
    sandbox.write("app.js", script);
    // Node.js 22 is built without Maglev.
    for major in 23..=26 {
        let flags = ["--allow-natives-syntax", "--maglev", "--no-turbofan"];
        succeed(&mut sandbox.recorder("", words![node(major), flags[0], flags[1], flags[2], "app.js"]));
        let profile = sandbox.profile();
        let frames = profile.samples().flat_map(|sample| profile.frames_of(sample.stack));
        let frames = frames.filter(|frame| profile.functions[frame.function].name == "find");
        let lines = frames.filter(|frame| frame.tier.is_some_and(|tier| profile.tiers[tier].0 == "Maglev"));
        let lines = Vec::from_iter(lines.map(|frame| frame.line));
        let right = lines.iter().filter(|&&line| line == Some(6)).count();
        assert!(right > 20 && right * 100 >= lines.len() * 95, "Node {major}: {lines:?}");
    }
}

#[test]
fn interpreted_frames_on_the_native_stack_have_names() {
    let script = format!("function hot() {{ {SPIN} }} function caller() {{ hot() }} caller()");
    for major in [20, 24, 26] {
        let flags = ["--interpreted-frames-native-stack", "--max-lazy"];
        let run = Sandbox::new().record("", words![node(major), flags[0], flags[1], "-e", script]);
        run.stacks.assert_always(&["(top level)", "caller", "hot"], 50.0);
        let unknown = run.report.sampling("stacks_with_unknown_frames");
        assert!(unknown <= 0.02 * run.report.sampling("cpu_samples"), "Node {major}: {}", run.summary);
    }
}

#[test]
fn initializers_of_fields_are_not_taken_for_the_constructor() {
    let script = format!(
        "const spin = () => {{ {SPIN} }};
         class Till {{ static first = spin(); second = spin(); constructor() {{ spin() }} }} new Till();"
    );
    for node in (20..=26).map(node) {
        let stacks = Sandbox::new().record("", words![node, "-e", script.replace("1e5; p", "3e4; p")]).stacks;
        for pair in [
            ["(top level)", "<static_initializer>"],
            ["Till", "<instance_members_initializer>"],
            ["Till", "spin"],
        ] {
            assert!(
                stacks.ms_where(|frames| frames.windows(2).any(|found| found == pair)) > 0.0,
                "{node:?}: {pair:?}"
            );
        }
    }
}

#[test]
fn where_maglev_records_no_positions_calls_have_their_frames_and_the_rest_says_what_it_covers() {
    let sandbox = Sandbox::new();
    let script = "const text = 'x'.repeat(20000);
        function inner(x) {
          for (let i = 0; i < 3000; i++) x = (x * 3 + i) & 0xffff;
          return x + text.lastIndexOf('z');
        }
        function outer(x) {
          return inner(x) + 1;
        }
        %PrepareFunctionForOptimization(inner); %PrepareFunctionForOptimization(outer); outer(1); outer(2);
        %OptimizeMaglevOnNextCall(outer);
        for (const end = process.cpuUsage().user + 4e5; process.cpuUsage().user < end; ) outer(3);";
    sandbox.write("app.js", script);
    let run = sandbox
        .record("", words![node(23), "--allow-natives-syntax", "--no-turbofan", "--no-use-osr", "app.js"]);
    assert!(run.stacks.ms_through(&["outer", "inner"]) > 20.0, "{}", run.summary);
    let profile = sandbox.profile();
    let inlined = profile.frames.values().filter(|frame| frame.inlining.is_some());
    let lines =
        inlined.filter(|frame| profile.functions[frame.function].name == "inner").map(|frame| frame.line);
    assert_eq!(BTreeSet::from_iter(lines), [Some(4)].into());
    assert!(run.stacks.ms_through(&["outer", "[outer, or inlined inner]"]) > 20.0, "{}", run.summary);
    assert!(run.report.self_ms("outer") < 10.0, "{}", run.summary);
}

#[test]
fn a_large_file_has_its_lines_although_the_program_ends_before_its_text_is_copied() {
    let sandbox = Sandbox::new();
    let padding = format!("// {}é\n", "x".repeat(995)).repeat(20_000);
    let file = sandbox.write("app.js", format!("{padding}function hot() {{\n{SPIN}\n}}\nhot();"));
    let report = sandbox.record("--rate 200", words![node(24), "app.js"]).report;
    assert_eq!(rows_named(&report, "hot"), [json!([file, 20_001, 20_002])]);
}

#[test]
fn scripts_whose_text_is_lost_keep_their_functions_apart_and_get_a_warning() {
    let script = format!(
        "const run = (end) => eval(`(() => {{ {SPIN} }})(); (() => {{ {SPIN} }})(); // ${{'x'.repeat(1e7)}}${{end}}`);
         run(1); run(2);"
    );
    // Neither text fits the ring, which a stopped recorder does not empty.
    let with_recorder_stopped = "kill -STOP $PPID; \"$@\"; kill -CONT $PPID";
    let run = Sandbox::new()
        .record("--rate 500", words!["sh", "-c", with_recorder_stopped, "sh", node(24), "-e", script]);
    let hot = run.report.rows("functions").iter().filter(|row| number(&row["total_ms"]) > 50.0);
    let lost = Vec::from_iter(hot.filter(|row| row["name"] == "(anonymous)" && row["line"].is_null()));
    let files = BTreeSet::from_iter(lost.iter().map(|row| row["file"].as_str().unwrap()));
    assert_eq!((lost.len(), files.len()), (4, 2), "{}", run.summary);
    assert_contains(&run.summary, "has no lines, because");
}

#[test]
fn a_map_in_the_middle_of_a_bundle_is_not_applied_to_the_rest() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "vendor.map",
        json!({ "version": 3, "sources": ["vendor.ts"], "mappings": "AAAA;AACA" }).to_string(),
    );
    let file = sandbox
        .write("app.js", format!("function hot() {{\n{SPIN}\n}}\n//# sourceMappingURL=vendor.map\nhot();"));
    assert_eq!(
        rows_named(&sandbox.record("", words![node(24), "app.js"]).report, "hot"),
        [json!([file, 1, 2])]
    );
}

#[test]
fn a_name_that_fits_a_file_by_chance_keeps_the_lines_of_its_own_text() {
    let sandbox = Sandbox::new();
    sandbox.write("index.js", "// Something else.\n".repeat(9));
    for name in ["index.js", "webpack://app/./index.js"] {
        let source = format!("\nfunction hot() {{\n{SPIN}\n}} hot()\n//# sourceURL={name}");
        let run = sandbox.record("", words![node(24), "-e", format!("eval({source:?})")]);
        assert_eq!(rows_named(&run.report, "hot"), [json!([name, 2, 3])]);
        assert_eq!(run.report.0["warnings"], json!([]));
    }
}

#[test]
fn with_no_source_a_data_url_leaves_none_of_its_text() {
    let sandbox = Sandbox::new();
    let script = format!(
        "import('data:text/javascript,function hot() {{ {SPIN} }} hot(`secret`)'.replace(/secret/, 'k3y'))"
    );
    sandbox.write("app.js", script);
    assert!(sandbox.record("--no-source", words![node(24), "app.js"]).report.total_ms("hot") > 50.0);
    assert!(!format!("{:?}", sandbox.profile()).contains("k3y"));
}
