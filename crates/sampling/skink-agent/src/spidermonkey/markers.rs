//! Reports collections and the JIT's events as markers. The engine has room for only one callback of most kinds, so the
//! adapter stores the embedder's and calls them from its own.

use core::cell::Cell;
use core::ffi::{CStr, c_char, c_void};
use core::ptr;
use std::sync::RwLock;

use skink_sampler::{now_ns, process, send_as};
use skink_wire::record::{HeapSize, Marker, Topic};
use skink_wire::ring::Priority;

use super::api::{self, JsContext, NurseryCallback, SliceCallback};
use super::context::Context;
use super::layout::{self, GC_NURSERY_COLLECTION_START, GC_SLICE_BEGIN, GC_SLICE_END, GcDescription};
use super::original;

type Event = unsafe extern "C" fn(*const c_char, *const c_char);
type EventInCategory = unsafe extern "C" fn(u32, *const c_char, *const c_char);
type Interval = unsafe extern "C" fn(u32, *const c_char, u64, *const c_char);

const INSTANT: u64 = u64::MAX;

// Values of `JSGCParamKey`.
const GC_BYTES: u32 = 3;
const GC_TOTAL_CHUNKS: u32 = 8;
const CHUNK_BYTES: u64 = 1 << 20;
const SIZE_INTERVAL_NS: u64 = 50_000_000;

#[derive(Default)]
pub struct Callbacks {
    slice: Cell<Option<SliceCallback>>,
    nursery: Cell<Option<NurseryCallback>>,
    slice_start_ns: Cell<u64>,
    nursery_start_ns: Cell<u64>,
    /// When the heap's size is next read.
    next_size_ns: Cell<u64>,
}

/// These callbacks are global, since they get no context and may be called on the engine's helper threads.
static EMBEDDERS_EVENT: RwLock<Option<Event>> = RwLock::new(None);
static EMBEDDERS_EVENTS: RwLock<(Option<EventInCategory>, Option<Interval>)> = RwLock::new((None, None));

/// # Safety
/// Profiling must be on in the context.
pub unsafe fn register(&Context { api, cx, .. }: &Context) {
    let (instant, interval) = if api.version.register_event_marker == layout::REGISTER_EVENT_MARKER {
        (on_event as Event as *const c_void, ptr::null())
    } else {
        (on_event_in_category as EventInCategory as *const c_void, on_interval as Interval as *const c_void)
    };
    // SAFETY: each callback has the type that this version calls. An extra argument does no harm.
    unsafe {
        (api.set_slice_callback)(cx, on_slice);
        (api.watch_nursery)(cx, on_nursery, ptr::null());
        (api.register_event_marker)(cx, instant, interval);
    }
}

/// # Safety
/// `detail` must be null or a C string.
unsafe fn send(topic: Topic, start_ns: u64, name: &CStr, detail: *const c_char) {
    // SAFETY: the caller vouches for the environment.
    let detail = if detail.is_null() { c"" } else { unsafe { CStr::from_ptr(detail) } };
    let text = [name.to_bytes_with_nul(), detail.to_bytes()].concat();
    skink_sampler::send(&Marker { start_ns, topic: topic as u64 }, &text);
}

impl Context {
    fn begin_collection(&self, start_ns: &Cell<u64>) {
        self.snapshot.capture(self);
        start_ns.set(now_ns());
    }

    fn end_collection(&self, name: &CStr, start_ns: &Cell<u64>, reason: u32) {
        // SAFETY: the reason is the engine's own, and its name is a constant.
        unsafe { send(Topic::Collector, start_ns.get(), name, (self.api.explain_reason)(reason)) };
        self.snapshot.release();
        self.report_heap_size();
    }

    /// The nursery is in neither figure.
    fn report_heap_size(&self) {
        if now_ns() >= self.callbacks.next_size_ns.get() && process::is_sampling() {
            self.callbacks.next_size_ns.set(now_ns() + SIZE_INTERVAL_NS);
            // SAFETY: the context is this thread's, and the engine calls back without the lock that this takes.
            let [used, chunks] = [GC_BYTES, GC_TOTAL_CHUNKS]
                .map(|key| u64::from(unsafe { (self.api.gc_parameter)(self.cx, key) }));
            send_as(
                Priority::Spare,
                &HeapSize { used, total: chunks * CHUNK_BYTES, external: 0, resident: 0 },
                &[],
            );
        }
    }
}

unsafe extern "C" fn on_slice(cx: JsContext, progress: u32, description: *const GcDescription) {
    let Some(context) = Context::of(cx) else { return };
    let Callbacks { slice, slice_start_ns, .. } = &context.callbacks;
    // SAFETY: the engine's arguments.
    unsafe {
        if progress == GC_SLICE_END {
            context.end_collection(c"GC slice", slice_start_ns, (*description).reason);
        }
        if let Some(embedders) = slice.get() {
            embedders(cx, progress, description);
        }
    }
    if progress == GC_SLICE_BEGIN {
        context.begin_collection(slice_start_ns);
    }
}

unsafe extern "C" fn on_nursery(cx: JsContext, progress: u32, reason: u32) {
    let Some(context) = Context::of(cx) else { return };
    let Callbacks { nursery, nursery_start_ns, .. } = &context.callbacks;
    if progress != GC_NURSERY_COLLECTION_START {
        context.end_collection(c"Minor GC", nursery_start_ns, reason);
    }
    if let Some(embedders) = nursery.get() {
        // SAFETY: the engine's arguments.
        unsafe { embedders(cx, progress, reason) };
    }
    if progress == GC_NURSERY_COLLECTION_START {
        context.begin_collection(nursery_start_ns);
    }
}

/// # Safety
/// Both must be C strings.
unsafe fn send_event(start_ns: u64, name: *const c_char, detail: *const c_char) {
    // SAFETY: the caller vouches for both.
    unsafe {
        let name = CStr::from_ptr(name);
        let topic =
            if name.to_bytes().starts_with(b"Parallel mark") { Topic::Collector } else { Topic::Compiler };
        send(topic, start_ns, name, detail);
    }
}

unsafe extern "C" fn on_event(name: *const c_char, detail: *const c_char) {
    let embedders = EMBEDDERS_EVENT.read().ok().and_then(|callback| *callback);
    // SAFETY: the engine's arguments.
    unsafe {
        send_event(INSTANT, name, detail);
        if let Some(embedders) = embedders {
            embedders(name, detail);
        }
    }
}

unsafe extern "C" fn on_event_in_category(category: u32, name: *const c_char, detail: *const c_char) {
    let embedders = EMBEDDERS_EVENTS.read().ok().and_then(|callbacks| callbacks.0);
    // SAFETY: the engine's arguments.
    unsafe {
        send_event(INSTANT, name, detail);
        if let Some(embedders) = embedders {
            embedders(category, name, detail);
        }
    }
}

/// A `mozilla::TimeStamp` counts nanoseconds on the same clock as the sampler.
unsafe extern "C" fn on_interval(category: u32, name: *const c_char, start_ns: u64, detail: *const c_char) {
    let embedders = EMBEDDERS_EVENTS.read().ok().and_then(|callbacks| callbacks.1);
    // SAFETY: the engine's arguments.
    unsafe {
        send_event(start_ns, name, detail);
        if let Some(embedders) = embedders {
            embedders(category, name, start_ns, detail);
        }
    }
}

#[unsafe(export_name = "_ZN2JS18SetGCSliceCallbackEP9JSContextPFvS1_NS_10GCProgressERKNS_13GCDescriptionEE")]
unsafe extern "C" fn set_slice_callback(
    cx: JsContext,
    callback: Option<SliceCallback>,
) -> Option<SliceCallback> {
    if let Some(context) = Context::of(cx) {
        return context.callbacks.slice.replace(callback);
    }
    let real =
        original!(api::SET_SLICE_CALLBACK => fn(JsContext, Option<SliceCallback>) -> Option<SliceCallback>);
    // SAFETY: the caller's arguments.
    unsafe { real(cx, callback) }
}

#[unsafe(export_name = "_ZN2JS30SetGCNurseryCollectionCallbackEP9JSContextPFvS1_NS_17GCNurseryProgressENS_8GCReasonEE")]
unsafe extern "C" fn set_nursery_callback(
    cx: JsContext,
    callback: Option<NurseryCallback>,
) -> Option<NurseryCallback> {
    if let Some(context) = Context::of(cx) {
        return context.callbacks.nursery.replace(callback);
    }
    let real = original!(layout::SET_NURSERY_CALLBACK => fn(JsContext, Option<NurseryCallback>) -> Option<NurseryCallback>);
    // SAFETY: the caller's arguments.
    unsafe { real(cx, callback) }
}

#[unsafe(export_name = "_ZN2js35RegisterContextProfilingEventMarkerEP9JSContextPFvPKcS3_E")]
unsafe extern "C" fn register_event(cx: JsContext, callback: Option<Event>) {
    if Context::of(cx).is_some() {
        return drop(EMBEDDERS_EVENT.write().map(|mut kept| *kept = callback));
    }
    let real = original!(layout::REGISTER_EVENT_MARKER => fn(JsContext, Option<Event>));
    // SAFETY: the caller's arguments.
    unsafe { real(cx, callback) }
}

#[unsafe(export_name = "_ZN2js35RegisterContextProfilingEventMarkerEP9JSContextPFvN7mozilla14MarkerCategoryEPKcS5_EPFvS3_S5_NS2_9TimeStampES5_E")]
unsafe extern "C" fn register_events(
    cx: JsContext,
    instant: Option<EventInCategory>,
    interval: Option<Interval>,
) {
    if Context::of(cx).is_some() {
        return drop(EMBEDDERS_EVENTS.write().map(|mut kept| *kept = (instant, interval)));
    }
    let real =
        original!(layout::REGISTER_EVENT_MARKERS => fn(JsContext, Option<EventInCategory>, Option<Interval>));
    // SAFETY: the caller's arguments.
    unsafe { real(cx, instant, interval) }
}
