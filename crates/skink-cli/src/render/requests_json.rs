//! `report --requests --json`. Programs depend on these names: add to them, but never change one.

use serde_json::{Map, Value, json};
use skink_profile::Profile;
use skink_profile::requests::{Breakdown, Part, Request, Route};

use super::json_values::{joined, ms};

pub fn requests(profile: &Profile) -> Vec<Value> {
    let request = |request: &Request| {
        let own = json!({ "id": request.id, "start_ms": ms(request.start_us), "elapsed_ms": ms(request.duration_us), "status": request.status });
        joined(own, breakdown(&request.time))
    };
    let route = |(route, cpu_us): (&Route, u64)| {
        let quantile = |share| (route.latencies.count() > 0).then(|| ms(route.latencies.quantile_us(share)));
        let own = json!({
            "route": route.name,
            "count": route.latencies.count(),
            "p50_ms": quantile(0.5),
            "p99_ms": quantile(0.99),
            "cpu_ms": ms(cpu_us),
            "elapsed_ms": ms(route.time.total_us()),
            "slowest": Vec::from_iter(route.slowest.iter().map(request)),
        });
        joined(own, breakdown(&route.time))
    };
    profile.routes_with_cpu().into_iter().map(route).collect()
}

fn breakdown(time: &Breakdown) -> Value {
    let parts = Map::from_iter(Part::ALL.map(|part| (key(part).to_owned(), ms(time.of(part)).into())));
    let causes = time.ranked_causes().into_iter().map(|(route, us)| json!({ "route": route, "ms": ms(us) }));
    json!({ "parts": parts, "behind": Vec::from_iter(causes) })
}

fn key(part: Part) -> &'static str {
    match part {
        Part::Own => "own_ms",
        Part::Behind => "behind_ms",
        Part::GarbageCollection => "gc_ms",
        Part::ThreadPool => "thread_pool_ms",
        Part::Outgoing => "outgoing_ms",
        Part::Timers => "timers_ms",
        Part::NoCpu => "no_cpu_ms",
        Part::Blocked => "blocked_ms",
    }
}
