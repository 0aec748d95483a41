//! Divides a request's elapsed time into its [`Part`]s.
//!
//! Its waits for jobs, calls and timers are known exactly. In the rest of its time it was ready, unless the event loop went to
//! sleep, which shows that it was waiting for something else. What the loop ran while it was ready is known from samples. A short
//! request has few or none, so their weights are kept as they are, and only a whole [`Sums`] is scaled to the exact time.

use std::collections::BTreeMap;
use std::ops::Range;

use skink_profile::requests::{Breakdown, NO_REQUEST, Part};
use skink_wire::record::Awaited;

use super::routes::RouteId;
use super::timeline::{Tick, Timeline};

/// A timer may be due this much later than its start and length say, since both are rounded.
const ROUNDING_NS: u64 = 1_000_000;

#[derive(Clone, Copy)]
pub struct Wait {
    pub start_ns: u64,
    pub end_ns: u64,
    pub awaited: Awaited,
}

/// The time of one request, or of many.
#[derive(Clone, Default)]
pub struct Sums {
    /// The time that is known to belong to each part.
    exact_ns: [u64; Part::ALL.len()],
    /// The time in which the loop ran and the request was ready: before the request was read, and after.
    ready_ns: [u64; 2],
    /// The weights of the samples in that time. Those of other requests are by route.
    own_ns: u64,
    collecting_ns: u64,
    others_ns: Vec<(Option<RouteId>, u64)>,
}

pub struct Splitter<'a, F> {
    pub timeline: &'a Timeline,
    pub request: u32,
    /// Returns the route of a sample of another request.
    pub route_of: F,
    pub sums: Sums,
}

fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}

impl<F: FnMut(&Tick) -> Option<RouteId>> Splitter<'_, F> {
    /// The request arrived, began to be handled, and ended at these times.
    pub fn split(mut self, [arrived_ns, started_ns, end_ns]: [u64; 3], waits: &[Wait]) -> Sums {
        self.add_ready(arrived_ns..started_ns, 0);
        let edges = waits.iter().flat_map(|wait| {
            [(wait.start_ns, wait.awaited, 1), (wait.end_ns.max(wait.start_ns), wait.awaited, -1)]
        });
        let mut edges = Vec::from_iter(edges);
        edges.sort_unstable_by_key(|&(time_ns, _, step)| (time_ns, -step));
        let (mut open, mut from_ns, mut last) = ([0; 3], started_ns, None);
        for (time_ns, awaited, step) in edges.into_iter().chain([(end_ns, Awaited::Call, 0)]) {
            let until_ns = time_ns.clamp(from_ns, end_ns);
            let parts = [Part::ThreadPool, Part::Outgoing, Part::Timers];
            match parts.into_iter().zip(open).find(|&(_, count)| count > 0) {
                _ if from_ns == until_ns => {}
                Some((part, _)) => self.add_waiting(from_ns..until_ns, *last.insert(part)),
                None => self.add_gap(from_ns..until_ns, last.take()),
            }
            (open[awaited as usize], from_ns) = (open[awaited as usize] + step, until_ns);
        }
        self.sums
    }

    /// Adds a time without a known wait. `after` is the wait that ended at its start.
    fn add_gap(&mut self, Range { mut start, end }: Range<u64>, after: Option<Part>) {
        // The end of a wait wakes the loop, so the rest of that sleep is only the time that waking took.
        if let Some((part, woke_ns)) =
            after.zip(self.timeline.woke_at(start).filter(|&woke_ns| woke_ns > start))
        {
            let late_ns = woke_ns.min(end) - start;
            add(&mut self.sums.exact_ns[part as usize], late_ns.min(ROUNDING_NS));
            add(&mut self.sums.exact_ns[Part::NoCpu as usize], late_ns.saturating_sub(ROUNDING_NS));
            start += late_ns;
        }
        let ready_ns = self.timeline.woke_at(end).unwrap_or(0).max(self.timeline.start_ns).clamp(start, end);
        self.add_waiting(start..ready_ns, Part::Outgoing);
        self.add_ready(ready_ns..end, 1);
    }

    /// A request may go on running while it has a wait under way.
    fn add_waiting(&mut self, times_ns: Range<u64>, part: Part) {
        if times_ns.is_empty() {
            return;
        }
        let mut left_ns = times_ns.end - times_ns.start;
        for tick in self.timeline.ticks_in(times_ns).filter(|tick| tick.request == self.request) {
            let (ran_ns, own) = (
                tick.weight_ns.min(left_ns),
                if tick.is_collecting { Part::GarbageCollection } else { Part::Own },
            );
            add(&mut self.sums.exact_ns[own as usize], ran_ns);
            left_ns -= ran_ns;
        }
        add(&mut self.sums.exact_ns[part as usize], left_ns);
    }

    fn add_ready(&mut self, times_ns: Range<u64>, phase: usize) {
        if times_ns.is_empty() {
            return;
        }
        let (timeline, sums, length_ns) = (self.timeline, &mut self.sums, times_ns.end - times_ns.start);
        let off_cpu_ns = timeline.off_cpu_in(times_ns.clone()).min(length_ns);
        if off_cpu_ns > 0 {
            let runnable_ns =
                ((off_cpu_ns as f64 * timeline.runnable_share(times_ns.clone())) as u64).min(off_cpu_ns);
            add(&mut sums.exact_ns[Part::NoCpu as usize], runnable_ns);
            add(&mut sums.exact_ns[Part::Blocked as usize], off_cpu_ns - runnable_ns);
        }
        add(&mut sums.ready_ns[phase], length_ns - off_cpu_ns);
        for tick in timeline.ticks_in(times_ns) {
            if tick.is_collecting {
                add(&mut sums.collecting_ns, tick.weight_ns);
            } else if tick.request == self.request {
                add(&mut sums.own_ns, tick.weight_ns);
            } else {
                sums.add_other((self.route_of)(tick), tick.weight_ns);
            }
        }
    }
}

impl Sums {
    fn add_other(&mut self, route: Option<RouteId>, weight_ns: u64) {
        match self.others_ns.iter_mut().find(|(known, _)| *known == route) {
            Some((_, sum)) => add(sum, weight_ns),
            None => self.others_ns.push((route, weight_ns)),
        }
    }

    pub fn add(&mut self, other: &Sums) {
        let own = self
            .exact_ns
            .iter_mut()
            .chain(&mut self.ready_ns)
            .chain([&mut self.own_ns, &mut self.collecting_ns]);
        let more = other.exact_ns.iter().chain(&other.ready_ns).chain([&other.own_ns, &other.collecting_ns]);
        own.zip(more).for_each(|(sum, &more)| add(sum, more));
        other.others_ns.iter().for_each(|&(route, weight_ns)| self.add_other(route, weight_ns));
    }

    pub fn breakdown(&self, name_of: impl Fn(RouteId) -> String) -> Breakdown {
        let mut parts_ns = self.exact_ns.map(|ns| ns as f64);
        let others_ns: f64 = self.others_ns.iter().map(|&(_, ns)| ns as f64).sum();
        let weights_ns = [self.own_ns as f64, others_ns, self.collecting_ns as f64];
        let ([unread_ns, read_ns], sampled_ns) =
            (self.ready_ns.map(|ns| ns as f64), weights_ns.iter().sum::<f64>());
        let scale = (unread_ns + read_ns) / sampled_ns.max(1.0);
        let shares_ns =
            if sampled_ns > 0.0 { weights_ns.map(|ns| ns * scale) } else { [read_ns, unread_ns, 0.0] };
        for (part, ns) in [Part::Own, Part::Behind, Part::GarbageCollection].into_iter().zip(shares_ns) {
            parts_ns[part as usize] += ns;
        }
        let us = |ns: f64| (ns / 1000.0).round() as u64;
        let mut behind_us = BTreeMap::new();
        for &(route, ns) in &self.others_ns {
            add(
                behind_us.entry(route.map_or(NO_REQUEST.to_owned(), &name_of)).or_default(),
                us(ns as f64 * scale),
            );
        }
        let parts_us = Part::ALL.into_iter().zip(parts_ns.map(us)).filter(|&(_, us)| us > 0).collect();
        Breakdown { parts_us, behind_us }
    }
}
