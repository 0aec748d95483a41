//! Programs that stand in the tracer's way.

use super::*;

#[test]
fn a_programs_own_module_hooks_see_its_text_and_what_they_make_is_traced() {
    let sandbox = Sandbox::new();
    sandbox.write("typed.mjs", "const made = () => VERSION; console.log(made(), made());");
    sandbox.write("own.mjs", "const readWhole = () => 1; readWhole();");
    let load = "function load(url, context, next) {
        const text = () => readFileSync(new URL(url), 'utf8');
        if (url.endsWith('own.mjs')) return { format: 'module', shortCircuit: true, source: text() };
        const change = (got) => ({ ...got, source: String(got.source).replace('=> VERSION;', '=> 5;') });
        const got = next(url, context);
        return !url.endsWith('typed.mjs') ? got : got.then ? got.then(change) : change(got);
    }";
    sandbox.write("hooks.mjs", format!("import {{ readFileSync }} from 'node:fs'; export {load}"));
    sandbox.write("main.mjs", "await import('./typed.mjs'); await import('./own.mjs');");
    sandbox.write(
        "async.mjs",
        "import { register } from 'node:module'; register('./hooks.mjs', import.meta.url);",
    );
    sandbox.write(
        "sync.mjs",
        "import { registerHooks } from 'node:module'; registerHooks(await import('./hooks.mjs'));",
    );
    for (major, option) in [
        (20, "--import=./async.mjs"),
        (22, "--import=./async.mjs"),
        (22, "--import=./sync.mjs"),
        (22, "--loader=./hooks.mjs"),
        (24, "--import=./async.mjs"),
        (26, "--import=./sync.mjs"),
    ] {
        let run =
            sandbox.trace_unnoticed("--counts", &with(&node(major), &["--no-warnings", option, "main.mjs"]));
        assert_eq!((run.report.calls("made"), run.report.calls("readWhole")), (2, 1), "{major} {option}");
    }
}

#[test]
fn scopes_prototypes_and_workers_options_keep_their_meaning() {
    let sandbox = Sandbox::new();
    let script = "const { Worker, isMainThread, workerData } = require('worker_threads');
        Object.defineProperty(Object.prototype, 'spent', { set() { console.log('setter') } });
        const scope = new Proxy({}, { has: () => true, get: (_, name) => (name === 'x' ? 3 : undefined) });
        function scoped() { with (scope) return (() => x)() }
        async function waits() { with (scope) return await x }
        async function plain() {}
        if (isMainThread) {
            plain(), waits().then((value) => console.log(scoped(), value));
            new Worker(__filename, new (class { #data = 8; get workerData() { return this.#data } env = {} })());
        } else console.log(workerData);";
    let run = sandbox.trace_unnoticed("", &with(&node(24), &[sandbox.write("main.js", script)]));
    assert_eq!((run.stdout.as_str(), run.report.calls("scoped")), ("3 3\n8\n", 1));
    assert_contains(&run.summary, "`with`");
}

#[test]
fn a_call_that_is_left_without_a_probe_is_not_the_caller_of_later_events() {
    let sandbox = Sandbox::new();
    // The module exports `f`, which traps.
    let script = "process.on('uncaughtException', () => {});
        const bytes = [0,97,115,109,1,0,0,0, 1,4,1,96,0,0, 3,2,1,0, 7,5,1,1,102,0,0, 10,5,1,3,0,0,11];
        const { f } = new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array(bytes))).exports;
        function handler(twice) { function twice() {} const value = null.x }
        function later() {}
        [handler, later, f, later].forEach((event, index) => setTimeout(event, 20 * index));";
    for mode in MODES {
        let run = sandbox.trace_unnoticed(mode, &with(&node(24), &[sandbox.write("main.js", script)]));
        assert_eq!(run.report.callers("later"), [("nobody", 2)]);
    }
}

#[test]
fn code_that_runs_before_libc_does_no_harm() {
    let sandbox = Sandbox::new();
    let source = r#"static int chosen(void) { return 0; }
        static void *resolve(void) { return chosen; }
        int picked(void) __attribute__((ifunc("resolve")));
        static void early(void) {}
        __attribute__((section(".preinit_array"))) void (*first)(void) = early;
        int main(void) { return picked(); }"#;
    succeed(
        sandbox.command("gcc").args(["-g", "-finstrument-functions"]).arg(sandbox.write("main.c", source)),
    );
    assert_eq!(sandbox.trace_unnoticed("", &["./a.out"]).report.callers("chosen"), [("main", 1)]);
}
