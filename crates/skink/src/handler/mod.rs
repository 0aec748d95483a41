//! The library's code that the signal handler reaches.
//!
//! Except where a thread's state is created and freed, nothing here allocates, locks or panics. The handler uses no
//! thread-local variable, since the first access to one can allocate.

#![warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

pub mod frames;
pub mod thread;
pub mod unwind_rules;

use std::sync::atomic::{AtomicBool, Ordering};

use skink_abi::message::Message;
use skink_abi::{FoundCode, Library, PushedFrame, Urgency};
use skink_sampler::now_ns;

use self::thread::ThreadState;
use crate::link::{self, Recording};
use crate::registry::{CODE, COUNTERS, Description, MAX_TEXT_BYTES, PUSHABLE};

pub static LIBRARY: Library = Library { on_sample, find_code, pushed_frame };

/// One thread at a time reads the counters, so that their values arrive in order.
static READS_COUNTERS: AtomicBool = AtomicBool::new(false);

extern "C" fn on_sample(tid: u32, time_ns: u64) {
    let Some(recording) = link::recording_in_handler() else { return };
    if let Some(thread) = ThreadState::in_handler() {
        thread.send_name(recording, tid);
    }
    send_counters(recording, tid, time_ns);
}

extern "C" fn find_code(address: u64, is_caller: bool, found: &mut FoundCode) -> bool {
    let code = CODE.find(address, |start, code| {
        let offset = (address - start) as u32;
        let (method, rule) = code.unwind_rules.at(offset, is_caller);
        FoundCode { id: announce(&code.description), offset, method, rule }
    });
    code.map(|code| *found = code).is_some()
}

extern "C" fn pushed_frame(index: u64, found: &mut PushedFrame) -> bool {
    let Some(frame) = ThreadState::in_handler().and_then(|thread| thread.frames.get(index)) else {
        return false;
    };
    PUSHABLE.find(frame.id, |_, pushable| {
        announce(&pushable.description);
        if let Some(disabled) = pushable.disabled.get() {
            announce(disabled);
        }
    });
    *found = frame;
    true
}

/// Sends the description unless the recording has it, and returns its id. If the ring is full, the frame shows as
/// unknown.
fn announce(description: &Description) -> u64 {
    if let Some(recording) = link::recording_in_handler() {
        description.send(recording, Urgency::Needed, || (0, now_ns()));
    }
    description.id
}

/// Sends the counters that have changed.
pub fn send_counters(recording: Recording, tid: u32, time_ns: u64) {
    if COUNTERS.is_empty() || READS_COUNTERS.swap(true, Ordering::Acquire) {
        return;
    }
    COUNTERS.for_each(|_, counter| {
        let now = (recording.epoch, counter.value.load(Ordering::Relaxed));
        if now == (counter.sent_in.load(Ordering::Relaxed), counter.sent_value.load(Ordering::Relaxed)) {
            return;
        }
        let message = Message::Counter { id: counter.id, name: &counter.name, value: now.1 };
        let mut buffer = [0; MAX_TEXT_BYTES + 32];
        let bytes = message.encode([].into_iter(), &mut buffer);
        if bytes.is_some_and(|bytes| recording.send(Urgency::Needed, tid, time_ns, bytes)) {
            counter.sent_value.store(now.1, Ordering::Relaxed);
            counter.sent_in.store(now.0, Ordering::Relaxed);
        }
    });
    READS_COUNTERS.store(false, Ordering::Release);
}

pub fn after_fork() {
    READS_COUNTERS.store(false, Ordering::Relaxed);
    if let Some(thread) = ThreadState::in_handler() {
        thread.after_fork();
    }
}
