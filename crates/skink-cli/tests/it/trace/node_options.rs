//! Node.js keeps the options, the environment and the threads that it has without Skink.

use super::*;

/// Writes scripts that add their names to `preloads`, each in a call of `preload`, and an `app.js` that prints those.
fn with_preloads() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["first", "second", "own", "argument"] {
        let script = format!(
            "function preload() {{ (globalThis.preloads ??= []).push('{name}', process.execArgv.length); }} preload();"
        );
        sandbox.write(&format!("{name}.js"), script);
    }
    sandbox.write(
        "app.js",
        "function app() { console.log(`${globalThis.preloads?.[0]}|${process.env.NODE_OPTIONS}`); } app();",
    );
    sandbox.write("first.env", "NODE_OPTIONS=--require=./first.js # A comment\n");
    sandbox
}

/// Node.js with these arguments, and with `NODE_OPTIONS` in its real environment.
fn with_variable(options: &str, major: u32, arguments: &[&str]) -> Vec<OsString> {
    with(&["env".into(), format!("NODE_OPTIONS={options}").into()], &with(&node(major), arguments))
}

#[test]
fn an_env_file_gives_its_node_options() {
    let sandbox = with_preloads();
    sandbox.write("second.env", "NODE_OPTIONS=--bad\r\nexport NODE_OPTIONS=\"-r ./second.js\"\r\n");
    sandbox.write("other.env", "# NODE_OPTIONS=--bad\nTEXT='one\nNODE_OPTIONS=--bad\n'\n");
    sandbox.write("empty.env", "NODE_OPTIONS=\n");
    for major in [20, 26] {
        for (arguments, expected) in [
            ("--env-file=first.env app.js", "first|--require=./first.js\n"),
            ("--env-file-if-exists first.env app.js", "first|--require=./first.js\n"),
            (
                "--env-file=first.env --env-file second.env --env-file=other.env app.js",
                "second|-r ./second.js\n",
            ),
            ("--env-file=first.env --env-file=empty.env app.js", "undefined|\n"),
            ("--env-file=other.env app.js", "undefined|undefined\n"),
            ("app.js --env-file=first.env", "first|undefined\n"),
            ("app.js -- --env-file=first.env", "undefined|undefined\n"),
        ] {
            let words: Vec<_> = arguments.split(' ').collect();
            let run = sandbox.trace_unnoticed("", &with(&node(major), &words));
            assert_eq!((run.stdout.as_str(), run.report.calls("app")), (expected, 1), "{major} {arguments}");
        }
        // The real environment takes precedence, even if the variable is empty.
        for (options, expected) in [("-r ./own.js", "own|-r ./own.js\n"), ("", "undefined|\n")] {
            let target = with_variable(options, major, &["--env-file=first.env", "app.js"]);
            let run = sandbox.trace_unnoticed("", &target);
            assert_eq!((run.stdout.as_str(), run.report.calls("app")), (expected, 1), "{major} {options}");
        }
    }
}

#[test]
fn options_that_rule_out_the_loader_hold_and_give_a_warning() {
    let sandbox = with_preloads();
    sandbox.write("strict.env", "NODE_OPTIONS=--permission --allow-fs-read=*\n");
    sandbox.write("node.config.json", r#"{ "nodeOptions": { "require": ["./second.js"] } }"#);
    for (script, expected, warning) in [
        ("\"$0\" --env-file=strict.env -p 'typeof process.permission'", "object\n", "with --permission."),
        (
            "\"$0\" -e 'new worker_threads.Worker(`console.log(1)`, { eval: true, execArgv: [`--no-addons`] })'",
            "1\n",
            "A worker cannot be traced with --no-addons.",
        ),
        (
            "cat first.env | \"$0\" --env-file=/dev/stdin app.js",
            "first|--require=./first.js\n",
            "only be read once",
        ),
        (
            "\"$0\" --no-warnings --experimental-default-config-file app.js",
            "second|undefined\n",
            "the nodeOptions in node.config.json",
        ),
    ] {
        let run = sandbox.trace_unnoticed("", &with(&["sh".into(), "-c".into(), script.into()], &node(24)));
        assert_eq!(run.stdout, expected);
        assert_contains(&run.summary, warning);
    }
}

#[test]
fn workers_get_their_own_options_and_are_traced() {
    let sandbox = with_preloads();
    sandbox.copy("worker_options.js", "main.js");
    // Only a whole process can have `--title`.
    for (major, options) in [(20, "-r ./first.js --title=app"), (22, ""), (26, "-r ./first.js --title=app")] {
        let run =
            sandbox.trace_unnoticed("", &with_variable(options, major, &["-r", "./second.js", "main.js"]));
        assert_contains(
            &run.stdout,
            r#"both [["own",2,"argument",2],["-r","./argument.js"],["-r ./own.js"]]"#,
        );
        assert_eq!(run.report.calls("show"), 35, "{major}");
        let preloads = run.report.traced().filter(|row| row["name"] == "preload");
        let printed = run.stdout.lines().filter(|line| !line.starts_with("end ")).map(|line| {
            ["\"first\"", "\"second\"", "\"own\"", "\"argument\""]
                .iter()
                .filter(|name| line.contains(**name))
                .count()
        });
        assert_eq!(
            preloads.map(|row| row["calls"].as_u64().unwrap()).sum::<u64>(),
            printed.sum::<usize>() as u64
        );
    }
}

#[test]
fn es_modules_are_traced_without_another_thread() {
    let sandbox = Sandbox::new();
    sandbox.write("leaf.mjs", "export function leaf() {}");
    sandbox.write("data.json", "1");
    sandbox.write(
        "main.mjs",
        "import { readFileSync } from 'node:fs'; import { Worker } from 'node:worker_threads';
        import { leaf } from './leaf.mjs'; import data from './data.json' with { type: 'json' };
        leaf(), console.log(data, new TextDecoder().decode(readFileSync(new URL('leaf.mjs', import.meta.url))));
        console.log(new Worker('', { eval: true }).threadId);",
    );
    for major in [20, 21, 22, 23, 24, 25, 26] {
        let run = sandbox.trace_unnoticed("", &with(&node(major), &["--no-warnings", "main.mjs"]));
        assert_eq!(
            (run.stdout.as_str(), run.report.calls("leaf")),
            ("1 export function leaf() {}\n1\n", 1),
            "{major}"
        );
    }

    sandbox.write("middle.mjs", "import { leaf } from './leaf.mjs'; leaf();");
    sandbox.write("requires.cjs", "require('./middle.mjs');");
    for arguments in [["--no-harmony-sharedarraybuffer", "middle.mjs"], ["--no-warnings", "requires.cjs"]] {
        let run = sandbox.trace_unnoticed("", &with(&node(20), &arguments));
        assert_eq!(run.report.calls("leaf"), 1, "{arguments:?}");
    }
}

#[test]
fn typescript_is_traced_in_a_package_without_a_type() {
    let sandbox = Sandbox::new();
    sandbox.write("shapes.ts", "export function area(side: number) { return side ** 2; } area(2);");
    sandbox.write("main.mjs", "import './shapes.ts';");
    for (major, file) in [(23, "shapes.ts"), (23, "main.mjs"), (26, "shapes.ts")] {
        let run = sandbox.trace_unnoticed("", &with(&node(major), &["--no-warnings", file]));
        assert_eq!(run.report.calls("area"), 1, "{major} {file}");
    }
}
