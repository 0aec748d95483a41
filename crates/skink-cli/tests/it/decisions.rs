//! What the engines decided, against their own traces.

use std::collections::{BTreeMap, BTreeSet};

use xtask::tools::node;

use crate::spidermonkey::gjs;
use crate::support::*;

const NATIVES: &str = "--allow-natives-syntax";

fn tally<T: Ord>(items: impl Iterator<Item = (T, u64)>) -> BTreeMap<T, u64> {
    items.fold(BTreeMap::new(), |mut counts, (item, count)| {
        *counts.entry(item).or_default() += count;
        counts
    })
}

/// The function, kind and reason of each line such as `[bailout (kind: K, reason: R): begin. ... <JSFunction F (`.
fn traced_deopts(trace: &str) -> BTreeMap<[String; 3], u64> {
    let deopt = |line: &str| {
        let (kind, rest) = line.strip_prefix("[bailout (kind: ")?.split_once(", reason: ")?;
        let (reason, rest) = rest.split_once("): begin")?;
        let function = rest.split_once("<JSFunction ")?.1.split(' ').next()?;
        ["area", "add", "item"].contains(&function).then(|| ([function, kind, reason].map(str::to_owned), 1))
    };
    tally(trace.lines().filter_map(deopt))
}

#[test]
fn deopts_equal_those_that_v8_traces() {
    for node in crate::v8::every_node() {
        let sandbox = Sandbox::new();
        let plain =
            succeed(sandbox.command(&node).args([NATIVES, "--trace-deopt"]).arg(program("deopts.js")));
        let expected = traced_deopts(&text(&plain.stdout));
        assert!(expected.len() >= 4, "{node:?}: {expected:?}");

        let run = sandbox.record("", words![node, NATIVES, program("deopts.js")]);
        assert_eq!(run.stdout, "done\n");
        assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 1, "a file besides the profile");
        let profile = sandbox.profile();
        let name = |function| profile.functions[function].name.clone();
        let deopts = || profile.decisions.deopts.iter().filter(|deopt| deopt.kind != "dependency-change");
        let found = deopts()
            .map(|deopt| ([name(deopt.host()), deopt.kind.clone(), deopt.reason.clone()], deopt.count));
        let found = tally(found.filter(|([function, ..], _)| ["area", "add", "item"].contains(&&**function)));
        assert_eq!(found, expected, "{node:?}");

        let inlined = deopts().find(|deopt| name(deopt.host()) == "area").unwrap();
        let locations: Vec<_> =
            inlined.locations.iter().map(|location| (name(location.function), location.line)).collect();
        assert_eq!(locations, [("width".to_owned(), Some(11)), ("area".to_owned(), Some(14))], "{node:?}");

        let markers: BTreeSet<_> = profile
            .threads
            .iter()
            .flat_map(|thread| &thread.markers)
            .map(|marker| format!("{}: {}", marker.name, marker.detail(&profile.functions)))
            .collect();
        for marker in ["Deopt: area: wrong map (deopt-eager)", "Optimized: add in TurboFan"] {
            assert!(markers.contains(marker), "{node:?}: {marker:?} is not in {markers:?}");
        }
    }
}

#[test]
fn the_programs_own_traces_are_printed() {
    for node in [20, 24].map(node) {
        let (sandbox, target) =
            (Sandbox::new(), words![NATIVES, "--trace-deopt", "--trace-opt", program("deopts.js")]);
        let plain = text(&succeed(sandbox.command(&node).args(target)).stdout);
        let printed = sandbox.record("", &[&[node.into()], &target[..]].concat()).stdout;
        assert_eq!(traced_deopts(&printed), traced_deopts(&plain));
        assert!(
            printed.lines().any(|line| line.starts_with("[completed compiling") && line.contains("area")),
            "{printed}"
        );
    }
}

#[test]
fn a_program_without_free_descriptors_can_deoptimize() {
    for node in [20, 24].map(node) {
        let limited = "ulimit -n 64; exec \"$@\"";
        let target =
            words!["sh", "-c", limited, "sh", node, NATIVES, program("deopts.js"), "without-descriptors"];
        assert_eq!(Sandbox::new().record("", target).stdout, "done\n");
    }
}

#[test]
fn each_site_and_compilation_has_its_own_record() {
    for node in [20, 24].map(node) {
        let sandbox = Sandbox::new();
        sandbox.record("", words![node, NATIVES, program("two_sites.js")]);
        let profile = sandbox.profile();
        let inlined =
            profile.frames.values().filter(|frame| profile.functions[frame.function].name == "both");
        let records =
            inlined.filter_map(|frame| Some(&profile.decisions.optimizations[frame.optimization? as usize]));
        let sites: BTreeSet<_> = records
            .filter(|record| {
                record
                    .attempts
                    .iter()
                    .any(|attempt| attempt.strategy == "inline weigh" && attempt.outcome == "inlined")
            })
            .map(|record| (record.compilation.unwrap(), record.locations[0].line.unwrap()))
            .collect();
        assert_eq!(sites.iter().map(|&(_, line)| line).collect::<Vec<_>>(), [7, 8, 7, 8], "{node:?}");
        assert_contains(&sandbox.explain(&["run"]), "optimization was disabled");
    }
}

#[test]
fn shapes_have_their_constructors_and_the_lines_that_made_them_differ() {
    for node in [20, 24, 26].map(node) {
        let sandbox = Sandbox::new();
        sandbox.record("--ics", words![node, example("slow/many-shapes/slow.js")]);
        let story = sandbox.explain_json(&["revenue"]);
        let lines = story.rows("functions")[0]["lines"].as_array().unwrap();
        let records = lines.iter().find(|line| line["line"] == 13).unwrap()["records"].as_array().unwrap();
        let record = records.iter().find(|record| record["types"][0]["property"] == "price").unwrap();
        // Whether a compiler has speculated on the first shapes depends on how soon its thread got a CPU.
        let strategies = record["attempts"]
            .as_array()
            .unwrap()
            .iter()
            .map(|attempt| attempt["strategy"].as_str().unwrap());
        let strategies = Vec::from_iter(strategies.filter(|strategy| !strategy.starts_with("speculate")));
        assert_eq!(
            strategies,
            ["monomorphic inline cache", "polymorphic inline cache", "megamorphic lookup"]
        );
        let shapes = record["types"][0]["shapes"].as_array().unwrap();
        assert!(shapes.len() > 4 && record["types"][0]["site"] == "receiver", "{record:#}");
        for step in shapes.iter().flat_map(|shape| shape["steps"].as_array().unwrap()) {
            let index = ["coupon", "note", "gift", "price"].iter().position(|&name| step["change"] == name);
            assert_eq!(step["at"]["line"], 4 + index.unwrap(), "{node:?}: {step}");
        }
        assert_contains(&sandbox.explain(&[]), "{ gift, price } differs by gaining .gift at slow.js:6:");

        sandbox.record("--ics", words![node, example("slow/class-in-function/slow.js")]);
        assert_contains(&sandbox.explain(&[]), "each Point is made at slow.js:");
    }
}

#[test]
fn the_log_of_inline_caches_has_a_limit() {
    let sandbox = Sandbox::new();
    let run = sandbox.record("--ics", words![node(24), example("slow/deleting-fields/slow.js")]);
    assert_contains(&run.summary, "The log of inline caches reached its limit");
    assert_eq!(run.report.sampling("dropped_events"), 0.0);
    assert!(sandbox.path("profile.json.gz").metadata().unwrap().len() < 1 << 20);
}

#[test]
fn spidermonkey_bailouts_have_their_kind_and_line() {
    let sandbox = Sandbox::new();
    let source = "function run() {
        const add = (a, b) =>
            a + b;
        for (let i = 0, sum = 0; i < 2e8; i++) sum = add(sum & 7, i < 1e8 ? 1 : 0.5);
    }
    run()";
    sandbox.record("", &gjs(words![sandbox.write("add.js", source)]));
    let report = sandbox.explain_json(&[]);
    let is_bailout = |deopt: &&serde_json::Value| deopt["kind"] == "Bailout" && deopt["reason"] != "";
    let in_script = report
        .rows("deopts")
        .iter()
        .filter(is_bailout)
        .filter(|deopt| deopt["file"].as_str().unwrap().ends_with("add.js"));
    let lines: BTreeSet<_> = in_script.map(|deopt| deopt["line"].as_u64().unwrap()).collect();
    assert!(!lines.is_empty() && lines.is_subset(&[3, 4].into()), "{:#}", report.0);
    assert_eq!(report.rows("findings").len(), 0);
    assert_contains(&sandbox.explain(&[]), "SpiderMonkey says nothing of its inline caches");
}

/// Its helper threads' share has no name, so it takes a larger heap than the gallery's to stand out.
#[test]
fn spidermonkey_collections_name_the_function_that_set_them_off() {
    let sandbox = Sandbox::new();
    let source = std::fs::read_to_string(example("slow/copying-state/slow.js")).unwrap();
    let source = source.replace("length: 100000", "length: 600000").replace("< 150", "< 30");
    let run = sandbox.record("", &gjs(words!["-m", sandbox.write("large.js", source)]));
    let report = sandbox.explain_json(&[]);
    let first = report.rows("findings").first().map(|first| [&first["kind"], &first["function"]]);
    assert_eq!(first, Some([&"gc-pressure".into(), &"tick".into()]), "{}", run.summary);
}

#[test]
fn lookups_before_a_function_has_inline_caches_are_not_megamorphic() {
    let sandbox = Sandbox::new();
    let long_warm_up = "--invocation-count-for-feedback-allocation=100000";
    let run = sandbox.record("", words![node(24), long_warm_up, example("slow/large-callee/slow.js")]);
    assert!(run.stacks.ms_through(&["codePointAt", "Builtins_KeyedLoadIC_Megamorphic"]) > 0.0);
    let story = sandbox.explain(&["codePointAt"]);
    assert!(!story.contains("megamorphic lookup") && !story.contains("[megamorphic"), "{story}");
}
