//! Reports where a thread has begun work that goes on elsewhere.

use core::sync::atomic::{AtomicU32, Ordering};

use skink_sampler::thread;
use skink_wire::record::Origin;
use skink_wire::{Frame, Purpose};

use crate::v8;

/// Returns a number from 1 that fits V8's small integers. Origins, names and requests are all numbered in this way.
pub fn next_in(counter: &AtomicU32) -> u32 {
    counter.fetch_add(1, Ordering::Relaxed) % i32::MAX as u32 + 1
}

pub fn next_id() -> u32 {
    static LAST: AtomicU32 = AtomicU32::new(0);
    next_in(&LAST)
}

/// Sends the calling thread's purpose, and with `walks` its stack too. Returns `false` if nothing was sent.
pub fn send(id: u32, subject: u64, walks: bool) -> bool {
    let origin = Origin { id: id.into(), subject };
    if walks {
        return thread::send_with_stack(&origin);
    }
    let purpose = v8::current_purpose();
    purpose != Purpose::default()
        && skink_sampler::send(&origin, bytemuck::cast_slice(&Frame::Purpose(purpose).encode().0))
}
