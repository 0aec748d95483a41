//! TypeScript, through real compilers and minifiers.

use std::fs;
use std::net::TcpListener;

use serde_json::json;
use xtask::tools;

use crate::support::{Report, Sandbox, assert_contains, program, succeed, text, words};

const FUNCTIONS: [(&str, &str, u32); 5] = [
    ("Ledger", "ledger.ts", 9),
    ("reconcile", "ledger.ts", 13),
    ("checksum", "ledger.ts", 20),
    ("revenue", "ledger.ts", 26),
    ("keepBusy", "main.ts", 7),
];

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["main.ts", "ledger.ts"] {
        sandbox.write(name, fs::read(program("typescript").join(name)).unwrap());
    }
    sandbox
}

fn esbuild(sandbox: &Sandbox, options: &str) {
    let mut command = sandbox.command(tools::web("@esbuild/linux-x64/bin/esbuild"));
    succeed(
        command
            .args(["main.ts", "--bundle", "--charset=utf8", "--outfile=out/app.js"])
            .args(options.split(' ')),
    );
}

fn record(sandbox: &Sandbox, script: &str) -> Report {
    succeed(&mut sandbox.recorder("--quiet --ics", words![tools::node(24), script]));
    sandbox.report("")
}

#[track_caller]
fn assert_original(sandbox: &Sandbox, report: &Report) {
    for (name, file, line) in FUNCTIONS {
        let function = report.function(name);
        assert_eq!(json!([function["file"], function["line"]]), json!([sandbox.path(file), line]), "{name}");
    }
    assert!(!report.0["warnings"].to_string().contains("source map"), "{}", report.0["warnings"]);
}

#[track_caller]
fn assert_lines_and_findings(sandbox: &Sandbox, report: &Report) {
    assert_original(sandbox, report);
    assert_eq!(report.function("reconcile")["lines"][0]["line"], 15);
    let findings = sandbox.explain_json(&[]);
    let finding = findings.rows("findings").iter().find(|it| it["kind"] == "megamorphic").expect("a finding");
    assert_eq!(json!([finding["function"], finding["line"], finding["column"]]), json!(["revenue", 28, 78]));
    assert_contains(finding["source"].as_str().unwrap(), "// megamorphic");
}

#[test]
fn typescripts_external_maps_give_its_lines() {
    let sandbox = project();
    let options = "main.ts --outDir out --sourceMap --target es2022 --module commonjs --noCheck --noLib";
    sandbox
        .command(tools::node(24))
        .arg(&tools::tsc_arguments()[0])
        .args(options.split(' '))
        .output()
        .unwrap();
    assert_lines_and_findings(&sandbox, &record(&sandbox, "out/main.js"));
}

#[test]
fn a_minified_bundle_has_its_names_in_samples_markers_and_traces() {
    let sandbox = project();
    esbuild(&sandbox, "--minify --sourcemap=inline");
    ["main.ts", "ledger.ts"].iter().for_each(|name| fs::remove_file(sandbox.path(name)).unwrap());
    let report = record(&sandbox, "out/app.js");
    assert_lines_and_findings(&sandbox, &report);
    let is_mains = |row: &&serde_json::Value| {
        row["name"] == "(top level)" && row["file"] == json!(sandbox.path("main.ts"))
    };
    assert_eq!(
        report.rows("functions").iter().find(is_mains).expect("its top level")["lines"][0]["line"],
        12
    );
    let profile = sandbox.profile();
    assert!(
        profile
            .threads
            .iter()
            .flat_map(|thread| &thread.markers)
            .any(|marker| marker.detail(&profile.functions).starts_with("checksum in "))
    );

    for options in [&["trace"][..], &["trace", "--counts"]] {
        succeed(sandbox.skink(options).args(words!["--", tools::node(24), "out/app.js"]));
        let report = sandbox.report("");
        assert_original(&sandbox, &report);
        assert_eq!(report.function("keepBusy")["calls"], 4);
    }
}

#[test]
fn a_function_whose_name_a_minifier_dropped_gets_it_back() {
    let sandbox = Sandbox::new();
    let body = "{ let hash = 0; for (const end = Date.now() + 100; Date.now() < end; ) hash = (hash * 31 + 1) | 0; return hash; }";
    sandbox.write(
        "app.js",
        format!("function usedOnce(seed) {body}\nconsole.log([1].map(usedOnce), [2].map((seed) => {body}));"),
    );
    let options = "app.js --toplevel --compress --mangle --source-map url=min.js.map --output min.js";
    succeed(sandbox.command(tools::node(24)).arg(tools::web("terser/bin/terser")).args(options.split(' ')));
    assert!(!fs::read_to_string(sandbox.path("min.js")).unwrap().contains("usedOnce"));
    let report = record(&sandbox, "min.js");
    let own = report.rows("functions").iter().filter(|row| row["file"] == json!(sandbox.path("app.js")));
    let mut found =
        Vec::from_iter(own.map(|row| format!("{} {}", row["name"].as_str().unwrap(), row["line"])));
    found.sort();
    assert_eq!(found, ["(anonymous) 2", "(top level) 1", "usedOnce 1"]);
}

#[test]
fn an_arrow_function_is_not_named_after_the_first_function_in_it() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.ts",
        "(async () => { function helper() {} for (const end = Date.now() + 60; Date.now() < end; ); })();",
    );
    esbuild(&sandbox, "--sourcemap --tree-shaking=false");
    let report = record(&sandbox, "out/app.js");
    assert!(!report.names().contains(&"helper") && report.0.to_string().contains("main.ts"));
}

#[test]
fn a_source_is_a_url_and_the_comment_needs_no_space() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("my src")).unwrap();
    let loop_line = "  for (const end = Date.now() + 60; Date.now() < end; );";
    let file = sandbox.write("my src/größe.ts", format!("export function busy(): void {{\n{loop_line}\n}}"));
    sandbox.write("main.ts", "import { busy } from './my src/größe';\nbusy();");
    esbuild(&sandbox, "--sourcemap --sources-content=false");
    let script = fs::read_to_string(sandbox.path("out/app.js")).unwrap();
    sandbox.write("out/app.js", script.replace("//# source", "//#source"));
    let report = record(&sandbox, "out/app.js");
    assert_eq!(json!([report.function("busy")["file"], report.function("busy")["line"]]), json!([file, 1]));
    assert_eq!(sandbox.profile().sources[file.to_str().unwrap()][&2].1, loop_line);
}

#[test]
fn spidermonkey_has_them_too() {
    let sandbox = project();
    sandbox.write(
        "main.ts",
        fs::read_to_string(sandbox.path("main.ts"))
            .unwrap()
            .replace("process.cpuUsage().user", "1000 * Date.now()"),
    );
    esbuild(&sandbox, "--minify --sourcemap");
    succeed(&mut sandbox.recorder("--quiet", &["gjs", "out/app.js"]));
    assert_original(&sandbox, &sandbox.report(""));
}

#[test]
fn a_map_that_cannot_be_used_gives_a_warning_and_generated_positions() {
    let (sandbox, server) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let map = |mappings: &str| {
        json!({ "version": 3, "sources": ["a.ts"], "names": [], "mappings": mappings }).to_string()
    };
    sandbox.write("cut.map", &map("AAAA")[..20]);
    sandbox.write("index.map", map("AUAA"));
    sandbox.write("stale.map", map(&"AACA;".repeat(40)));
    succeed(sandbox.command("mkfifo").arg("pipe.map"));
    for (reference, complaint) in [
        ("gone.map", "is missing"),
        ("cut.map", "is broken"),
        ("index.map", "is broken"),
        ("stale.map", "is for another version"),
        ("pipe.map", "cannot be read"),
        ("data:application/json;base64,%%%", "is broken"),
        (&format!("http://{}/a.map", server.local_addr().unwrap()), "Skink fetches none"),
    ] {
        let script = "\nfunction busy() { for (const end = Date.now() + 60; Date.now() < end; ); }\nbusy();";
        sandbox.write("app.js", format!("{script}\n//# sourceMappingURL={reference}\r\n"));
        assert_contains(
            &text(&succeed(&mut sandbox.recorder("", words![tools::node(24), "app.js"])).stderr),
            complaint,
        );
        assert_eq!(sandbox.report("").function("busy")["file"], json!(sandbox.path("app.js")));
    }
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
}
