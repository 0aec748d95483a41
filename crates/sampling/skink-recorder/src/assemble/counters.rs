//! Stores the values of counters: those that programs report through the library, and the curves of their memory.

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use skink_profile::Counter;
use skink_wire::record::InstanceId;

#[derive(Default)]
pub struct Counters {
    /// Keyed by process instance and counter id. Times count from the start of the recording.
    all: IndexMap<(InstanceId, u64), Counter>,
    /// The counters that their programs have dropped.
    dropped: FxHashSet<(InstanceId, u64)>,
    points: usize,
    /// The time of each counter's last point that is in the journal.
    in_journal: FxHashMap<(InstanceId, u64), u64>,
}

impl Counters {
    pub fn add(&mut self, key: (InstanceId, u64), pid: u32, name: &str, (time_us, value): (u64, i64)) {
        let points = &mut self
            .all
            .entry(key)
            .or_insert_with(|| Counter { name: name.to_owned(), pid, ..Counter::default() })
            .points;
        // Values arrive in the order in which they were read, but each timestamp is taken slightly earlier, so
        // timestamps can be out of order.
        points.push((time_us.max(points.last().map_or(0, |&(last_us, _)| last_us)), value));
        self.points += 1;
    }

    /// A value that has not changed is not stored again.
    pub fn add_memory(&mut self, key: (InstanceId, u64), pid: u32, name: &str, point: (u64, i64)) {
        let counter = self.all.entry(key).or_insert_with(|| Counter {
            name: name.to_owned(),
            pid,
            is_memory: true,
            points: Vec::new(),
        });
        if counter.points.last().is_none_or(|&(_, last)| last != point.1) {
            self.add(key, pid, name, point);
        }
    }

    pub fn bytes(&self) -> usize {
        self.points * size_of::<(u64, i64)>()
    }

    pub fn since(&self, origin_us: u64) -> Vec<Counter> {
        self.all.values().map(|counter| shifted(counter, &counter.points, origin_us)).collect()
    }

    /// Returns the points that the journal does not have yet, or all for a new journal.
    pub fn take_for_journal(&mut self, origin_us: u64, is_new: bool) -> Vec<Counter> {
        let last_us = |(&key, counter): (&_, &Counter)| Some((key, counter.points.last()?.0));
        let earlier = std::mem::replace(&mut self.in_journal, self.all.iter().filter_map(last_us).collect());
        let new_part = |(key, counter): (_, &Counter)| {
            let last_us = earlier.get(key).filter(|_| !is_new);
            let old = counter
                .points
                .partition_point(|(time_us, _)| last_us.is_some_and(|last_us| time_us <= last_us));
            (old < counter.points.len()).then(|| shifted(counter, &counter.points[old..], origin_us))
        };
        self.all.iter().filter_map(new_part).collect()
    }

    /// Evicts the points before `time_us`, except the last one, which still gives the current value. A counter with
    /// no later point is removed if it was dropped or its process has ended.
    pub fn evict_before(&mut self, time_us: u64, is_alive: impl Fn(InstanceId) -> bool) {
        self.all.retain(|&(instance, id), Counter { points, .. }| {
            let old = points.partition_point(|&(at_us, _)| at_us < time_us);
            let is_over =
                old == points.len() && (!is_alive(instance) || self.dropped.remove(&(instance, id)));
            points.drain(..old.saturating_sub(1));
            !is_over
        });
        self.points = self.all.values().map(|counter| counter.points.len()).sum();
    }

    pub fn on_dropped(&mut self, key: (InstanceId, u64)) {
        if self.all.contains_key(&key) {
            self.dropped.insert(key);
        }
    }
}

fn shifted(counter: &Counter, points: &[(u64, i64)], origin_us: u64) -> Counter {
    let points = points.iter().map(|&(time_us, value)| (time_us.saturating_sub(origin_us), value));
    Counter { name: counter.name.clone(), points: points.collect(), ..*counter }
}
