//! Follows V8's garbage collections. Objects move during one, so the stack's JavaScript frames are identified just
//! before it, and its samples use those. Each collection is also a marker.

use core::cell::Cell;
use core::ffi::c_int;
use core::ops::ControlFlow;

use skink_sampler::{LiveMemory, now_ns, process, send};
use skink_wire::record::{Marker, Topic};

use super::api::{Api, Isolate};
use super::isolate::{Attached, read_heap};
use super::memory;

// Values of `v8::GCType`.
const SCAVENGE: c_int = 1;
const MINOR_MARK_SWEEP: c_int = 2;
const MARK_SWEEP_COMPACT: c_int = 4;

thread_local! {
    static START_NS: Cell<u64> = const { Cell::new(0) };
}

/// # Safety
/// Call this only once for an isolate, on its thread, and outside any collection.
pub unsafe fn watch(api: &Api, isolate: Isolate) {
    let kinds = SCAVENGE | MINOR_MARK_SWEEP | MARK_SWEEP_COMPACT;
    // SAFETY: as the caller promises.
    unsafe {
        (api.before_collections)(isolate, on_start, kinds);
        (api.after_collections)(isolate, on_end, kinds);
    }
}

/// # Safety
/// As for [`watch`], which must have been called.
pub unsafe fn unwatch(api: &Api, isolate: Isolate) {
    // SAFETY: as the caller promises.
    unsafe {
        (api.not_before_collections)(isolate, on_start);
        (api.not_after_collections)(isolate, on_end);
    }
}

extern "C" fn on_start(isolate: Isolate, kind: c_int, _: c_int) {
    let Some(attached) = Attached::of(isolate) else { return };
    memory::before_collection(attached, kind == MARK_SWEEP_COMPACT);
    attached.with_describer(|describer| {
        if process::is_taking_samples() {
            let save = |frame: &_, memory: &mut LiveMemory| {
                describer.save_frame(frame, memory);
                ControlFlow::Continue(())
            };
            // SAFETY: the describer neither locks nor allocates, and its tables are valid at every read.
            unsafe { attached.walk(save) };
        }
        // SAFETY: the describer neither locks nor allocates, and its tables are valid at every read.
        unsafe { read_heap(|memory| describer.before_collection(kind == MARK_SWEEP_COMPACT, memory)) };
        describer.begin_collection(kind == MARK_SWEEP_COMPACT);
    });
    START_NS.set(now_ns());
}

extern "C" fn on_end(isolate: Isolate, kind: c_int, _: c_int) {
    let Some(attached) = Attached::of(isolate) else { return };
    let text: &[u8] = match kind {
        SCAVENGE => b"Minor GC\0Scavenge",
        MINOR_MARK_SWEEP => b"Minor GC\0Minor mark-sweep",
        _ => b"Major GC\0Mark-compact",
    };
    send(&Marker { start_ns: START_NS.get(), topic: Topic::Collector as u64 }, text);
    attached.with_describer(|describer| {
        if kind == MARK_SWEEP_COMPACT {
            attached.wasm.evict_modules();
            // SAFETY: the describer neither locks nor allocates, and its tables are valid at every read.
            unsafe { read_heap(|memory| describer.check_what_survived(memory)) };
        }
        describer.end_collection(kind == MARK_SWEEP_COMPACT);
    });
    memory::after_collection(attached, kind == MARK_SWEEP_COMPACT);
}
