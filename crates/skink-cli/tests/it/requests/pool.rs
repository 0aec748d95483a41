//! The work of libuv's thread pool lies under the code that queued it.

use xtask::tools::node;

use crate::support::*;
use crate::v8::every_node;

const PROGRAM: &str = "requests/pool.js";

#[test]
fn every_job_has_its_caller_in_every_version() {
    for node in every_node() {
        let sandbox = Sandbox::new();
        let run = sandbox.record("", words![&node, program(PROGRAM)]);
        let under = |caller| run.stacks.ms_through(&[caller, "[thread pool]"]);
        let callers = ["hashesMuch", "hashesLittle", "compresses", "usesFile"].map(under);
        let all_ms = run.stacks.ms_through(&["[thread pool]"]);
        assert!(callers.iter().all(|&ms| ms > 0.0), "{}: {callers:?}", node.display());
        // Only the lookup of a name is not among them.
        assert!(callers.iter().sum::<f64>() > 0.97 * all_ms, "{}: {callers:?} of {all_ms}", node.display());
        assert_eq!(run.stacks.ms_through(&["hashesMuch", "hashesLittle"]), 0.0);
        assert_eq!(sandbox.stacks("--no-async").ms_through(&["hashesMuch", "start_thread"]), 0.0);
    }
}

#[test]
fn jobs_have_their_shares_their_lines_and_their_time_in_the_queue() {
    let sandbox = Sandbox::new();
    let mut recorder = sandbox.recorder("--rate 4000", words![node(24), program(PROGRAM)]);
    let run = sandbox.recorded(succeed(recorder.env("UV_THREADPOOL_SIZE", "1")));
    let [much_ms, little_ms] =
        ["hashesMuch", "hashesLittle"].map(|caller| run.stacks.ms_through(&[caller, "[thread pool]"]));
    assert_near(100.0 * much_ms / (much_ms + little_ms), 75.0, if has_perf_events() { 5.0 } else { 15.0 });

    let profile = sandbox.profile();
    let frames = profile
        .frames
        .values()
        .filter(|it| it.tier.is_none() && profile.functions[it.function].name == "hashesMuch");
    let lines = std::collections::BTreeSet::from_iter(frames.map(|frame| frame.line.map(u64::from)));
    assert_eq!(lines, [Some(line_of(PROGRAM, "much"))].into());

    // The small job always waits for the large one.
    let queued = sandbox.stacks("--measure queued");
    assert!(queued.ms_through(&["hashesLittle", "[all threads busy]"]) > 0.8 * much_ms);
    assert_eq!(queued.ms_through(&["hashesMuch", "[all threads busy]"]), 0.0);
}

#[test]
fn jobs_that_block_are_blamed_for_a_full_pool_though_they_have_no_samples() {
    let script = "const fs = require('fs'), { pbkdf2 } = require('crypto');
        require('net').createServer().listen(0, '127.0.0.1').unref();
        function opensPipe() { fs.open('pipe', () => {}); }
        function hashes() { pbkdf2('a', 'b', 5e4, 32, 'sha512', () => {}); }
        // On a busy machine, a timer alone would fire before the event loop's first turn.
        setImmediate(setTimeout, () => { for (let i = 0; i < 4; i++) opensPipe(); hashes(); for (let i = 0; i < 3e7; i++); setTimeout(() => fs.openSync('pipe', 'r+'), 1000); }, 1);";
    let sandbox = Sandbox::new();
    succeed(sandbox.command("mkfifo").arg("pipe"));
    sandbox.record("", words![node(24), sandbox.write("app.js", script)]);
    let report = sandbox.explain_json(&[]);
    let finding = report.rows("findings").iter().find(|finding| finding["kind"] == "saturated-pool");
    assert_eq!(finding.map(|finding| &finding["function"]), Some(&"opensPipe".into()), "{}", report.0);
}
