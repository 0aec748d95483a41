//! What the agent's interposers and adapters can ask about the session. Every function is async-signal-safe.

use core::sync::atomic::Ordering;

use crate::handler::adapter::{Adapter, PROCESS_ADAPTER};
use crate::handler::{Session, system};

/// Returns whether the sampler has been set up in this very process. A child of `vfork` shares the memory of such a
/// process, and must not change it.
pub fn is_sampled() -> bool {
    Session::latest().is_some_and(|session| session.pid.load(Ordering::Relaxed) == system::process_id())
}

/// Returns whether this process, or one that it was forked from, has ever joined a recording.
pub fn has_joined() -> bool {
    Session::latest().is_some()
}

/// Returns whether a recorder is taking this process's records.
pub fn is_recording() -> bool {
    Session::open().is_some()
}

/// Returns whether samples of this process are wanted now.
pub fn is_sampling() -> bool {
    Session::latest().is_some_and(Session::is_sampling)
}

/// Returns whether samples of this process are wanted now, and the ring has room for them.
pub fn is_taking_samples() -> bool {
    Session::latest().is_some_and(|session| session.is_sampling() && session.channel.has_room_for_samples())
}

/// Returns a number that changes whenever code must be described again: in each new session, and in the child of a
/// `fork`. It is 0 before the first session.
pub fn epoch() -> u32 {
    Session::latest().map_or(0, Session::epoch)
}

/// Returns whether the sampler knows the calling thread.
pub fn has_found_caller() -> bool {
    Session::latest().and_then(Session::current_thread).is_some()
}

pub fn wants_inline_caches() -> bool {
    Session::latest().is_some_and(|session| session.channel.settings().inline_caches)
}

pub fn wants_requests() -> bool {
    Session::latest().is_some_and(|session| session.channel.settings().requests)
}

/// Returns whether the ring has room for records that the profile could do without.
pub fn has_spare_room() -> bool {
    Session::latest().is_some_and(|session| session.channel.has_room_for_samples())
}

/// Gives an adapter to every thread that has none of its own, for the rest of the process's life. This suits an engine
/// that any thread may enter. Returns `false` if the process already has another.
pub fn set_adapter(adapter: &'static (dyn Adapter + Sync)) -> bool {
    crate::thread::handle_faults();
    core::ptr::addr_eq(*PROCESS_ADAPTER.get_or_init(|| adapter), adapter)
}
