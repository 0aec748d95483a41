//! V8 runs as it does without Skink, and its own tools work beside it.

use std::fs;

use xtask::tools::node;

use crate::support::*;

/// Runs it plainly and recorded, and requires the same output.
#[track_caller]
fn record_with_same_output(sandbox: &Sandbox, target: &[std::ffi::OsString]) -> Recorded {
    let plain = succeed(sandbox.command(&target[0]).args(&target[1..]));
    let run = sandbox.record("", target);
    assert_eq!(run.stdout, text(&plain.stdout), "{target:?}");
    run
}

#[test]
fn code_caches_are_accepted() {
    let script = "const source = 'globalThis.answer = 42';
        if (!fs.existsSync('cache')) fs.writeFileSync('cache', new vm.Script(source).createCachedData());
        console.log('rejected', new vm.Script(source, { cachedData: fs.readFileSync('cache') }).cachedDataRejected);
        ['http', 'zlib', 'readline'].forEach(require);
        const usage = require('internal/test/binding').internalBinding('builtins').getCacheUsage();
        console.log(v8.cachedDataVersionTag(), usage.compiledWithCache.size, usage.compiledWithoutCache.size);";
    for major in 20..=26 {
        let run =
            record_with_same_output(&Sandbox::new(), words![node(major), "--expose-internals", "-e", script]);
        assert!(run.stdout.starts_with("rejected false\n"), "Node {major}: {}", run.stdout);
    }
}

#[test]
fn v8s_options_work_wherever_they_are_given() {
    let script = "function add(a) { return a + 1 } %PrepareFunctionForOptimization(add); add(1); add(2);
        %OptimizeFunctionOnNextCall(add); add(3); add('text');";
    for options in ["", "--ics"] {
        let sandbox = Sandbox::new();
        sandbox.write("app.js", script);
        sandbox.write("late.js", "require('v8').setFlagsFromString('--trace-deopt'); require('./app.js')");
        let record = |arguments: &str| {
            let start =
                words![node(24), "--allow-natives-syntax", "--disable-warning", "ExperimentalWarning"];
            sandbox.record(
                options,
                &[&start[..], &Vec::from_iter(arguments.split(' ').map(Into::into))].concat(),
            )
        };
        for arguments in ["--trace-deopt app.js", "late.js"] {
            assert_eq!(
                record(arguments).stdout.matches("[bailout (kind").count(),
                1,
                "{options} {arguments}"
            );
        }
        record("--prof --no-logfile-per-isolate --logfile=own-%p.log app.js");
        let files = fs::read_dir(sandbox.path("")).unwrap().map(|entry| entry.unwrap().path());
        let logs = Vec::from_iter(files.filter(|path| path.extension().is_some_and(|it| it == "log")));
        assert_eq!(logs.len(), 1, "{options}");
        assert_contains(&fs::read_to_string(&logs[0]).unwrap(), "profiler,begin");
    }
}

#[test]
fn coverage_counts_the_same() {
    let script = "const session = new inspector.Session(); session.connect(); session.post('Profiler.enable');
        session.post('Profiler.startPreciseCoverage', { callCount: true, detailed: true });
        vm.runInThisContext(`function hot(n) {\n while (n--) if (n % 3) globalThis.x = n;\n}\nfor (let i = 0; i < 300; i++) hot(1e5)`, 'covered.js');
        session.post('Profiler.takePreciseCoverage', (_, { result }) =>
          console.log(JSON.stringify(result.find(({ url }) => url === 'covered.js').functions)));";
    for major in [20, 24, 26] {
        let run = record_with_same_output(&Sandbox::new(), words![node(major), "-e", script]);
        assert_contains(&run.stdout, "\"count\":300");
        assert_eq!(run.report.function("hot")["lines"][0]["line"], 2, "Node {major}");
    }
}

/// A function with a breakpoint runs a copy of its bytecode, and in older versions has another way to its script.
#[test]
fn a_function_with_a_breakpoint_stops_there_and_keeps_its_name() {
    let script = "const session = new inspector.Session(); session.connect(); session.post('Debugger.enable');
        session.on('Debugger.paused', ({ params }) => console.log('paused in', params.callFrames[0].functionName));
        vm.runInThisContext(`function hot(n) {\n while (n--) globalThis.x = n % 7;\n return n;\n}`, 'debugged.js');
        session.post('Debugger.setBreakpointByUrl', { url: 'debugged.js', lineNumber: 2 });
        for (let i = 0; i < 3; i++) hot(2e6);";
    for major in [20, 22, 24, 26] {
        let run = record_with_same_output(&Sandbox::new(), words![node(major), "-e", script]);
        assert_eq!(run.stdout, "paused in hot\n".repeat(3));
        let hot = run.report.function("hot");
        assert!(hot["file"] == "debugged.js" && hot["lines"][0]["line"] == 2, "Node {major}: {hot}");
        let unknown = run.report.sampling("stacks_with_unknown_frames");
        assert!(unknown <= 0.02 * run.report.sampling("cpu_samples"), "Node {major}: {}", run.summary);
    }
}

#[test]
fn inlined_frames_stay_while_v8s_own_profiler_runs() {
    for major in [20, 24] {
        let run = Sandbox::new()
            .record("", words![node(major), "--cpu-prof", program("inlined.js"), "one-deep", "0.5"]);
        let callee = run.report.function("callee");
        assert!(number(&callee["inlined_ms"]) > 50.0 && callee["lines"][0]["line"] == 4, "{callee}");
    }
}
