//! Adds up finished requests by route, in memory that does not grow with their number.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;
use skink_profile::requests::{Latencies, Request, Route, SLOWEST_KEPT};

use super::parts::Sums;
use super::routes::{RouteId, Routes};

/// Totals are kept for slices of time, which are evicted whole. A slice is at most this part of the retained time.
const SLICES_IN_WINDOW: u64 = 32;
const SHORTEST_SLICE_NS: u64 = 10_000_000;

#[derive(Clone)]
pub struct Finished {
    pub pid: u32,
    pub number: u32,
    pub arrived_ns: u64,
    pub end_ns: u64,
    pub status: Option<u16>,
    pub sums: Sums,
}

#[derive(Default)]
struct RouteTotals {
    latencies: Latencies,
    sums: Sums,
    /// The slowest comes first.
    slowest: Vec<Finished>,
}

struct Slice {
    first_ns: u64,
    last_ns: u64,
    routes: FxHashMap<RouteId, RouteTotals>,
}

#[derive(Default)]
pub struct Totals(VecDeque<Slice>);

pub fn request_id(pid: u32, number: u32) -> String {
    format!("{pid}.{number}")
}

impl Finished {
    fn duration_ns(&self) -> u64 {
        self.end_ns - self.arrived_ns
    }
}

impl RouteTotals {
    fn keep_if_slow(&mut self, request: &Finished) {
        let place = self.slowest.partition_point(|kept| kept.duration_ns() >= request.duration_ns());
        if place < SLOWEST_KEPT {
            self.slowest.insert(place, request.clone());
            self.slowest.truncate(SLOWEST_KEPT);
        }
    }
}

impl Totals {
    /// `window_start_ns` is where the retained time begins. `is_evicting` is whether that will move.
    pub fn add(&mut self, route: RouteId, request: &Finished, window_start_ns: u64, is_evicting: bool) {
        let end_ns = request.end_ns;
        let length_ns = (end_ns.saturating_sub(window_start_ns) / SLICES_IN_WINDOW).max(SHORTEST_SLICE_NS);
        if self.0.back().is_none_or(|last| is_evicting && end_ns.saturating_sub(last.first_ns) > length_ns) {
            self.0.push_back(Slice { first_ns: end_ns, last_ns: end_ns, routes: FxHashMap::default() });
        }
        let slice = self.0.back_mut().expect("one has just been added if there was none");
        slice.last_ns = slice.last_ns.max(end_ns);
        let totals = slice.routes.entry(route).or_default();
        totals.latencies.add(request.duration_ns() / 1000);
        totals.sums.add(&request.sums);
        totals.keep_if_slow(request);
    }

    pub fn evict_before(&mut self, time_ns: u64) {
        self.0.retain(|slice| slice.first_ns.midpoint(slice.last_ns) >= time_ns);
    }

    /// The profile begins at `origin_ns`.
    pub fn in_profile(&self, routes: &Routes, origin_ns: u64) -> Vec<Route> {
        let mut by_name = BTreeMap::<String, RouteTotals>::new();
        for (&id, totals) in self.0.iter().flat_map(|slice| &slice.routes) {
            let all = by_name.entry(routes.name(id)).or_default();
            all.latencies.merge(&totals.latencies);
            all.sums.add(&totals.sums);
            totals.slowest.iter().for_each(|request| all.keep_if_slow(request));
        }
        let request = |request: &Finished| Request {
            id: request_id(request.pid, request.number),
            start_us: request.arrived_ns.saturating_sub(origin_ns) / 1000,
            duration_us: request.duration_ns() / 1000,
            status: request.status,
            time: request.sums.breakdown(|id| routes.name(id)),
        };
        let route = |(name, totals): (String, RouteTotals)| Route {
            name,
            latencies: totals.latencies,
            time: totals.sums.breakdown(|id| routes.name(id)),
            slowest: totals.slowest.iter().map(request).collect(),
        };
        let mut all = Vec::from_iter(by_name.into_iter().map(route));
        all.sort_by_key(|route| Reverse(route.time.total_us()));
        all
    }
}
