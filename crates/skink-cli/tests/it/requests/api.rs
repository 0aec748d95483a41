//! The npm package's API, and the markers that need no change to a program.

use std::os::unix::fs::symlink;
use std::time::{Duration, Instant};
use std::{fs, thread};

use xtask::npm;
use xtask::platform::Architecture;
use xtask::tools::node;

use crate::support::*;

/// Lays the packages out as npm would.
fn with_package() -> Sandbox {
    let sandbox = Sandbox::new();
    npm::write_main(&sandbox.path("node_modules")).unwrap();
    let platform = npm::write_platform(&sandbox.path("node_modules"), Architecture::tested()).unwrap();
    symlink(skink(), platform.join("bin/skink")).unwrap();
    fs::copy(program("requests/api.cjs"), sandbox.path("api.cjs")).unwrap();
    sandbox
}

fn check_tags(sandbox: &Sandbox, file: &str) {
    for (tag, function, other) in [
        ("tenant=ada", "forAda", "forBob"),
        ("tenant=bob", "forBob", "forAda"),
        ("job=inner", "forAda", "forBob"),
    ] {
        let (all, tagged) = (sandbox.stacks(file), sandbox.stacks(&format!("{file} --tag {tag}")));
        assert!(all.ms_through(&[function]) > 0.0);
        assert_near(tagged.ms_through(&[function]), all.ms_through(&[function]), 0.001);
        assert_eq!(tagged.ms_through(&[other]) + tagged.ms_through(&["untagged"]), 0.0, "{tag}");
    }
    assert!(sandbox.stacks(&format!("{file} --tag tenant=bob")).ms_through(&["[thread pool]"]) > 0.0);
    let report = sandbox.report(&format!("{file} --by tag:tenant"));
    let mut names = Vec::from_iter(report.rows("groups").iter().map(|group| group["name"].as_str().unwrap()));
    names.retain(|&name| name != "early");
    names.sort_unstable();
    assert_eq!(names, ["(none)", "ada", "bob"]);
    assert!(report.rows("markers").iter().any(|marker| marker["name"] == "begun" && marker["count"] == 1));
}

#[test]
fn a_plain_process_profiles_itself_and_its_recorder_ends_with_it() {
    for major in [20, 21, 24, 26] {
        let sandbox = with_package();
        let output = succeed(sandbox.command(node(major)).arg("api.cjs"));
        assert_eq!(text(&output.stderr), "");
        let [first, second] = ["first.json.gz", "second.json.gz"].map(|file| sandbox.report(file));
        assert!(first.total_ms("first") > 50.0, "Node.js {major}: {:?}", first.names());
        assert!(
            !["before", "between"].iter().any(|name| first.names().contains(name))
                && !second.names().contains(&"first")
        );
        assert!(sandbox.path("failed.json.gz").exists());
        check_tags(&sandbox, "second.json.gz");

        let (socket, deadline) = (text(&output.stdout), Instant::now() + Duration::from_secs(60));
        while fs::read_to_string("/proc/net/unix").unwrap().contains(socket.trim()) {
            assert!(Instant::now() < deadline, "the recorder has outlived its process");
            thread::sleep(Duration::from_millis(10));
        }
    }
}

#[test]
fn under_record_it_joins_the_recording_and_its_tags_reach_pprof() {
    let sandbox = with_package();
    let run = sandbox.record("--paused", words![node(24), "api.cjs"]);
    assert!(run.report.total_ms("first") > 50.0 && !run.report.names().contains(&"between"));
    succeed(&mut sandbox.skink(&["export", "--to", "pprof", "-o", "profile.pb.gz"]));
    assert!(sandbox.stacks("profile.pb.gz --tag plan=2").ms_through(&["forAda"]) > 0.0);
    check_tags(&sandbox, "profile.json.gz");
}

#[test]
fn a_module_can_follow_its_own_requests_beside_a_worker() {
    let sandbox = with_package();
    let script = "import { profile, withTags } from 'skink-profiler';
        import http from 'node:http';
        import { once } from 'node:events';
        import { Worker, isMainThread } from 'node:worker_threads';
        function inWorker() { for (const end = process.cpuUsage().user + 1e5; process.cpuUsage().user < end; ) for (let i = 0; i < 1e5; i++); }
        if (!isMainThread) withTags({ on: 'worker' }, inWorker);
        else await profile(async () => {
          const server = http.createServer((request, response) => response.end(String(request.url === '/own'))).listen(0, '127.0.0.1');
          await once(new Worker(new URL(import.meta.url)), 'exit');
          for (let i = 0; i < 3; i++) await (await fetch(`http://127.0.0.1:${server.address().port}/own`)).text();
          server.close();
        }, { requests: true });";
    succeed(sandbox.command(node(24)).arg(sandbox.write("app.mjs", script)));
    assert_eq!(super::counts(&super::routes(&sandbox)), [("GET /own", 3)]);
    assert!(sandbox.report("--tag on=worker").total_ms("inWorker") > 0.0);
}

#[test]
fn marks_measures_and_console_timers_are_markers() {
    for major in 20..=26 {
        let sandbox = Sandbox::new();
        succeed(&mut sandbox.recorder("", words![node(major), program("requests/marks.mjs")]));
        let profile = sandbox.profile();
        for place in ["main", "worker"] {
            let [timer, mark, measure] = ["timer", "mark", "measure"].map(|kind| {
                let all = profile.threads.iter().flat_map(|thread| &thread.markers);
                let found = Vec::from_iter(all.filter(|marker| marker.name == format!("{kind} in {place}")));
                assert_eq!(found.len(), 1, "Node.js {major}: {kind} in {place}");
                (found[0].start_us, found[0].end_us)
            });
            assert!(
                mark.1.is_none() && mark.0.abs_diff(measure.0) <= 1 && timer.0 <= mark.0,
                "{timer:?} {mark:?} {measure:?}"
            );
            assert!(
                measure.1.unwrap() >= measure.0 + 49_000 && timer.1 >= measure.1,
                "{timer:?} {measure:?}"
            );
        }
    }
}

#[test]
fn the_agents_script_leaves_no_trace_in_the_program() {
    let script = "const keys = (object) => Reflect.ownKeys(object).map(String);
        const before = [process.moduleLoadList.slice(), keys(globalThis), keys(process), keys(Function.prototype)];
        performance.mark('a');
        console.log(JSON.stringify([before, process.moduleLoadList, process.getActiveResourcesInfo()]));
        const { Worker } = require('node:worker_threads');
        for (let i = 0; i < 8; i++) { const worker = new Worker('', { eval: true }); setTimeout(() => worker.terminate(), 3 * i); }";
    for major in [20, 21, 24, 26] {
        let sandbox = Sandbox::new();
        let script = sandbox.write("app.js", script);
        let plain = succeed(sandbox.command(node(major)).arg(&script));
        assert_eq!(
            text(&succeed(&mut sandbox.recorder("", words![node(major), &script])).stdout),
            text(&plain.stdout)
        );
    }
}
