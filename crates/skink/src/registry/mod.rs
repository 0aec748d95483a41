//! All the code, labels and counters that the program has described, whether or not anything is recorded.
//!
//! Each entry holds the message that describes it. The recorder gets that when a sample first needs it, so a recording
//! can start at any moment, and is told nothing about old code that never runs.

#[allow(unsafe_code)]
mod table;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use skink_abi::Urgency;
use skink_abi::message::Message;
use skink_sampler::now_ns;

use self::table::Table;
pub use self::table::Writer;
use crate::handler::unwind_rules::UnwindRules;
use crate::link::{self, Recording};

/// Longer text is truncated.
pub const MAX_TEXT_BYTES: usize = 4096;

/// Registered code, by address.
pub static CODE: Table<Arc<CodeEntry>> = Table::new();
/// Labels and interpreted functions, by id.
pub static PUSHABLE: Table<Arc<PushableEntry>> = Table::new();
/// Counters, by id.
pub static COUNTERS: Table<Arc<CounterEntry>> = Table::new();

pub struct Description {
    pub id: u64,
    pub message: Vec<u8>,
    /// The epoch of the recording that has received the message.
    sent_in: AtomicU64,
}

pub struct PushableEntry {
    pub description: Description,
    /// Why the function is not optimized.
    pub disabled: OnceLock<Description>,
}

pub struct CodeEntry {
    pub description: Description,
    pub unwind_rules: UnwindRules,
}

#[derive(Debug, Default)]
pub struct CounterEntry {
    pub id: u64,
    pub name: String,
    pub value: AtomicI64,
    pub sent_value: AtomicI64,
    pub sent_in: AtomicU64,
}

/// Returns an unused id, which is never 0.
pub fn new_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

#[inline]
pub fn truncate(text: &str) -> &str {
    if text.len() <= MAX_TEXT_BYTES { text } else { &text[..text.floor_char_boundary(MAX_TEXT_BYTES)] }
}

impl Description {
    pub fn new(id: u64, message: &Message) -> Self {
        Description { id, message: message.to_vec(), sent_in: AtomicU64::new(0) }
    }

    /// Sends the description unless the recording has it. Async-signal-safe.
    #[inline]
    pub fn send(&self, recording: Recording, urgency: Urgency, when: impl FnOnce() -> (u32, u64)) -> bool {
        self.sent_in.load(Ordering::Acquire) == recording.epoch || {
            let (tid, time_ns) = when();
            let is_sent = recording.send(urgency, tid, time_ns, &self.message);
            // This is stored only after the send, so that whatever relies on the description follows it in the ring.
            self.sent_in.store(if is_sent { recording.epoch } else { 0 }, Ordering::Release);
            is_sent
        }
    }

    /// Tells the recorder that the id is no longer used. Call it once the entry is out of its table.
    pub fn retire(&self) {
        retire(self.id, &self.sent_in);
    }
}

pub fn retire(id: u64, sent_in: &AtomicU64) {
    if let Some(recording) =
        link::recording().filter(|recording| recording.epoch == sent_in.load(Ordering::Acquire))
        && let Some(message) = (Message::Evict { id }).encode([].into_iter(), &mut [0; 16])
    {
        recording.send(Urgency::Needed, 0, now_ns(), message);
    }
}

/// A label or a function that frames can be pushed for, until this is dropped.
pub struct Pushable {
    pub id: u64,
    pub entry: Arc<PushableEntry>,
}

impl Pushable {
    pub fn new<'a>(message: impl FnOnce(u64) -> Message<'a>) -> Self {
        link::get();
        let id = new_id();
        let entry = Arc::new(PushableEntry {
            description: Description::new(id, &message(id)),
            disabled: OnceLock::new(),
        });
        // The id is new, so it overlaps nothing.
        _ = PUSHABLE.write().insert(id..id + 1, entry.clone());
        Pushable { id, entry }
    }
}

impl Drop for Pushable {
    fn drop(&mut self) {
        PUSHABLE.write().remove(self.id);
        self.entry.description.retire();
    }
}
