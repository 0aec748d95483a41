//! Real loaders, test runners and bundlers, which give the engine a text that is in no file.

use std::ffi::OsString;
use std::fs;

use serde_json::json;
use xtask::tools::{self, node};

use crate::support::*;

/// Each function's name, the line of its definition and its hot line.
type Expected = [(&'static str, u32, u32)];
const WORK: &Expected = &[("declared", 10, 12), ("assigned", 18, 20), ("total", 25, 27)];

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["work.ts", "decorated.ts", "module.js"] {
        sandbox.write(name, fs::read(program("loaders").join(name)).unwrap());
    }
    std::os::unix::fs::symlink(tools::loaders(), sandbox.path("node_modules")).unwrap();
    sandbox.write("package.json", r#"{ "name": "@shop/till" }"#);
    sandbox.write("main.ts", "import { run } from './work';\nrun();");
    sandbox
        .write("work.test.ts", "import { run } from './work';\ndeclare const test: any;\ntest('runs', run);");
    sandbox
}

/// An old target makes the compiler turn `async` functions into calls of its helpers.
fn configure(sandbox: &Sandbox, target: &str) {
    let options = json!({ "target": target, "module": "commonjs", "isolatedModules": true, "downlevelIteration": true });
    sandbox.write("tsconfig.json", json!({ "compilerOptions": options }).to_string());
}

fn command(arguments: &str) -> Vec<OsString> {
    std::iter::once(node(24).into()).chain(arguments.split(' ').map(OsString::from)).collect()
}

#[track_caller]
fn assert_as_written(sandbox: &Sandbox, arguments: &str, file: &str, expected: &Expected) {
    let run = sandbox.record("", &command(arguments));
    let file = sandbox.path(file);
    let own = run.report.rows("functions").iter().filter(|row| row["file"] == json!(file));
    let hot = own.filter(|row| number(&row["self_ms"]) > 25.0);
    let mut found = Vec::from_iter(hot.map(|row| json!([row["name"], row["line"], row["lines"][0]["line"]])));
    found.sort_by_key(|row| row[1].as_u64());
    assert_eq!(json!(found), json!(expected), "{arguments}\n{}", run.summary);

    let (source, saved) = (fs::read_to_string(&file).unwrap(), sandbox.profile().sources);
    for &(_, _, line) in expected {
        assert_eq!(saved[file.to_str().unwrap()][&line].1, source.lines().nth(line as usize - 1).unwrap());
    }
    let warnings = run.report.0["warnings"].to_string();
    assert!(!warnings.contains(sandbox.root().to_str().unwrap()), "{arguments}: {warnings}");
}

#[test]
fn tsx() {
    assert_as_written(&project(), "node_modules/tsx/dist/cli.mjs main.ts", "work.ts", WORK);
}

#[test]
fn ts_node_with_downlevelled_async_functions_and_decorators() {
    let (sandbox, ts_node) = (project(), "node_modules/ts-node/dist/bin.js --transpile-only");
    for target in ["es2022", "es2015"] {
        configure(&sandbox, target);
        assert_as_written(&sandbox, &format!("{ts_node} main.ts"), "work.ts", WORK);
    }
    // V8 names a function that is assigned to a prototype after both.
    configure(&sandbox, "es5");
    let on_prototype = [WORK[0], WORK[1], ("Till.total", 25, 27)];
    assert_as_written(&sandbox, &format!("{ts_node} main.ts"), "work.ts", &on_prototype);
    configure(&sandbox, "es2015");
    let decorated = [("Till", 8, 9), ("total", 13, 15), ("count", 19, 20)];
    assert_as_written(&sandbox, &format!("{ts_node} decorated.ts"), "decorated.ts", &decorated);
}

#[test]
fn ts_jest() {
    let sandbox = project();
    configure(&sandbox, "es2015");
    assert_as_written(&sandbox, "node_modules/jest/bin/jest.js --preset ts-jest --no-cache", "work.ts", WORK);
}

#[test]
fn vitest() {
    assert_as_written(&project(), "node_modules/vitest/vitest.mjs run --globals --no-cache", "work.ts", WORK);
}

#[test]
fn nodes_own_transform() {
    let sandbox = project();
    sandbox.write("main.ts", "import { run } from './work.ts';\nrun();");
    assert_as_written(&sandbox, "--no-warnings --experimental-transform-types main.ts", "work.ts", WORK);
}

#[test]
fn webpack_in_development_mode() {
    let sandbox = project();
    let main =
        "import other, { declared, keepBusy } from './module.js';\nkeepBusy(declared);\nkeepBusy(other);";
    sandbox.write("main.js", main);
    for devtool in ["", " --devtool eval-source-map"] {
        let build = command(&format!(
            "node_modules/webpack-cli/bin/cli.js ./main.js --mode development --target node{devtool}"
        ));
        succeed(sandbox.command(&build[0]).args(&build[1..]));
        assert_as_written(&sandbox, "dist/main.js", "module.js", &[("declared", 6, 12), ("default", 16, 18)]);
    }
}
