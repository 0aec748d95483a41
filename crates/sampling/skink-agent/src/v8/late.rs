//! Enters the isolates of a Node.js that is running already, and leaves them again.
//!
//! Both happen in an interrupt, which V8 runs on the isolate's thread as soon as that runs JavaScript. An event loop asks for the
//! first one when it next waits, and for a thread that never waits, the agent's thread asks during a sample.

use core::cell::Cell;
use core::ffi::c_void;
use core::ptr::null_mut;
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use core::time::Duration;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use skink_os::{Scope, functions, keeping_errno};
use skink_sampler::adapter::{Adapter, FrameView};
use skink_sampler::{process, send};
use skink_wire::record::{Incident, Notice};
use skink_wire::{CodeOffset, FrameKind};

use super::api::Isolate;
use super::isolate::{self, Attached};
use super::{V8, memory};
use crate::event_loop;
use crate::handover::Handover;

type Hook = extern "C" fn(*mut c_void);

functions! {
    Api {
        request_interrupt: fn(Isolate, extern "C" fn(Isolate, *mut c_void), *mut c_void) = c"_ZN2v87Isolate16RequestInterruptEPFvPS0_PvES2_";
        context: fn(Isolate) -> *mut c_void = c"_ZN2v87Isolate17GetCurrentContextEv";
        environment: fn(*mut c_void) -> *mut c_void = c"_ZN4node21GetCurrentEnvironmentEN2v85LocalINS0_7ContextEEE";
        add_cleanup: fn(Isolate, Hook, *mut c_void) = c"_ZN4node25AddEnvironmentCleanupHookEPN2v87IsolateEPFvPvES3_";
        remove_cleanup: fn(Isolate, Hook, *mut c_void) = c"_ZN4node28RemoveEnvironmentCleanupHookEPN2v87IsolateEPFvPvES3_";
    }
}

static API: OnceLock<Option<Api>> = OnceLock::new();
static IS_SERVICE: AtomicBool = AtomicBool::new(false);
/// The isolates that have the cleanup hook, and whether each has been asked to leave. They are alive while they are listed.
static ENTERED: Mutex<Vec<(Isolate, bool)>> = Mutex::new(Vec::new());
/// The isolates that have asked for an interrupt since the agent's thread last cleared this, at a hash of their address.
static ASKED: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];

static SEEN: Handover = Handover::new();
const OFFER_INTERVAL_MS: u64 = 5;

thread_local! {
    /// The sampler's epoch in which this thread's isolate was entered or found unreadable.
    static SETTLED_IN: Cell<u32> = const { Cell::new(0) };
    static HAS_ENDED: Cell<bool> = const { Cell::new(false) };
}

fn api() -> Option<&'static Api> {
    API.get()?.as_ref()
}

fn entered() -> MutexGuard<'static, Vec<(Isolate, bool)>> {
    ENTERED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether the agent was loaded by `skink record --pid`.
pub fn is_in_use() -> bool {
    api().is_some()
}

/// Returns `None` if the process has no V8 that can be read.
pub fn begin(is_service: bool) -> Option<()> {
    super::announce()?;
    API.get_or_init(|| Api::find(Scope::GLOBAL)).as_ref()?;
    IS_SERVICE.store(is_service, Ordering::Relaxed);
    ASKED.iter().for_each(|slot| slot.store(0, Ordering::Relaxed));
    process::set_adapter(&Scout);
    event_loop::redirect_libuv();
    Some(())
}

/// Call this once the session has ended.
pub fn end() {
    let Some(api) = api() else { return };
    event_loop::restore_libuv();
    for (isolate, is_asked) in entered().iter_mut().filter(|(_, is_asked)| !is_asked) {
        *is_asked = true;
        // SAFETY: a listed isolate is alive, and any thread may make this call.
        unsafe { (api.request_interrupt)(*isolate, on_interrupt, null_mut()) };
    }
}

/// Call this where a thread without an attached isolate is about to wait.
pub fn on_safe_point() {
    if is_in_use()
        && process::is_recording()
        && SETTLED_IN.get() != process::epoch()
        && let Some(isolate) = isolate_to_ask()
    {
        // SAFETY: the thread has entered the isolate, so that is alive.
        unsafe { ask_for_interrupt(isolate) };
    }
}

/// The agent's thread calls this in place of sleeping.
pub fn serve_samples(time: Duration) {
    // SAFETY: the isolate's thread has JavaScript on its stack, and waits in the signal handler.
    SEEN.serve(time, |isolate| unsafe { ask_for_interrupt(Isolate(isolate)) });
}

fn slot_of(isolate: Isolate) -> &'static AtomicU64 {
    &ASKED[(isolate.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58) as usize]
}

/// Returns the calling thread's isolate, unless it has been asked already. It is async-signal-safe.
fn isolate_to_ask() -> Option<Isolate> {
    V8.get()?.api.current().filter(|&isolate| slot_of(isolate).load(Ordering::Relaxed) != isolate.0)
}

/// # Safety
/// The isolate must be alive.
unsafe fn ask_for_interrupt(isolate: Isolate) {
    if let Some(api) = api() {
        slot_of(isolate).store(isolate.0, Ordering::Relaxed);
        // SAFETY: as the caller promises. Any thread may make this call.
        unsafe { (api.request_interrupt)(isolate, on_interrupt, null_mut()) };
    }
}

/// The adapter of the threads whose isolate has not been entered yet.
struct Scout;

impl Adapter for Scout {
    fn identify(&self, frame: &mut FrameView) -> Option<CodeOffset> {
        static LAST_OFFER_MS: AtomicU64 = AtomicU64::new(0);
        // A frame of generated code shows that the isolate is neither being created nor disposed of.
        let isolate = isolate_to_ask().filter(|_| frame.kind == FrameKind::NoCfi)?;
        // A stack has many such frames, and an offer that is not taken costs time.
        let now_ms = skink_sampler::now_ns() / 1_000_000;
        if now_ms >= LAST_OFFER_MS.load(Ordering::Relaxed) + OFFER_INTERVAL_MS {
            LAST_OFFER_MS.store(now_ms, Ordering::Relaxed);
            SEEN.offer(isolate.0);
        }
        None
    }
}

extern "C" fn on_interrupt(isolate: Isolate, _: *mut c_void) {
    let (Some(api), Some(v8)) = (api(), V8.get()) else { return };
    let epoch = process::is_recording().then(process::epoch);
    if HAS_ENDED.get() || epoch == Some(SETTLED_IN.get()) {
        return;
    }
    // SAFETY: V8 runs an interrupt on the isolate's thread, outside any collection, and with a scope for handles.
    keeping_errno(|| unsafe {
        leave();
        let context = (api.context)(isolate);
        let has_environment = !context.is_null() && !(api.environment)(context).is_null();
        let mut list = entered();
        let index = list.iter().position(|&(known, _)| known == isolate);
        match (index, has_environment, epoch.is_some()) {
            (Some(index), true, false) => {
                list.swap_remove(index);
                (api.remove_cleanup)(isolate, on_cleanup, null_mut());
            }
            (Some(index), ..) => list[index].1 = false,
            (None, true, true) => {
                list.push((isolate, false));
                (api.add_cleanup)(isolate, on_cleanup, null_mut());
            }
            (None, ..) => {}
        }
        drop(list);
        // A worker that is still starting has no environment yet, and one that is new may not be sampled yet.
        let Some(epoch) = epoch.filter(|_| has_environment && process::has_found_caller()) else {
            return slot_of(isolate).store(0, Ordering::Relaxed);
        };
        SETTLED_IN.set(epoch);
        isolate::attach(v8, isolate);
        if let Some(attached) = Attached::current() {
            memory::report_whole_size(attached);
            memory::start_sampling(attached);
            if IS_SERVICE.load(Ordering::Relaxed) && skink_sampler::thread_id() == std::process::id() {
                send(&Notice { incident: Incident::Listens as u32 }, &[]);
            }
        }
    });
}

extern "C" fn on_cleanup(_: *mut c_void) {
    let Some(isolate) = V8.get().and_then(|v8| v8.api.current()) else { return };
    HAS_ENDED.set(true);
    entered().retain(|&(known, _)| known != isolate);
    // The next worker's isolate may get the same address.
    slot_of(isolate).store(0, Ordering::Relaxed);
    Attached::current().into_iter().for_each(memory::report_last_size);
    // SAFETY: Node.js runs its cleanup hooks in the isolate, and outside any collection.
    unsafe { leave() };
    SETTLED_IN.set(process::epoch());
}

/// # Safety
/// The thread must have entered its isolate, and be outside any collection.
unsafe fn leave() {
    if let Some(attached) = Attached::current() {
        // SAFETY: as the caller promises.
        unsafe {
            memory::stop_sampling(attached);
            isolate::unhook_and_detach();
        }
    }
}
