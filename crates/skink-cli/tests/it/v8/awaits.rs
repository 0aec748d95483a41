//! Async stacks: code that runs after an `await` lies under the functions that await it.

use xtask::tools::node;

use crate::support::*;

#[test]
fn resumed_code_has_the_functions_that_await_it() {
    for major in 20..=26 {
        let sandbox = Sandbox::new();
        let run = sandbox.record("--rate 4000", words![node(major), program("v8/awaits.js"), "600"]);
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
            let all_ms = run.stacks.ms_through(&[callee, "spin"]);
            let awaited_ms = run.stacks.ms_through(&["repeat", "[async]", caller, "[async]", callee, "spin"]);
            assert!(
                all_ms > 0.0 && awaited_ms == all_ms,
                "Node.js {major}, {callee}: {awaited_ms} of {all_ms} ms"
            );
        }
        assert!(run.stacks.ms_through(&["awaitedTwice", "spin"]) > 0.0);
        assert_eq!(run.stacks.ms_through(&["[async]", "awaitedTwice", "spin"]), 0.0, "neither is its caller");

        let plain = sandbox.stacks("--no-async");
        assert_eq!(plain.ms_through(&["[async]"]) + plain.ms_through(&["heavy", "spin"]), 0.0);
        assert_near(plain.ms_through(&["shared", "spin"]), run.stacks.ms_through(&["shared", "spin"]), 0.001);
    }
}

#[test]
fn callers_of_one_helper_get_their_shares_at_the_lines_of_their_awaits() {
    let (sandbox, script) = (Sandbox::new(), program("v8/awaits.js"));
    let milliseconds = if has_perf_events() { "1500" } else { "10000" };
    let run = sandbox.record("--rate 4000", words![node(24), script, milliseconds]);
    let [heavy_ms, light_ms] =
        ["heavy", "light"].map(|caller| run.stacks.ms_through(&[caller, "[async]", "shared", "spin"]));
    assert_near(100.0 * heavy_ms / (heavy_ms + light_ms), 75.0, 5.0);

    let (profile, source) = (sandbox.profile(), std::fs::read_to_string(&script).unwrap());
    let line = source.lines().position(|line| line.ends_with("// <- heavy")).unwrap() as u32 + 1;
    let mut awaiting = profile
        .frames
        .values()
        .filter(|frame| frame.tier.is_none() && profile.functions[frame.function].name == "heavy")
        .peekable();
    assert!(awaiting.peek().is_some() && awaiting.all(|frame| frame.line == Some(line)));
}
