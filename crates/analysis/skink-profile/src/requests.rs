//! The requests that a service has answered, added up by route.
//!
//! These types are serialized directly into the saved file, so a field may be added, with a default, but never
//! renamed or removed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The tag with the [name](Route::name) of the route that a sample worked for.
pub const ROUTE_TAG: &str = "route";
/// The tag with the [id](Request::id) of the request that a sample worked for.
pub const REQUEST_TAG: &str = "request";

/// Stands among the causes of a delay for work that belonged to no request.
pub const NO_REQUEST: &str = "(no request)";

/// How many requests of each route are kept individually.
pub const SLOWEST_KEPT: usize = 5;

/// The requests of one route that ended within the profile, in all of its processes. A route that has only samples has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    /// A method and a pattern, such as `GET /item/:id`.
    pub name: String,
    pub latencies: Latencies,
    /// The sum over all its requests.
    pub time: Breakdown,
    /// The slowest comes first.
    pub slowest: Vec<Request>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    /// The process's id, a dot, and the request's number in that process.
    pub id: String,
    /// When it arrived, since the profile began. It is 0 for a request that arrived earlier.
    pub start_us: u64,
    pub duration_us: u64,
    /// `None` if the connection closed before the response was complete.
    pub status: Option<u16>,
    pub time: Breakdown,
}

/// What a request's elapsed time consists of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Part {
    /// The event loop ran the request's own code.
    Own,
    /// The request was ready to run, and the event loop ran something else.
    Behind,
    GarbageCollection,
    /// A job of the request was queued for the thread pool, or running in it.
    ThreadPool,
    /// The request waited for a reply on another socket, or for anything else outside the event loop.
    Outgoing,
    Timers,
    /// The event loop's thread was ready to run, and had no CPU.
    NoCpu,
    /// The event loop's thread was blocked in a synchronous call, which any request may have made.
    Blocked,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Breakdown {
    pub parts_us: BTreeMap<Part, u64>,
    /// [`Part::Behind`], by the route that ran meanwhile.
    pub behind_us: BTreeMap<String, u64>,
}

/// A histogram of durations, whose quantiles are right to within 1%. It maps each bucket's least value to its count.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Latencies(BTreeMap<u64, u64>);

impl Part {
    pub const ALL: [Part; 8] = {
        use Part::*;
        [Own, Behind, GarbageCollection, ThreadPool, Outgoing, Timers, NoCpu, Blocked]
    };

    pub fn name(self) -> &'static str {
        match self {
            Part::Own => "own code",
            Part::Behind => "behind others",
            Part::GarbageCollection => "garbage collection",
            Part::ThreadPool => "thread pool",
            Part::Outgoing => "outgoing calls",
            Part::Timers => "timers",
            Part::NoCpu => "no CPU",
            Part::Blocked => "loop blocked",
        }
    }
}

impl Route {
    /// Adds up every time in it, for the check that no sum of them can overflow.
    pub(crate) fn sum_of_times(&self) -> u64 {
        let times = self.slowest.iter().map(|request| &request.time).chain([&self.time]);
        let all = times.flat_map(|time| time.parts_us.values().chain(time.behind_us.values()));
        all.fold(0u64, |sum, &us| sum.saturating_add(us))
    }
}

impl Breakdown {
    pub fn of(&self, part: Part) -> u64 {
        self.parts_us.get(&part).copied().unwrap_or(0)
    }

    pub fn total_us(&self) -> u64 {
        self.parts_us.values().fold(0, |sum, &us| sum.saturating_add(us))
    }

    /// Returns the parts that have any time, largest first.
    pub fn ranked_parts(&self) -> Vec<(Part, u64)> {
        crate::analysis::ranked(self.parts_us.iter().map(|(&part, &us)| (part, us)))
    }

    /// Returns the routes that the request waited behind, largest first.
    pub fn ranked_causes(&self) -> Vec<(&str, u64)> {
        crate::analysis::ranked(self.behind_us.iter().map(|(route, &us)| (route.as_str(), us)))
    }
}

impl Latencies {
    /// A bucket's least value has this many significant bits.
    const BITS: u32 = 7;

    fn bucket_width(us: u64) -> u64 {
        1 << (u64::BITS - us.leading_zeros()).saturating_sub(Self::BITS)
    }

    pub fn add(&mut self, us: u64) {
        *self.0.entry(us & !(Self::bucket_width(us) - 1)).or_default() += 1;
    }

    pub fn merge(&mut self, other: &Latencies) {
        other.0.iter().for_each(|(&us, count)| *self.0.entry(us).or_default() += count);
    }

    pub fn count(&self) -> u64 {
        self.0.values().fold(0, |sum, &count| sum.saturating_add(count))
    }

    /// Returns the least duration that this share of the requests did not exceed, or 0 if there are none.
    pub fn quantile_us(&self, share: f64) -> u64 {
        let mut left = (self.count() as f64 * share).ceil() as u64;
        let is_reached = |&(_, &count): &(&u64, &u64)| {
            left = left.saturating_sub(count);
            left == 0
        };
        self.0.iter().find(is_reached).map_or(0, |(&us, _)| us.saturating_add(Self::bucket_width(us) / 2))
    }
}

impl crate::Profile {
    /// Returns each route with the CPU time of its samples on all threads. The one with the most time, elapsed or on a CPU, comes
    /// first.
    pub fn routes_with_cpu(&self) -> Vec<(&Route, u64)> {
        let running = self.samples().filter(|sample| sample.is_running() && self.measure.is_thread_time());
        let mut cpu_us = BTreeMap::<_, u64>::new();
        for sample in running {
            *cpu_us.entry(self.tag(sample, ROUTE_TAG)).or_default() += sample.weight;
        }
        let cpu_of = |route: &Route| cpu_us.get(&Some(route.name.as_str())).copied().unwrap_or(0);
        let mut routes = Vec::from_iter(self.routes.iter().map(|route| (route, cpu_of(route))));
        // A route that only has samples of another measure has nothing to show here.
        routes
            .retain(|(route, cpu_us)| route.time.total_us() > 0 || *cpu_us > 0 || !route.slowest.is_empty());
        routes.sort_by_key(|(route, cpu_us)| Reverse(route.time.total_us().max(*cpu_us)));
        routes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_within_a_percent_of_the_exact_ones() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut all = Vec::from_iter((0..=seed * 7).map(|_| random.u64(..1 << 32) >> random.u32(..32)));
            let (mut latencies, mut other) = (Latencies::default(), Latencies::default());
            all.iter().for_each(|&us| if random.bool() { latencies.add(us) } else { other.add(us) });
            latencies.merge(&other);
            all.sort_unstable();
            assert_eq!(latencies.count(), all.len() as u64);
            for share in [0.5, 0.99, 1.0] {
                let exact = all[(all.len() as f64 * share).ceil() as usize - 1];
                assert!(latencies.quantile_us(share).abs_diff(exact) * 100 <= exact, "{exact}");
            }
        }
    }
}
