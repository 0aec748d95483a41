//! Reports an isolate's memory: the size of its heap in every recording, and with `--alloc` samples of what it allocates.

mod buffers;
mod objects;
mod vtable;

use core::cell::Cell;
use core::ffi::c_void;
use std::sync::OnceLock;

use skink_os::{Scope, functions};
use skink_sampler::{allocations, now_ns, process, send, send_as};
use skink_wire::record::{Collection, HeapSize, Incident, Notice};
use skink_wire::ring::Priority;

use super::api::Isolate;
use super::isolate::Attached;

/// Apart from major collections, the heap's size is read no more often than this.
const SIZE_INTERVAL_NS: u64 = 50_000_000;

/// A `v8::HeapStatistics`, with room to grow, and the indexes of three of its fields.
type Statistics = [u64; 32];
const TOTAL: usize = 0;
const USED: usize = 4;
const EXTERNAL: usize = 7;

functions! {
    Api {
        statistics: fn(Isolate, *mut Statistics) = c"_ZN2v87Isolate17GetHeapStatisticsEPNS_14HeapStatisticsE";
        on_cleanup: fn(Isolate, extern "C" fn(*mut c_void), *mut c_void) = c"_ZN4node25AddEnvironmentCleanupHookEPN2v87IsolateEPFvPvES3_";
    }
}

fn api() -> Option<&'static Api> {
    static API: OnceLock<Option<Api>> = OnceLock::new();
    API.get_or_init(|| Api::find(Scope::GLOBAL)).as_ref()
}

#[derive(Default)]
pub struct State {
    /// When the heap's size is next read.
    next_size_ns: Cell<u64>,
    /// Whether the size was read as the collection that is under way began.
    has_size_before: Cell<bool>,
    is_collecting: Cell<bool>,
    /// Whether the program has ended. What its teardown frees is of no interest.
    has_ended: Cell<bool>,
    objects: objects::State,
}

/// The agent's script calls this once Node.js has set up the thread's environment.
///
/// # Safety
/// The thread must be in a context of the isolate.
pub unsafe fn sample_allocations(attached: &Attached) {
    let Some(api) = api() else { return };
    // SAFETY: the caller vouches for the context.
    unsafe {
        (api.on_cleanup)(attached.isolate, on_cleanup, core::ptr::null_mut());
        start_sampling(attached);
    }
}

/// Does nothing unless the recorder wants allocations.
///
/// # Safety
/// The thread must have entered the isolate, and must call [`stop_sampling`] before that is disposed of.
pub unsafe fn start_sampling(attached: &Attached) {
    let (interval, isolate) = (allocations::interval(), attached.isolate);
    // SAFETY: as the caller promises.
    let start =
        || unsafe { attached.memory.objects.start(isolate, interval).and_then(|()| buffers::watch(isolate)) };
    if interval > 0 && start().is_none() {
        send(&Notice { incident: Incident::AllocationsNotSampled as u32 }, &[]);
    }
}

/// # Safety
/// The thread must have entered the isolate.
pub unsafe fn stop_sampling(attached: &Attached) {
    // SAFETY: as the caller promises.
    unsafe {
        buffers::unwatch(attached.isolate);
        attached.memory.objects.stop(attached.isolate);
    }
}

/// Node.js 24 crashes if it disposes of an isolate whose allocations are being sampled.
extern "C" fn on_cleanup(_: *mut c_void) {
    if let Some(attached) = Attached::current() {
        report_last_size(attached);
        // SAFETY: Node.js runs its cleanup hooks in the isolate.
        unsafe { stop_sampling(attached) };
    }
}

pub fn report_last_size(attached: &Attached) {
    if is_entered(attached) {
        attached.memory.objects.warn_if_lost();
    }
    report_whole_size(attached);
    if !attached.memory.has_ended.replace(true) && process::is_sampling() {
        send(&Notice { incident: Incident::HeapEnded as u32 }, &[]);
    }
}

/// Reports the size at a point that must not be missed: the start, or just before a profile is saved.
pub fn report_whole_size(attached: &Attached) {
    if !attached.memory.is_collecting.get() {
        report_size(attached, true);
    }
}

/// Call this where the thread is about to wait.
pub fn on_safe_point(attached: &Attached) {
    if now_ns() >= attached.memory.next_size_ns.get() {
        report_size(attached, false);
    }
}

pub fn before_collection(attached: &Attached, is_major: bool) {
    let state = &attached.memory;
    state.is_collecting.set(true);
    state.has_size_before.set(is_major || now_ns() >= state.next_size_ns.get());
    if state.has_size_before.get() {
        report_size(attached, false);
    }
    // SAFETY: V8 has called, on the isolate's thread.
    unsafe { state.objects.before_collection() };
}

pub fn after_collection(attached: &Attached, is_major: bool) {
    let state = &attached.memory;
    state.is_collecting.set(false);
    state.objects.after_collection(if is_major { Collection::Major } else { Collection::Minor });
    if state.has_size_before.get() {
        report_size(attached, false);
    }
}

/// The recorder reads the resident size of a process only now and then, and so would miss its start and its end.
fn report_size(attached: &Attached, with_resident: bool) {
    attached.memory.next_size_ns.set(now_ns() + SIZE_INTERVAL_NS);
    let Some(api) =
        api().filter(|_| process::is_sampling() && !attached.memory.has_ended.get() && is_entered(attached))
    else {
        return;
    };
    let mut statistics = Statistics::default();
    // SAFETY: the isolate is entered, and the result has more room than V8 fills.
    skink_os::keeping_errno(|| unsafe { (api.statistics)(attached.isolate, &mut statistics) });
    let resident = with_resident
        .then(|| skink_os::keeping_errno(|| skink_os::resident_bytes("self")))
        .flatten()
        .unwrap_or(0);
    let size = HeapSize {
        used: statistics[USED],
        total: statistics[TOTAL],
        external: statistics[EXTERNAL],
        resident,
    };
    send_as(Priority::Spare, &size, &[]);
}

/// Whether an allocation on this thread can be given a stack now.
fn can_walk() -> bool {
    Attached::current().is_some_and(|attached| !attached.memory.is_collecting.get() && is_entered(attached))
}

/// An isolate that has been disposed of is no longer entered.
fn is_entered(attached: &Attached) -> bool {
    attached.v8.api.current() == Some(attached.isolate)
}
