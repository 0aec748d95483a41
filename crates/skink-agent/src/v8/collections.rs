//! V8's garbage collections, as markers.

use core::cell::Cell;
use core::ffi::c_int;

use skink_runtime::{now_ns, send};
use skink_wire::record::{Marker, Topic};

use super::api::Isolate;

// Of `v8::GCType`.
const SCAVENGE: c_int = 1;
const MINOR_MARK_SWEEP: c_int = 2;
const MARK_SWEEP_COMPACT: c_int = 4;

thread_local! {
    static START_NS: Cell<u64> = const { Cell::new(0) };
}

/// # Safety
/// Only once, and at a safe point of the isolate's own thread.
pub unsafe fn watch(isolate: Isolate) {
    // SAFETY: as the caller promises.
    unsafe { isolate.watch_collections(SCAVENGE | MINOR_MARK_SWEEP | MARK_SWEEP_COMPACT, on_start, on_end) };
}

extern "C" fn on_start(_: Isolate, _: c_int, _: c_int) {
    START_NS.set(now_ns());
}

extern "C" fn on_end(_: Isolate, kind: c_int, _: c_int) {
    let text: &[u8] = match kind {
        SCAVENGE => b"Minor GC\0Scavenge",
        MINOR_MARK_SWEEP => b"Minor GC\0Minor mark-sweep",
        _ => b"Major GC\0Mark-compact",
    };
    send(&Marker { start_ns: START_NS.get(), topic: Topic::Collector as u64 }, text);
}
