//! What a request's time goes to, and the findings that follow from it.

use serde_json::Value;
use xtask::tools::node;

use super::routes;
use crate::support::*;

const PROGRAM: &str = "requests/waits.js";

fn record(major: u32, paths: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    succeed(sandbox.recorder("--requests", words![node(major), program(PROGRAM)]).args(paths));
    sandbox
}

/// Returns the part with the most time, apart from what depends on the machine's load.
fn main_part(row: &Value) -> &str {
    let parts = row["parts"].as_object().unwrap().iter().filter(|(name, _)| *name != "no_cpu_ms");
    parts.max_by(|one, other| number(one.1).total_cmp(&number(other.1))).unwrap().0
}

#[test]
fn each_kind_of_wait_is_told_apart_and_the_parts_add_up() {
    for major in [20, 24] {
        let sandbox = record(
            major,
            &["/timers", "/together", "/pool", "/fetch", "/get", "/hangs", "/library", "/inside"],
        );
        let routes = routes(&sandbox);
        for (route, part, least_ms) in [
            ("GET /timers", "timers_ms", 54.0),
            ("GET /together", "timers_ms", 25.0),
            ("GET /pool", "thread_pool_ms", 5.0),
            ("GET /fetch", "outgoing_ms", 90.0),
            ("GET /get", "outgoing_ms", 90.0),
        ] {
            let row = &routes[route];
            assert!(
                main_part(row) == part && number(&row["parts"][part]) >= 8.0 * least_ms,
                "Node.js {major}: {row:#}"
            );
            assert!(number(&row["p50_ms"]) >= least_ms && number(&row["p99_ms"]) >= number(&row["p50_ms"]));
            for request in row["slowest"].as_array().unwrap() {
                let sum: f64 = request["parts"].as_object().unwrap().values().map(number).sum();
                assert_near(sum, number(&request["elapsed_ms"]), 0.01);
            }
        }
        assert!(
            number(&routes["GET /together"]["parts"]["timers_ms"]) < 8.0 * 90.0,
            "waits that overlap count once"
        );
        assert!(number(&routes["GET /pool"]["cpu_ms"]) > 40.0, "the pool's work is its route's");
        assert_eq!(sandbox.stacks("--measure awaited").ms_through(&["ask"]), 0.0);
        assert_eq!(routes["GET /hangs"]["slowest"][0]["status"], Value::Null);

        let report = sandbox.explain_json(&[]);
        let series = report.rows("findings").iter().filter(|finding| finding["kind"] == "sequential-awaits");
        let mut found = Vec::from_iter(
            series.map(|it| (it["line"].as_u64().unwrap(), it["title"].as_str().unwrap().to_owned())),
        );
        found.sort();
        let expected = [("timers", 6), ("fetch", 5), ("get", 5), ("library", 5)].map(|(name, count)| {
            (line_of(PROGRAM, name), format!("GET /{name} awaits {count} things one after another"))
        });
        assert_eq!(found, expected, "Node.js {major}");
    }
}

#[test]
fn a_request_that_arrives_during_another_has_waited_behind_it() {
    let sandbox = record(24, &["/own", "/quick"]);
    let routes = routes(&sandbox);
    let (own, quick) = (&routes["GET /own"], &routes["GET /quick"]);
    assert_eq!((main_part(own), main_part(quick)), ("own_ms", "behind_ms"), "{routes:#?}");
    assert!(quick["behind"][0]["route"] == "GET /own" && number(&quick["p99_ms"]) > 15.0, "{quick:#}");

    let only = sandbox.report(&format!("--tag request={}", own["slowest"][0]["id"].as_str().unwrap()));
    assert!(only.total_ms("spin") > 0.0 && only.total_ms("spin") < number(&own["cpu_ms"]) / 3.0);
    let groups = sandbox.report("--by tag:route");
    assert!(
        groups
            .rows("groups")
            .iter()
            .any(|group| group["name"] == "GET /own" && group["total_ms"] == own["cpu_ms"])
    );
    let report = sandbox.explain_json(&[]);
    let blocked = report.rows("findings").iter().find(|finding| finding["kind"] == "blocked-loop").unwrap();
    assert_contains(blocked["title"].as_str().unwrap(), "blocks the event loop in GET /own");
    assert_contains(
        blocked["explanation"].as_str().unwrap(),
        &format!("process {} (", sandbox.profile().event_loops[0].pid),
    );
}

#[test]
fn a_synchronous_call_is_not_mistaken_for_work() {
    let routes = routes(&record(24, &["/blocked"]));
    assert_eq!(main_part(&routes["GET /blocked"]), "blocked_ms", "{routes:#?}");
}
