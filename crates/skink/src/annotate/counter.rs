//! Counters, which are read at each sample.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use skink_sampler::now_ns;

use crate::registry::{self, COUNTERS, CounterEntry, truncate};
use crate::{handler, link};

/// A quantity to plot over time, such as the size of a heap.
///
/// Changing it is one atomic operation. It is read at each sample, and a new value is saved with that sample's time.
#[derive(Debug)]
pub struct Counter(Arc<CounterEntry>);

impl Counter {
    /// Creates a counter with the value 0.
    pub fn new(name: &str) -> Self {
        link::get();
        let id = registry::new_id();
        let entry = Arc::new(CounterEntry { id, name: truncate(name).to_owned(), ..Default::default() });
        // The id is new, so it overlaps nothing.
        _ = COUNTERS.write().insert(id..id + 1, entry.clone());
        Counter(entry)
    }

    /// Replaces its value.
    #[inline]
    pub fn set(&self, value: i64) {
        self.0.value.store(value, Ordering::Relaxed);
    }

    /// Adds to its value, from any number of threads.
    #[inline]
    pub fn add(&self, change: i64) {
        self.0.value.fetch_add(change, Ordering::Relaxed);
    }

    /// Returns the value for generated code to write to. Its address stays the same until the counter is dropped.
    #[inline]
    pub fn as_atomic(&self) -> &AtomicI64 {
        &self.0.value
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        send_all();
        COUNTERS.write().remove(self.0.id);
        registry::retire(self.0.id, &self.0.sent_in);
    }
}

/// Sends the counters that have changed. Call it when no further sample may come to read them.
pub fn send_all() {
    if let Some(recording) = link::recording().filter(|recording| recording.is_sampling()) {
        handler::send_counters(recording, 0, now_ns());
    }
}
