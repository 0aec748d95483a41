//! `report --by`, the folding of Node's own frames, and the summary that adapts.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;
use xtask::tools::node;

use crate::support::*;

/// Writes a package whose loading is nearly all compiling: it has `size` functions, and never calls them.
fn write_package(sandbox: &Sandbox, name: &str, size: usize, is_module: bool, start: &str) {
    let folder = format!("node_modules/{name}");
    fs::create_dir_all(sandbox.path(&folder)).unwrap();
    let kind = if is_module { "module" } else { "commonjs" };
    sandbox
        .write(&format!("{folder}/package.json"), format!(r#"{{"type": "{kind}", "exports": "./main.js"}}"#));
    let functions = (0..size)
        .map(|index| format!("function f{index}(a) {{ {} }}\n", "a = [a, { a }, a + 1];".repeat(40)));
    sandbox.write(&format!("{folder}/main.js"), start.to_owned() + &String::from_iter(functions));
}

/// Returns the depth and the total time of each module in `node_modules`, by its package.
fn modules(sandbox: &Sandbox) -> Vec<(String, u64, f64)> {
    let row = |row: &Value| {
        let package = row["name"].as_str()?.split_once("node_modules/")?.1.strip_suffix("/main.js")?;
        Some((package.to_owned(), row["depth"].as_u64()?, number(&row["total_ms"])))
    };
    sandbox.report("--by module").rows("groups").iter().filter_map(row).collect()
}

#[test]
fn modules_have_their_compiling_and_lie_under_whoever_loaded_them() {
    for (major, is_module) in [(20, false), (24, false), (20, true), (24, true)] {
        let sandbox = Sandbox::new();
        let load = |name: &str| {
            if is_module { format!("import '{name}';\n") } else { format!("require('{name}');\n") }
        };
        write_package(&sandbox, "large", 4000, is_module, "");
        write_package(&sandbox, "@scope/small", 300, is_module, &load("inner"));
        write_package(&sandbox, "inner", 1200, is_module, "");
        let script = sandbox
            .write(if is_module { "app.mjs" } else { "app.cjs" }, load("@scope/small") + &load("large"));
        let run = sandbox.record("--rate 4000", words![node(major), script]);
        let modules = modules(&sandbox);
        let tree = Vec::from_iter(modules.iter().map(|(name, depth, _)| (name.as_str(), *depth)));
        assert_eq!(
            tree,
            [("large", 1), ("@scope/small", 1), ("inner", 2)],
            "Node.js {major}: {}",
            run.summary
        );
        assert!(modules[0].2 > run.report.total_ms_of_all() / 4.0, "{modules:?}\n{}", run.summary);

        let tree = text(&succeed(&mut sandbox.skink(&["report", "--tree", "--js-only"])).stdout);
        assert!(
            tree.contains("[loading]  node_modules/large/main.js") && !tree.contains("node:internal/modules"),
            "{tree}"
        );
        assert_contains(
            &text(&succeed(&mut sandbox.skink(&["report", "--tree", "--internals"])).stdout),
            "node:internal/modules",
        );
        assert!(is_module || sandbox.stacks("").ms_through(&["[loading]", "(top level)", "[loading]"]) > 0.0);
        if has_perf_events() {
            assert_contains(&run.summary, "Module, under the one that loaded it");
            assert_contains(&run.summary, "Next: skink report --by module");
        }
    }
}

#[test]
fn packages_add_up_their_functions_and_lead_a_flat_summary() {
    let sandbox = Sandbox::new();
    let functions = (0..30).map(|index| format!("function f{index}(x) {{ for (let i = 0; i < 20000; i++) x = Math.imul(x, x) + {index} | 0; return x; }}"));
    let library = format!(
        "const all = [{}];\nmodule.exports = (x) => all.reduce((x, f) => f(x), x);",
        Vec::from_iter(functions).join(",\n")
    );
    for folder in ["node_modules/@scope/rules", "parts/own"] {
        fs::create_dir_all(sandbox.path(folder)).unwrap();
        sandbox.write(&format!("{folder}/index.js"), &library);
    }
    sandbox.write("package.json", r#"{"name": "shop"}"#);
    sandbox.write("parts/own/package.json", "\u{feff}{\"name\": \"@shop/own\"}");
    sandbox.write("app.js", "const [a, b] = [require('@scope/rules'), require('./parts/own')];\nwhile (process.cpuUsage().user < 8e5) a(a(b(1)));");
    let run = sandbox.record("", words![node(24), "--no-turbo-inlining", "--no-maglev", "app.js"]);
    assert_contains(&run.summary, "Total  Package");
    fs::remove_file(sandbox.path("parts/own/package.json")).unwrap();

    let groups = |options: &str| {
        let row = |row: &Value| {
            (row["name"].as_str().unwrap().to_owned(), [&row["self_ms"], &row["total_ms"]].map(number))
        };
        BTreeMap::from_iter(sandbox.report(options).rows("groups").iter().map(row))
    };
    let (packages, files) = (groups("--by package"), groups("--by file"));
    for (package, file) in
        [("@scope/rules", "node_modules/@scope/rules/index.js"), ("@shop/own", "parts/own/index.js")]
    {
        let file = sandbox.path(file).display().to_string();
        let functions = run.report.rows("functions").iter().filter(|row| row["file"] == *file);
        assert_near(packages[package][0], functions.map(|row| number(&row["self_ms"])).sum(), 0.01);
        assert_eq!(packages[package], files[&file]);
        for filter in [format!("--package {package}"), format!("--file {file}")] {
            assert_eq!(sandbox.report(&filter).total_ms_of_all(), packages[package][1]);
        }
    }
    assert!(packages["shop"][1] >= packages["@scope/rules"][0] + packages["@shop/own"][0]);
    assert_near(packages.values().map(|[own, _]| own).sum(), run.report.total_ms_of_all(), 0.01);
    let by_total = sandbox.report("--sort total");
    assert!(by_total.rows("functions").is_sorted_by_key(|row| -number(&row["total_ms"])));
}

#[test]
fn many_processes_are_named_by_their_scripts_and_titles() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "job.js",
        "if (process.argv[2]) process.title = process.argv[2];\nwhile (process.cpuUsage().user < 2e5);",
    );
    sandbox.write(
        "main.js",
        "for (const title of [[], [], ['mailer']]) require('child_process').fork('job.js', title);",
    );
    let run = sandbox.record("", words![node(24), "main.js"]);
    assert_contains(&run.summary, "job.js (2 processes)");
    let names = |grouping| {
        Vec::from_iter(
            sandbox
                .report(grouping)
                .rows("groups")
                .iter()
                .map(|row| row["name"].as_str().unwrap().to_owned()),
        )
    };
    let mut processes =
        Vec::from_iter(names("--by process").iter().map(|name| name.split(" (").next().unwrap().to_owned()));
    processes.sort();
    assert_eq!(processes, ["job.js", "job.js", "mailer", "main.js"]);
    assert!(names("--by thread").iter().any(|name| name.ends_with(") of mailer")));
}

#[test]
fn a_module_that_a_required_one_imports_keeps_its_own_time_and_so_does_stripping_types() {
    let sandbox = Sandbox::new();
    sandbox.write("heavy.mjs", "while (process.cpuUsage().user < 2e5);");
    sandbox.write("middle.mjs", "import './heavy.mjs';");
    sandbox.write(
        "typed.mts",
        String::from_iter(
            (0..1500).map(|index| format!("export function f{index}(a: number): number {{ return a; }}\n")),
        ),
    );
    sandbox.write("my app.cjs", "require('./middle.mjs'); import('./typed.mts');");
    let run = sandbox.record("", words![node(24), "my app.cjs"]);
    let report = sandbox.report("--by module");
    let self_ms = |file: &str| -> f64 {
        report
            .rows("groups")
            .iter()
            .filter(|row| row["name"].as_str().unwrap().ends_with(file))
            .map(|row| number(&row["self_ms"]))
            .sum()
    };
    assert!(
        self_ms("heavy.mjs") > 50.0 && self_ms("heavy.mjs") > 3.0 * self_ms("middle.mjs"),
        "{}",
        report.0["groups"]
    );
    let stripping_ms = run.stacks.ms_through(&["processTypeScriptCode"]);
    assert!(
        stripping_ms > 0.0 && self_ms("typed.mts") >= 0.9 * stripping_ms,
        "{stripping_ms}: {}",
        report.0["groups"]
    );
}
