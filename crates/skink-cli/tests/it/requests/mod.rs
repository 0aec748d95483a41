//! `record --requests`, the thread pool, and the JavaScript API, on real servers under load from another process.

mod api;
mod frameworks;
mod pool;
mod waits;

use std::collections::BTreeMap;

use serde_json::Value;
use skink_profile::{Profile, Sample};
use xtask::tools::node;

use crate::support::*;

fn routes(sandbox: &Sandbox) -> BTreeMap<String, Value> {
    let report = sandbox.report("--requests");
    report
        .rows("requests")
        .iter()
        .map(|row| (row["route"].as_str().unwrap().to_owned(), row.clone()))
        .collect()
}

fn counts(routes: &BTreeMap<String, Value>) -> Vec<(&str, u64)> {
    routes.iter().map(|(name, row)| (name.as_str(), row["count"].as_u64().unwrap())).collect()
}

fn runs(profile: &Profile, sample: &Sample, name: &str) -> bool {
    profile.frames_of(sample.stack).any(|frame| profile.functions[frame.function].name == name)
}

/// Returns the profile's own JSON.
fn saved_text(sandbox: &Sandbox) -> String {
    text(&succeed(sandbox.command("gzip").args(["-dc", "profile.json.gz"])).stdout)
}

/// Returns the share of the heavy route in the helper's time.
fn check_shared_helper(major: u32, flags: &[&str], count: u64) -> f64 {
    let sandbox = Sandbox::new();
    let mut recorder = sandbox.recorder("--requests --rate 4000", words![node(major)]);
    let run = sandbox
        .recorded(succeed(recorder.args(flags).arg(program("requests/shared.js")).arg(count.to_string())));
    assert!(
        run.stdout.matches(r#"["200 true"]"#).count() == 2 && run.stdout.contains("200 stored"),
        "{}",
        run.stdout
    );
    let routes = routes(&sandbox);
    assert_eq!(
        counts(&routes),
        [("GET /heavy/:id", count), ("GET /light", count), ("POST /upload", 10)],
        "Node.js {major}"
    );
    assert!(!["caroline", "hunter2"].iter().any(|secret| saved_text(&sandbox).contains(secret)));

    let (profile, mut weights) = (sandbox.profile(), BTreeMap::<_, u64>::new());
    for (parity, function) in ["even", "odd"].into_iter().enumerate() {
        for sample in profile.samples().filter(|sample| runs(&profile, sample, function)) {
            let request =
                profile.tag(sample, "request").unwrap_or_else(|| panic!("Node.js {major}: no request"));
            assert_eq!(
                request.split_once('.').unwrap().1.parse::<usize>().unwrap() % 2,
                parity,
                "Node.js {major}"
            );
            let route = profile.tag(sample, "route").unwrap();
            assert_eq!(route == "POST /upload", runs(&profile, sample, "onBody"), "Node.js {major}");
            *weights.entry(route).or_default() += sample.weight;
        }
    }
    assert!(weights["POST /upload"] > 0);
    100.0 * weights["GET /heavy/:id"] as f64 / (weights["GET /heavy/:id"] + weights["GET /light"]) as f64
}

#[test]
fn no_sample_goes_to_the_wrong_request_in_any_version() {
    for major in [21, 22, 23, 25, 26] {
        check_shared_helper(major, &[], 40);
    }
    check_shared_helper(24, &["--no-async-context-frame", "--no-node-snapshot"], 40);
}

#[test]
fn two_routes_that_share_a_helper_get_their_shares() {
    for major in [20, 24] {
        assert_near(check_shared_helper(major, &[], if has_perf_events() { 200 } else { 1500 }), 75.0, 5.0);
    }
}

#[test]
fn the_summary_suggests_the_option_and_the_report_needs_it() {
    let sandbox = Sandbox::new();
    let run = sandbox.record("", words![node(24), program("requests/waits.js"), "/own"]);
    assert_contains(&run.summary, "record it with --requests");
    assert!(sandbox.profile().contexts.is_empty());
    let refusal = sandbox.skink(&["report", "--requests"]).output().unwrap();
    assert_contains(&text(&refusal.stderr), "Record with --requests");
}

#[test]
fn the_processes_of_a_cluster_and_its_threads_add_up() {
    let script = "const [cluster, http, threads] = ['cluster', 'http', 'worker_threads'].map((name) => require(name));
        const serve = (ready) => http.createServer((request, response) => response.end(request.url === '/item' ? 'a' : '')).listen(0, '127.0.0.1', ready);
        async function load(port) {
          for (let i = 0; i < 6; i++) await new Promise((done) => http.get({ host: '127.0.0.1', port, path: '/item', agent: false }, (reply) => reply.resume().on('close', done)));
        }
        if (!threads.isMainThread) { const server = serve(() => load(server.address().port).then(() => server.close())); }
        else if (cluster.isWorker) serve();
        else {
          let left = 2;
          cluster.on('listening', (_, { port }) => --left || load(port).then(() => cluster.disconnect()));
          cluster.fork(); cluster.fork(); new threads.Worker(__filename);
        }";
    for major in [21, 24] {
        let sandbox = Sandbox::new();
        succeed(&mut sandbox.recorder("--requests", words![node(major), sandbox.write("app.js", script)]));
        assert_eq!(counts(&routes(&sandbox)), [("GET /item", 12)], "Node.js {major}");
    }
}

#[test]
fn each_period_has_its_own_requests() {
    let sandbox = Sandbox::new();
    let script = words![node(24), program("requests/waits.js"), "/blocked", "/fetch"];
    succeed(&mut sandbox.recorder("--requests --rotate 1s", script));
    let files = std::fs::read_dir(sandbox.path(""))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let reports = Vec::from_iter(files.map(|file| sandbox.report(&format!("--requests {file}"))));
    let rows =
        reports.iter().flat_map(|report| report.rows("requests")).filter(|row| row["route"] == "GET /fetch");
    assert_eq!((rows.map(|row| number(&row["count"])).sum::<f64>(), reports.len() > 1), (8.0, true));
}
