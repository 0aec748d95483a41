//! The curves of memory as the page reads them: a row for each process, and one for the heap of each other thread.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use skink_profile::Profile;
use skink_profile::memory::{EXTERNAL, HEAP_TOTAL, HEAP_USED, OF_THREAD, RESIDENT};
use skink_profile::text::printable;

use crate::packed::Packed;

/// The page gets the rows with the highest peaks.
const MOST_ROWS: usize = 16;
const MOST_POINTS: usize = 8000;
/// Each curve's name and the page's colour for it, in the order in which they are drawn.
const CURVES: [(&str, &str); 4] =
    [(RESIDENT, "resident"), (HEAP_TOTAL, "heap-total"), (HEAP_USED, "heap-used"), (EXTERNAL, "external")];

type Points = Vec<(u64, u64)>;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MemoryRows {
    rows: Vec<Row>,
    left_out: usize,
}

#[derive(Serialize)]
struct Row {
    /// A process's row has the id of its first thread.
    tid: u32,
    process: String,
    peak: u64,
    /// The time at which the curves end.
    end: u64,
    curves: Vec<Curve>,
}

#[derive(Serialize)]
struct Curve {
    name: &'static str,
    color: &'static str,
    times: Packed,
    bytes: Packed,
}

impl MemoryRows {
    pub fn of(profile: &Profile) -> Self {
        let mut groups = BTreeMap::<(u32, u32), [Points; CURVES.len()]>::new();
        for counter in profile.counters.iter().filter(|it| it.is_memory && !it.points.is_empty()) {
            let (name, tid) = counter.name.split_once(OF_THREAD).unwrap_or((&counter.name, ""));
            if let Some(index) = CURVES.iter().position(|&(known, _)| known == name) {
                // A process has a counter of each name for each program that it has run.
                let curves = groups.entry((counter.pid, tid.parse().unwrap_or(counter.pid))).or_default();
                curves[index].extend(counter.points.iter().map(|&(time, bytes)| (time, bytes.max(0) as u64)));
            }
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_cached_key(|(_, curves)| Reverse(peak(curves)));
        let left_out = groups.len().saturating_sub(MOST_ROWS);
        let rows = groups.into_iter().take(MOST_ROWS).map(|(ids, curves)| row(profile, ids, curves));
        MemoryRows { rows: rows.collect(), left_out }
    }
}

fn peak(curves: &[Points]) -> u64 {
    curves.iter().flatten().map(|&(_, bytes)| bytes).max().unwrap_or(0)
}

fn row(profile: &Profile, (pid, tid): (u32, u32), curves: [Points; CURVES.len()]) -> Row {
    let threads = || profile.threads.iter().filter(|it| it.pid == pid && (tid == pid || it.tid == tid));
    let times = curves.iter().flatten().map(|&(time, _)| time);
    let curve = |(mut points, (name, color)): (Points, (&'static str, &'static str))| {
        points.sort_by_key(|&(time, _)| time);
        let (times, bytes): (Vec<_>, Vec<_>) = thinned(points).into_iter().unzip();
        Curve { name, color, times: Packed::from_iter(times), bytes: Packed::from_iter(bytes) }
    };
    Row {
        tid,
        process: threads().next_back().map(|it| printable(&it.process).into_owned()).unwrap_or_default(),
        peak: peak(&curves),
        end: threads().map(|thread| thread.end_us).chain(times).max().unwrap_or(0),
        curves: curves.into_iter().zip(CURVES).filter(|(points, _)| !points.is_empty()).map(curve).collect(),
    }
}

/// Keeps the first, lowest, highest and last point of each stretch, so that a heap's swings stay visible.
fn thinned(points: Points) -> Points {
    if points.len() <= MOST_POINTS {
        return points;
    }
    let extremes = |part: &[(u64, u64)]| {
        let (all, bytes) = (0..part.len(), |&index: &usize| part[index].1);
        let mut kept = [all.clone().min_by_key(bytes), all.max_by_key(bytes), Some(0), Some(part.len() - 1)];
        kept.sort_unstable();
        kept.map(|index| part[index.unwrap_or(0)])
    };
    points.chunks(points.len().div_ceil(MOST_POINTS / 4)).flat_map(extremes).collect()
}

#[cfg(test)]
mod tests {
    use skink_profile::Counter;
    use skink_profile::memory::counter_name;

    use super::*;

    #[test]
    fn the_largest_processes_and_heaps_get_rows() {
        let counter = |name, pid, tid, bytes| Counter {
            name: counter_name(name, pid, tid),
            pid,
            is_memory: true,
            points: vec![(0, bytes)],
        };
        let mut counters = Vec::from_iter((1..=100).map(|pid| counter(RESIDENT, pid, pid, pid.into())));
        counters.extend([counter(HEAP_USED, 100, 100, 5), counter(HEAP_USED, 1, 200, 500)]);
        let MemoryRows { rows, left_out } = MemoryRows::of(&Profile { counters, ..Profile::default() });
        let first = Vec::from_iter(rows[..3].iter().map(|row| (row.tid, row.curves.len())));
        assert_eq!((first, rows.len(), left_out), (vec![(200, 1), (100, 2), (99, 1)], 16, 85));
    }

    #[test]
    fn a_long_curve_keeps_its_ends_and_its_extremes() {
        let mut points = Vec::from_iter((0..100_003).map(|time| (time, 50)));
        (points[777].1, points[778].1) = (99, 1);
        let kept = thinned(points);
        assert!(kept.len() <= MOST_POINTS && kept.is_sorted_by_key(|&(time, _)| time));
        assert!([(0, 50), (777, 99), (778, 1), (100_002, 50)].iter().all(|point| kept.contains(point)));
    }
}
