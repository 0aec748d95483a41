//! Large programs that check themselves, and V8's own counts.

use std::collections::BTreeMap;
use std::fs;

use super::*;

#[test]
fn traced_tsc_emits_the_same_bytes_and_v8_agrees_on_its_counts() {
    let sandbox = Sandbox::new();
    let [compiler, index, ..] = &tools::tsc_arguments()[..] else { panic!() };
    succeed(sandbox.command("cp").arg("-r").arg(std::path::Path::new(index).with_file_name("")).arg("src"));
    let options = "src/internal/Observable.ts --outDir out --declaration --sourceMap --target es5 --lib es5 --skipLibCheck";
    let target = with(&with(&node(24), &[compiler]), &options.split(' ').collect::<Vec<_>>());
    let take_output = || {
        let files = text(&succeed(sandbox.command("find").args(["out", "-type", "f"])).stdout);
        let contents: BTreeMap<_, _> =
            files.lines().map(|file| (file.to_owned(), fs::read(sandbox.path(file)).unwrap())).collect();
        fs::remove_dir_all(sandbox.path("out")).unwrap();
        contents
    };

    let plain =
        sandbox.command(&target[0]).args(&target[1..]).env("NODE_V8_COVERAGE", "coverage").output().unwrap();
    let emitted = take_output();
    assert!(emitted.len() > 30);
    let coverage = fs::read_dir(sandbox.path("coverage")).unwrap().next().unwrap().unwrap().path();
    let coverage: Value = serde_json::from_slice(&fs::read(coverage).unwrap()).unwrap();
    let scripts = coverage["result"].as_array().unwrap();
    let script = scripts.iter().find(|script| script["url"].as_str().unwrap().ends_with("_tsc.js")).unwrap();
    // V8 gives offsets in UTF-16, and has functions of its own for the fields of classes.
    let units: Vec<_> = fs::read_to_string(compiler).unwrap().encode_utf16().collect();
    let line_ends: Vec<_> = (0..units.len()).filter(|&index| units[index] == u16::from(b'\n')).collect();
    let mut expected: Vec<_> = (script["functions"].as_array().unwrap().iter())
        .filter(|function| !function["functionName"].as_str().unwrap().starts_with('<'))
        .map(|function| ["startOffset", "count"].map(|key| function["ranges"][0][key].as_u64().unwrap()))
        .filter(|&[_, calls]| calls > 0)
        .map(|[offset, calls]| (1 + line_ends.partition_point(|&end| end < offset as usize) as u64, calls))
        .collect();
    expected.sort();
    assert!(expected.len() > 2000);

    for mode in MODES {
        let traced = sandbox.trace(&format!("{mode} --include typescript"), &target);
        assert_eq!((traced.status, traced.stdout.as_bytes()), (plain.status.code(), &plain.stdout[..]));
        assert!(take_output() == emitted, "{mode} changed what tsc emits");
        let mut found: Vec<_> = traced
            .report
            .traced()
            .map(|row| ["line", "calls"].map(|key| row[key].as_u64().unwrap()).into())
            .collect();
        found.sort();
        let only = |these: &[(u64, u64)], those: &[(u64, u64)]| {
            these.iter().filter(|one| those.binary_search(one).is_err()).take(20).copied().collect::<Vec<_>>()
        };
        assert!(
            found == expected,
            "{mode}: V8 has {:?}, and the trace {:?}",
            only(&expected, &found),
            only(&found, &expected)
        );
    }
}

#[test]
fn traced_octane_passes_its_own_checks() {
    const FILES: &str = "base richards deltablue crypto raytrace earley-boyer regexp splay navier-stokes pdfjs mandreel \
        gbemu-part1 gbemu-part2 code-load box2d zlib zlib-data typescript typescript-input typescript-compiler";
    // Each throws if its result is wrong. Navier-Stokes checks its fifteenth frame.
    const RUN: &str = "for (const suite of BenchmarkSuite.suites) {
          BenchmarkSuite.ResetRNG();
          for (const benchmark of suite.benchmarks) {
            benchmark.Setup();
            for (let i = suite.name == 'NavierStokes' ? 15 : 1; i > 0; i--) benchmark.run();
            benchmark.TearDown();
          }
          say(suite.name);
        }";
    const START: &str = "const say = globalThis.print ?? console.log; delete globalThis.window;
        globalThis.read = globalThis.print = String;\n";
    let sandbox = Sandbox::new();
    let sources = FILES
        .split_whitespace()
        .map(|name| fs::read_to_string(tools::octane().join(format!("{name}.js"))).unwrap());
    // In a function, so that it does not see Node.js. Two of its names must be global all the same.
    let all = sources
        .collect::<Vec<_>>()
        .join("\n")
        .replace("var PDFJS = {};", "var PDFJS = globalThis.PDFJS = {};");
    let body = format!("{all}\nglobalThis.MockElement = MockElement; {RUN}");
    sandbox.write(
        "octane.js",
        format!("{START}(function (process, require, module, exports) {{\n{body}}}).call(globalThis);"),
    );
    for (engine, mode) in [(node(24), ""), (gjs(), "--counts")] {
        let traced = sandbox.trace(mode, &with(&engine, &["octane.js"]));
        assert_eq!(
            (traced.status, traced.stdout.lines().count()),
            (Some(0), 15),
            "{}{}",
            traced.stdout,
            traced.summary
        );
        assert_eq!(traced.report.calls("runRichards"), 1);
        assert!(traced.report.traced().count() > 2000 && number(&traced.report.0["trace"]["calls"]) > 1e7);
    }
}
