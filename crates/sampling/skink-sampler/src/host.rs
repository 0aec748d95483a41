//! The sampler's side of `skink-abi`. It serves Skink's library, which is either linked with this sampler or has found
//! it in the agent.

use core::sync::atomic::Ordering;

use skink_abi::{Allocations, Attached, Host, Library, Urgency};
use skink_wire::record::{
    Allocation, Collection, Embedded, Envelope, LibraryMismatch, OverrideChange, SamplingOverride,
};
use skink_wire::ring::Priority;

use crate::handler::{self, LIBRARY, Session};
use crate::{allocations, arch, mask};

static HOST: Host = Host { epoch, send, set_override, is_sampling };

pub static ALLOCATIONS: Allocations =
    Allocations { interval: allocation_interval, report: report_allocation, report_freed };

/// Connects a library to this sampler. `library` is not read unless `version` is this sampler's own.
pub fn attach(version: u32, library: &'static Library) -> Result<&'static Host, Attached> {
    if version != skink_abi::VERSION {
        handler::send(&LibraryMismatch { version }, &[]);
        return Err(Attached::VersionMismatch);
    }
    LIBRARY.set(library).map(|()| &HOST).or(Err(Attached::Taken))
}

extern "C" fn epoch() -> u64 {
    Session::open().map_or(0, |session| session.epoch().into())
}

unsafe extern "C" fn send(urgency: Urgency, tid: u32, time_ns: u64, bytes: *const u8, length: usize) -> bool {
    let Some(session) = Session::open() else { return false };
    // SAFETY: the library passes the parts of a slice.
    let message = unsafe { core::slice::from_raw_parts(bytes, length) };
    let (channel, from) = (&session.channel, Envelope { time_ns, instance: session.instance(), tid });
    // The ring's cache lines were last used by the reader, on another core, and markers come in bursts.
    [0, 8]
        .into_iter()
        .for_each(|words| arch::prefetch_to_write(channel.ring().word_ahead().as_ptr().wrapping_add(words)));
    match urgency {
        Urgency::Needed => channel.send_as(Priority::High, from, &Embedded {}, message).is_ok(),
        Urgency::Early => channel.send_as(Priority::Spare, from, &Embedded {}, message).is_ok(),
        Urgency::Timeline => session.is_sampling() && channel.send(from, &Embedded {}, message).is_ok(),
    }
}

extern "C" fn is_sampling() -> bool {
    Session::latest().is_some_and(Session::is_sampling)
}

extern "C" fn allocation_interval() -> u64 {
    allocations::interval()
}

extern "C" fn report_allocation(bytes: u64, interval: u64) -> u32 {
    allocations::report(Allocation::new(bytes, interval, false)).unwrap_or(0)
}

extern "C" fn report_freed(tid: u32, id: u32) -> bool {
    let mut ids = vec![id];
    allocations::report_freed(tid, &mut ids, Collection::None);
    ids.is_empty()
}

/// Applies at once on the calling thread.
pub extern "C" fn set_override(sampling_override: skink_abi::SamplingOverride) {
    let Some(session) = Session::latest() else { return };
    let sampling_override = match sampling_override {
        skink_abi::SamplingOverride::None => SamplingOverride::None,
        skink_abi::SamplingOverride::Sampled => SamplingOverride::Sampled,
        skink_abi::SamplingOverride::Paused => SamplingOverride::Paused,
    };
    session.sampling_override.store(sampling_override as u32, Ordering::Relaxed);
    handler::send(&OverrideChange { sampling_override: sampling_override as u64 }, &[]);
    // Other threads apply the override at their next signal.
    mask::without_samples(|| session.current_thread().map(|thread| thread.follow_session(session)));
}
