//! Code that `node:vm` runs, and the test runners that use it.

use std::fs;

use serde_json::json;

use super::*;

#[track_caller]
fn assert_rows(sandbox: &Sandbox, report: &Report, expected: &[(&str, &str, Option<u32>, u64)]) {
    for &(name, file, line, calls) in expected {
        let file = json!(sandbox.path(file));
        let rows = report.traced().filter(|row| row["name"] == name && row["file"] == file);
        let found = Vec::from_iter(rows.map(|row| json!([row["line"], row["calls"]])));
        assert_eq!(found, [json!([line, calls])], "{name} in {file}: {:?}", report.names());
    }
}

#[test]
fn every_way_of_compiling_is_traced_and_sees_nothing() {
    for (major, mode) in [20, 21, 22, 23, 24, 25, 26].into_iter().zip(MODES.into_iter().cycle()) {
        let sandbox = Sandbox::new();
        sandbox.copy("contexts.js", "contexts.js");
        let file = sandbox.write("transformed.js", "(function moved() {})()");
        fs::File::open(file).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        let target = with(&node(major), &["--no-warnings", "--experimental-vm-modules", "contexts.js"]);
        // The traced run comes first, so the other one reads the cached data that it has made.
        let Traced { report, stdout, summary, status } =
            sandbox.trace(&format!("{mode} --exclude excluded.js"), &target);
        let plain = succeed(sandbox.command(&target[0]).args(&target[1..]));
        assert_eq!((status, &stdout), (Some(0), &text(&plain.stdout)), "Node.js {major}: {summary}");
        for part in ["offset.js:11:29)", "[ 2, 30, 'sites' ]", "false 7\nfalse 8\n42\n"] {
            assert_contains(&stdout, part);
        }
        let expected = [
            ("here", "here.js", Some(1), 2),
            ("(top level)", "again.js", Some(1), 3),
            ("again", "again.js", Some(1), 3),
            ("plus", "function.js", Some(1), 1),
            ("fail", "offset.js", Some(11), 1),
            ("cached", "cached.js", Some(1), 1),
            ("(top level)", "body.js", Some(1), 1),
            ("(top level)", "plain.js", Some(1), 1),
            ("plain", "plain.js", Some(2), 1),
            ("moved", "transformed.js", None, 1),
            ("mapped", "written.ts", Some(5), 1),
            ("twice", "module.mjs", Some(1), 1),
            ("imports", "importing.js", Some(1), 1),
        ];
        assert_rows(&sandbox, &report, &expected);
        assert_eq!(report.function("fail")["column"], 18);
        // Neither an exception nor a timeout has left a call open.
        assert_eq!(report.function("afterErrors")["callers"][0]["file"], json!(sandbox.path("contexts.js")));
        assert_eq!(report.callers("afterErrors"), [("(top level)", 1)]);
        for name in ["shadowed", "nameless", "dependency", "excluded"] {
            assert!(!report.names().contains(&name), "{name}");
        }
        assert_eq!(report.0["trace"]["untraced_dependencies"], 1);
        assert_contains(&report.0["warnings"].to_string(), "bytecode.js ran untraced");
    }
}

#[test]
fn samples_join_the_functions_of_another_context() {
    let sandbox = Sandbox::new();
    let main = "const text = `const first = () => {}; function spin(ms) { for (const end = now() + ms; now() < end; ); } spin(100)`;
        const now = () => process.cpuUsage().user / 1000;
        require('vm').runInNewContext(text, { now }, { filename: __dirname + '/spin.js', lineOffset: 4, columnOffset: 2 });";
    let report =
        sandbox.trace_unnoticed("--counts", &with(&node(24), &[sandbox.write("main.js", main)])).report;
    assert_rows(&sandbox, &report, &[("spin", "spin.js", Some(5), 1)]);
    assert_eq!(report.names().iter().filter(|&&name| name == "spin").count(), 1);
    assert!(report.total_ms("spin") > 20.0, "{}", report.function("spin"));
}

#[test]
fn v8s_coverage_keeps_its_offsets() {
    let sandbox = Sandbox::new();
    let main = "const session = new (require('inspector').Session)(); session.connect();
        session.post('Profiler.enable'); session.post('Profiler.startPreciseCoverage', { detailed: true });
        require('vm').runInThisContext('function used() {} function unused() {} used()', 'covered.js');
        session.post('Profiler.takePreciseCoverage', (_, { result }) =>
          console.log(JSON.stringify(result.find(({ url }) => url === 'covered.js').functions)));";
    let traced = sandbox.trace_unnoticed("", &with(&node(24), &[sandbox.write("main.js", main)]));
    assert_contains(&traced.stdout, r#""startOffset":19,"endOffset":39,"count":0"#);
    assert_contains(&traced.summary, "Code that vm runs was not traced");
}

/// The types and the blank lines make each compiler move the functions.
const CART: &str = "interface Item {
  price: number;
}

export function total(items: Item[]): number {
  return items.reduce(add, 0);
}


const add = (sum: number, item: Item): number => sum + item.price;

export async function pay(items: Item[]): Promise<number> {
  await new Promise((resolve) => setTimeout(resolve, 30));
  return total(items);
}
";

/// Each snapshot's call has probes before it in its line.
const CART_TEST: &str = "import { pay, total } from './cart';

test('pays', async function pays() {
  for (let round = 0; round < 100; round++) total([{ price: 1 }, { price: 2 }]);
  expect(await pay([{ price: 5 }])).toMatchInlineSnapshot();
  expect([1].map((one) => one + 1)[0]).toMatchInlineSnapshot();
});
";

fn trace_cart(arguments: &str) -> (Sandbox, Traced) {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(tools::loaders(), sandbox.path("node_modules")).unwrap();
    let jest =
        json!({ "preset": "ts-jest", "cacheDirectory": "cache", "coverageReporters": ["json-summary"] });
    sandbox.write("package.json", json!({ "jest": jest }).to_string());
    let options = json!({ "target": "es2022", "module": "commonjs", "isolatedModules": true });
    sandbox.write("tsconfig.json", json!({ "compilerOptions": options }).to_string());
    let cart = sandbox.write("cart.ts", CART);
    fs::File::open(cart).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let test = sandbox.write("cart.test.ts", CART_TEST);

    let traced = sandbox.trace("", &with(&node(24), &Vec::from_iter(arguments.split(' '))));
    assert_eq!(traced.status, Some(0), "{}{}", traced.stdout, traced.summary);
    let written =
        CART_TEST.replacen("Snapshot()", "Snapshot(`5`)", 1).replacen("Snapshot()", "Snapshot(`2`)", 1);
    assert_eq!(fs::read_to_string(test).unwrap(), written);
    let report = &traced.report;
    let expected = [
        ("(top level)", "cart.ts", Some(1), 1),
        ("total", "cart.ts", Some(5), 101),
        ("add", "cart.ts", Some(10), 201),
        ("pay", "cart.ts", Some(12), 1),
        ("(anonymous)", "cart.ts", Some(13), 1),
    ];
    assert_rows(&sandbox, report, &expected);
    assert_eq!(report.traced().filter(|row| row["file"] == json!(sandbox.path("cart.ts"))).count(), 5);
    assert_eq!(report.callers("total"), [("pay", 1), ("pays", 100)]);
    assert!(number(&report.function("pay")["elapsed"]["worst_ms"]) > 25.0);
    (sandbox, traced)
}

#[test]
fn jests_tests_are_traced_and_keep_their_snapshots_and_coverage() {
    let (sandbox, traced) = trace_cart("node_modules/jest/bin/jest.js --ci=false --coverage");
    assert_rows(&sandbox, &traced.report, &[("pays", "cart.test.ts", Some(3), 1)]);
    let summary = fs::read(sandbox.path("coverage/coverage-summary.json")).unwrap();
    let functions = &serde_json::from_slice::<Value>(&summary).unwrap()["total"]["functions"];
    assert_eq!([&functions["covered"], &functions["total"]], [4, 4]);
}

#[test]
fn vitests_tests_are_traced_and_keep_their_snapshots() {
    for pool in ["forks", "vmThreads"] {
        trace_cart(&format!(
            "node_modules/vitest/vitest.mjs run --globals --no-cache --update --pool {pool}"
        ));
    }
}
