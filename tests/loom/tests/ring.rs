//! Runs the ring's own source on loom's atomics.

#[allow(dead_code)]
#[path = "../../../crates/sampling/skink-wire/src/ring.rs"]
mod ring;

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use loom::thread;

use self::ring::{Next, Priority, Reader, Ring};

pub struct AtomicU64(loom::sync::atomic::AtomicU64);

impl Deref for AtomicU64 {
    type Target = loom::sync::atomic::AtomicU64;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl AtomicU64 {
    fn try_update(
        &self,
        set: Ordering,
        get: Ordering,
        update: impl FnMut(u64) -> Option<u64>,
    ) -> Result<u64, u64> {
        self.fetch_update(set, get, update)
    }
}

/// Each writer offers its messages once, while the reader reads. Returns those that were taken, those that were
/// read, and how often the reader gave up on some.
fn run(capacity: usize, writers: &[&'static [u64]]) -> (Vec<u64>, Vec<u64>, usize) {
    let zero = |_| AtomicU64(loom::sync::atomic::AtomicU64::new(0));
    let memory: Arc<[AtomicU64]> = (0..Ring::words_for(capacity)).map(zero).collect();
    let mut reader = Reader::new(Ring::new(&memory).unwrap());
    let writers = Vec::from_iter(writers.iter().map(|&values| {
        let memory = memory.clone();
        let write =
            move |value: &u64| Ring::new(&memory).unwrap().write(Priority::High, &[&value.to_ne_bytes()]);
        thread::spawn(move || Vec::from_iter(values.iter().copied().filter(|value| write(value).is_ok())))
    }));
    let (mut read, mut skips) = (Vec::new(), 0);
    let mut drain = || loop {
        match reader.next(0, &mut [0; 4]) {
            Next::Message(words) => read.extend(words),
            Next::Skipped => skips += 1,
            Next::Nothing => return,
        }
    };
    drain();
    let taken = writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect();
    drain();
    (taken, read, skips)
}

fn model(check: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(check);
}

#[test]
fn with_room_every_message_arrives_once_and_in_its_writers_order() {
    model(|| {
        let (taken, mut read, skips) = run(32, &[&[1, 2], &[3]]);
        assert!(read.iter().filter(|&&value| value < 3).is_sorted());
        read.sort_unstable();
        assert_eq!((taken, read, skips), (vec![1, 2, 3], vec![1, 2, 3], 0));
    });
}

#[test]
fn a_ring_that_wraps_and_fills_loses_nothing_in_silence_and_makes_nothing_up() {
    model(|| {
        let (taken, read, skips) = run(8, &[&[1, 2, 3]]);
        assert!(read.is_sorted_by(|a, b| a < b) && read.iter().all(|value| taken.contains(value)));
        assert!(taken.len() <= read.len() + skips);
    });
}
