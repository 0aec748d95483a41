//! A request's time is divided exactly, and its route's totals follow the retained time.

use std::time::Duration;

use skink_profile::requests::Part;
use skink_wire::Purpose;
use skink_wire::record::{Awaited, NameKind};

use super::*;
use crate::scheduling::Scheduled;

const FAST: u32 = 1;
const SLOW: u32 = 2;

impl Replay {
    fn serving(keep: Keep) -> Self {
        let mut replay = Replay::new(Options { requests: true, keep, ..OPTIONS });
        for (id, text) in [(FAST, "GET /fast"), (SLOW, "GET /slow")] {
            replay.send(&record::Name { id, kind: NameKind::Route as u32 }, text.as_bytes());
        }
        replay.sleep(10);
        replay.work(0, 0, 1);
        replay
    }

    /// Each sample lies in the middle of its millisecond.
    fn work(&mut self, request: u32, route: u32, ms: u64) {
        self.from.time_ns -= MS / 2;
        for _ in 0..ms {
            self.sample(&[Frame::Purpose(Purpose { request, route, tags: 0 }), named('a', 0)]);
        }
        self.from.time_ns += MS / 2;
    }

    fn sleep(&mut self, ms: u64) {
        let start_ns = self.from.time_ns;
        self.from.time_ns += ms * MS;
        self.send(&record::LoopSleep { start_ns }, &[]);
    }

    fn waited(&self, request: u32, awaited: Awaited, [start_ns, end_ns]: [u64; 2]) {
        self.send(
            &record::RequestWait { start_ns, end_ns, request, origin: 0, awaited: awaited as u64 },
            &[],
        );
    }

    fn answer(&mut self, request: u32, route: u32, [arrived_ns, started_ns]: [u64; 2]) {
        self.send(&record::RequestEnd { arrived_ns, started_ns, request, route, status: 200 }, &[]);
        self.poll();
    }
}

fn parts_ms(profile: &Profile, route: &str) -> Vec<(Part, u64)> {
    let route = profile.routes.iter().find(|known| known.name == route).unwrap();
    route
        .time
        .parts_us
        .iter()
        .map(|(&part, us)| (part, (us + 500) / 1000))
        .filter(|&(_, ms)| ms > 0)
        .collect()
}

#[test]
fn every_part_gets_its_own_time() {
    let mut replay = Replay::serving(Keep::default());
    let arrived_ns = replay.from.time_ns;
    replay.work(2, SLOW, 7);
    let started_ns = replay.from.time_ns;
    // The route is not known yet.
    replay.work(1, 0, 3);
    let timer_ns = replay.from.time_ns;
    // The loop's work during a wait delays nothing, until the timer is due.
    replay.work(2, SLOW, 25);
    replay.waited(1, Awaited::Timer, [timer_ns, timer_ns + 20 * MS]);
    replay.waited(1, Awaited::Job, [timer_ns, timer_ns + 4 * MS]);
    let collection_ns = replay.from.time_ns;
    replay.work(1, FAST, 2);
    replay.send(&record::Marker { start_ns: collection_ns, topic: record::Topic::Collector as u64 }, b"GC");
    let call_ns = replay.from.time_ns;
    replay.sleep(30);
    replay.waited(1, Awaited::Call, [call_ns, replay.from.time_ns]);
    replay.work(1, FAST, 1);
    replay.answer(1, FAST, [arrived_ns, started_ns]);
    replay.work(0, 0, 1);

    let profile = replay.profile();
    let expected = [
        (Part::Own, 4),
        (Part::Behind, 12),
        (Part::GarbageCollection, 2),
        (Part::ThreadPool, 4),
        (Part::Outgoing, 30),
        (Part::Timers, 16),
    ];
    assert_eq!(parts_ms(&profile, "GET /fast"), expected);
    let routes = profile.routes_with_cpu();
    let rows = Vec::from_iter(
        routes.iter().map(|(route, cpu_us)| (&*route.name, route.latencies.count(), cpu_us / 1000)),
    );
    assert_eq!(rows, [("GET /fast", 1, 6), ("GET /slow", 0, 32)]);
    assert_eq!(routes[0].0.time.ranked_causes(), [("GET /slow", 12_000)]);
}

#[test]
fn time_off_the_cpu_is_a_blocking_call_unless_the_scheduler_says_otherwise() {
    let mut replay = Replay::serving(Keep::default());
    let start_ns = replay.from.time_ns;
    replay.work(1, FAST, 2);
    replay.from.time_ns += 40 * MS;
    replay.work(1, FAST, 2);
    replay.answer(1, FAST, [start_ns; 2]);
    let scheduled =
        Scheduled { instance: replay.from.instance, tid: PID, running_ns: 5 * MS, runnable_ns: 10 * MS };
    replay.work(0, 0, 1);
    replay.poll();
    replay.assembler.on_scheduled(&[scheduled], 0, replay.from.time_ns);
    assert_eq!(
        parts_ms(&replay.profile(), "GET /fast"),
        [(Part::Own, 4), (Part::NoCpu, 10), (Part::Blocked, 30)]
    );
}

#[test]
fn counts_cover_the_same_time_as_the_samples() {
    let mut replay = Replay::serving(Keep { time: Some(Duration::from_secs(1)), bytes: None });
    for request in 1..=2000 {
        replay.sleep(1);
        let start_ns = replay.from.time_ns;
        replay.work(request, FAST, 1);
        replay.answer(request, FAST, [start_ns; 2]);
    }
    let profile = replay.profile();
    let (route, cpu_us) = profile.routes_with_cpu()[0];
    assert!(
        route.latencies.count().abs_diff(500) <= 500 / 32 && cpu_us == 500_000,
        "{} in {cpu_us}",
        route.latencies.count()
    );
    assert_eq!((route.latencies.quantile_us(0.99) / 10, route.slowest.len()), (100, 5));
    replay.take_period();
    assert!(replay.profile().routes.is_empty());
}
