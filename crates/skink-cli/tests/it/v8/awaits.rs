//! Async stacks: code that runs after an `await` lies under the functions that await it.

use std::collections::BTreeSet;

use skink_profile::Frame;
use xtask::tools::node;

use crate::support::*;

#[test]
fn resumed_code_has_the_functions_that_await_it() {
    let script = program("v8/awaits.js");
    let line =
        std::fs::read_to_string(&script).unwrap().lines().position(|line| line.ends_with("// <- heavy"));
    let milliseconds = if has_perf_events() { "600" } else { "3000" };
    for major in 20..=26 {
        let sandbox = Sandbox::new();
        let run = sandbox.record("--rate 4000", words![node(major), script, milliseconds]);
        for (caller, callee) in [
            ("throughAll", "inAll"),
            ("throughAny", "inAny"),
            ("throughRace", "inRace"),
            ("throughSettled", "inSettled"),
            ("throughReturn", "inReturn"),
            ("throughThen", "inThen"),
            ("throughGenerator", "inGenerator"),
            ("afterRejection", "inCatch"),
        ] {
            let all_ms = run.stacks.ms_through(&["_start", callee, "spin"]);
            let awaited_ms = run.stacks.ms_through(&["repeat", "[async]", caller, "[async]", callee, "spin"]);
            assert!(
                all_ms > 0.0 && awaited_ms == all_ms,
                "Node.js {major}, {callee}: {awaited_ms} of {all_ms} ms"
            );
        }
        assert!(run.stacks.ms_through(&["awaitedTwice", "spin"]) > 0.0);
        assert_eq!(run.stacks.ms_through(&["[async]", "awaitedTwice", "spin"]), 0.0, "neither is its caller");

        let profile = sandbox.profile();
        let is_awaiting =
            |frame: &&Frame| frame.tier.is_none() && profile.functions[frame.function].name == "heavy";
        let lines = BTreeSet::from_iter(profile.frames.values().filter(is_awaiting).map(|frame| frame.line));
        assert_eq!(lines, BTreeSet::from([line.map(|index| index as u32 + 1)]), "Node.js {major}");

        let plain = sandbox.stacks("--no-async");
        assert_eq!(plain.ms_through(&["[async]"]) + plain.ms_through(&["heavy", "spin"]), 0.0);
        assert_near(plain.ms_through(&["shared", "spin"]), run.stacks.ms_through(&["shared", "spin"]), 0.001);
    }
}

#[test]
fn callers_of_one_helper_get_their_shares() {
    let (sandbox, script) = (Sandbox::new(), program("v8/awaits.js"));
    let milliseconds = if has_perf_events() { "1500" } else { "10000" };
    let run = sandbox.record("--rate 4000", words![node(24), script, milliseconds]);
    let [heavy_ms, light_ms] =
        ["heavy", "light"].map(|caller| run.stacks.ms_through(&[caller, "[async]", "shared", "spin"]));
    assert_near(100.0 * heavy_ms / (heavy_ms + light_ms), 75.0, 5.0);
}

#[test]
fn a_function_that_blocks_the_loop_for_several_callers_is_still_named() {
    let script = "require('net').createServer().listen(0, '127.0.0.1').unref();
        async function render() { await 0; for (const end = process.cpuUsage().user + 6e4; process.cpuUsage().user < end; ) for (let i = 0; i < 1e6; i++); }
        async function one() { await render() } async function two() { await render() } async function three() { await render() }
        setTimeout(() => { one(); two(); three(); setTimeout(() => {}, 20) }, 50);";
    let sandbox = Sandbox::new();
    sandbox.record("", words![node(24), sandbox.write("app.js", script)]);
    let report = sandbox.explain_json(&[]);
    let finding = report.rows("findings").iter().find(|finding| finding["kind"] == "blocked-loop");
    assert_eq!(finding.map(|finding| &finding["function"]), Some(&"render".into()), "{}", report.0);
}
