//! The pages, in Chromium, and the viewer in Firefox too. Each script in `programs/page` drives one and asserts what it shows.

mod regression_pages;
mod server;

use std::fs;

use serde_json::{Value, json};
use skink_stats::simulate::{Benchmark, Machine};
use xtask::tools;

use crate::support::{Sandbox, assert_contains, example, number, program, succeed, text, words};

const HOSTILE: &str = "</script><img src=x onerror=alert(1)><!-- ;\"'`${x}` \n\u{1b}[2J\u{2028}";

fn drive(sandbox: &Sandbox, script: &str, arguments: &[&str]) {
    let mut node = sandbox.command(tools::node(24));
    node.arg(program("page").join(script)).args(arguments).env("PUPPETEER", tools::puppeteer());
    succeed(node.env("PLAYWRIGHT", tools::web("playwright-core/index.mjs")).env("HOME", sandbox.root()));
}

fn skink(sandbox: &Sandbox, line: &str) -> String {
    let output = sandbox.skink(&Vec::from_iter(line.split(' '))).output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{line}: {}", text(&output.stderr));
    text(&output.stdout)
}

/// Writes the page of TypeScript's compiler, with a package of the user's own, and the reports to compare it with.
fn record_the_compiler(sandbox: &Sandbox) {
    // The compiler is too well tuned to be sure of a finding, so a slow module is loaded first. It runs for longer
    // than the example, so that it keeps a notable share however much the compiler suffers from a busy machine. The
    // comments push the lines that matter out of the source pane's first screen.
    let comments = "  // A long comment.\n".repeat(60);
    let source = fs::read_to_string(example("slow/many-shapes/slow.js")).unwrap();
    let source = source.replace("40000", "160000").replace("sum = 0;\n", &format!("sum = 0;\n{comments}"));
    let hottest = "for (let step = 0; step < 1e8; step++) sum = (sum + step) | 0; // <- hottest";
    let late = format!("function spinLate(sum) {{\n{comments}  {hottest}\n  return sum;\n}}\nspinLate(0);\n");
    sandbox.write("package.json", r#"{ "name": "shop" }"#);
    let slow = words![tools::node(24), "--require", sandbox.write("slow.js", source + &late)];
    succeed(sandbox.recorder("--quiet", slow).args(tools::tsc_arguments()));
    skink(sandbox, "view --html page.html");
    for (name, options) in
        [("all", "--js-only"), ("range", "--from 0.5s --to 1.5s"), ("packages", "--js-only --by package")]
    {
        sandbox.write(&format!("{name}.json"), skink(sandbox, &format!("report --json {options}")));
    }
}

/// Writes the pages and reports of `calls.js`.
fn trace_and_profile_calls(sandbox: &Sandbox) {
    let script = program("page/calls.js");
    for (name, options) in [("trace", ""), ("short-log", "--log-limit 3"), ("counts", "--counts")] {
        let mut tracer = sandbox.skink(&["trace", "-o", name]);
        succeed(tracer.args(options.split_whitespace()).arg("--").args(words![tools::node(24), &script]));
        skink(sandbox, &format!("view {name} --html {name}.html"));
    }
    let log = skink(sandbox, "report trace --json --log");
    let calls: Value = serde_json::from_str(&log).unwrap();
    let spin = calls["log"].as_array().unwrap().iter().find(|call| call["name"] == "spin").unwrap();
    let start_ms = number(&spin["start_ms"]) as u64;
    let middle = format!("report trace --json --from {}ms --to {}ms", start_ms + 20, start_ms + 60);
    sandbox.write("log.json", log);
    sandbox.write("middle.json", skink(sandbox, &middle));
    sandbox.write("short-log.json", skink(sandbox, "report short-log --json"));

    succeed(
        sandbox.command(tools::node(24)).args(["--cpu-prof", "--cpu-prof-name=calls.cpuprofile"]).arg(script),
    );
    skink(sandbox, "view calls.cpuprofile --html cpuprofile.html");
}

/// One recording and one start of each browser serve all the checks, since those are what costs.
#[test]
fn the_viewer_works_in_both_browsers_on_a_laptop_and_a_phone() {
    let sandbox = Sandbox::new();
    record_the_compiler(&sandbox);
    trace_and_profile_calls(&sandbox);
    for browser in ["chromium", "firefox"] {
        drive(&sandbox, "viewer.mjs", &[browser]);
    }
}

#[test]
fn waits_have_their_kind_and_async_callers_can_be_hidden() {
    let sandbox = Sandbox::new();
    let script = "async function blocksLater() { await 0; Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500) }
                  (async function awaitsIt() { await blocksLater() })()";
    succeed(&mut sandbox.recorder("--quiet --wall", words![tools::node(24), "-e", script]));
    skink(&sandbox, "view --html page.html");
    drive(&sandbox, "awaits.mjs", &[]);
}

#[test]
fn the_timeline_has_the_curves_of_memory_and_the_source_has_bytes() {
    let sandbox = Sandbox::new();
    let script = words![tools::node(24), program(crate::memory_formats::PROGRAM)];
    succeed(&mut sandbox.recorder("--quiet --alloc", script));
    skink(&sandbox, "view --html time.html");
    skink(&sandbox, "view --measure live --html live.html");
    drive(&sandbox, "memory.mjs", &[]);
}

#[test]
fn a_route_or_a_request_filters_the_whole_page() {
    let sandbox = Sandbox::new();
    let script = words![tools::node(24), program("requests/waits.js"), "/own", "/quick", "/pool"];
    succeed(&mut sandbox.recorder("--quiet --requests", script));
    skink(&sandbox, "view --html page.html");
    drive(&sandbox, "requests.mjs", &[]);
}

#[test]
fn a_trace_shows_its_calls_and_a_difference_what_grew() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "app.js",
        "function leaf() {}\nfunction loop(count) { while (count--) leaf(); }\nloop(1234); leaf();",
    );
    succeed(sandbox.skink(&["trace", "--"]).args(words![tools::node(24), "app.js"]));
    skink(&sandbox, "view --html trace.html");
    sandbox.write(
        "before",
        "main (a.js:1);grew (a.js:5) 100000\nmain (a.js:1);same (a.js:9) 100000\nidle 1000\n",
    );
    sandbox.write(
        "after",
        "main (a.js:3);grew (a.js:7) 500000\nmain (a.js:3);same (a.js:11) 100000\nidle 1000\n",
    );
    skink(&sandbox, "diff before after --html diff.html");
    let heap = crate::units::with_heap_profile();
    skink(&heap, &format!("view --html {}", sandbox.path("heap.html").display()));
    drive(&sandbox, "others.mjs", &[]);
}

#[test]
fn a_hostile_name_stays_text_everywhere() {
    let sandbox = Sandbox::new();
    let body = "{ for (const end = Date.now() + 300; Date.now() < end; ); /* </script><img src=x onerror=alert(1)> */ }";
    sandbox.write(
        "<img src=x>.js",
        format!("const methods = {{ {}() {body} }};\nObject.values(methods)[0]();", json!(HOSTILE)),
    );
    let summary = text(&succeed(&mut sandbox.recorder("", words![tools::node(24), "<img src=x>.js"])).stderr);
    let [report, tree, stacks] =
        ["report", "report --tree", "export --to collapsed"].map(|line| skink(&sandbox, line));
    for printed in [summary, report, tree, stacks] {
        assert_contains(&printed, "</script><img src=x onerror");
        assert!(!printed.contains(['\u{1b}', '\u{2028}']), "{printed}");
    }

    let values = Machine::new(1).series(&[(Benchmark::TWO_MODES, 40), (Benchmark::TWO_MODES.times(1.2), 40)]);
    let rows = values.iter().enumerate().map(
        |(index, value)| json!({ "name": HOSTILE, "revision": format!("{HOSTILE}{index}"), "value": value }),
    );
    sandbox.write("history.json", json!(Vec::from_iter(rows)).to_string());
    let results =
        Vec::from_iter(values.chunks(40).map(|times| json!({ "command": HOSTILE, "times": times })));
    sandbox.write("results.json", json!({ "results": results }).to_string());
    sandbox.write("little", "a 1\n");
    let pages = [
        "view --html",
        "diff little profile.json.gz --html",
        "alerts history.json --html",
        "compare results.json --html",
    ];
    let names = ["view.html", "diff.html", "alerts.html", "compare.html", "flame.svg"];
    for (line, name) in pages.into_iter().chain(["export --to svg -o"]).zip(names) {
        skink(&sandbox, &format!("{line} {name}"));
    }
    assert_contains(&fs::read_to_string(sandbox.path("compare.html")).unwrap(), "Both modes moved");
    drive(&sandbox, "hostile.mjs", &names);
}
