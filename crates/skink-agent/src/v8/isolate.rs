//! One isolate's log, completed with what V8 leaves out of it.
//!
//! - The bytecode in Node's start-up snapshot is never logged, and after a loss nothing is logged again.
//!   Both are mended by having V8 list its existing code.
//! - V8 11.3 runs a second copy of its builtins, next to the isolate's own code, and logs only the first.
//! - The log is silent while V8's own CPU profiler runs. A JIT event handler hears of each change just
//!   after the log would, so it stands in whenever the log has said nothing.

use core::ffi::c_void;
use core::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, Once};
use std::time::{Duration, Instant};

use skink_runtime::Log;

use super::api::{Change, Isolate, JitEvent};

/// After a loss, the recorder gets this long to catch up before all code is listed again.
const RECOVERY_DELAY: Duration = Duration::from_secs(2);

/// V8 holds its own locks when it calls us, so V8 is never called while this one is held.
static TRACKED: Mutex<Vec<Tracked>> = Mutex::new(Vec::new());

struct Tracked {
    isolate: Isolate,
    log: Log,
    /// The log has spoken of code since the handler's last call.
    has_spoken: bool,
    is_silenced: bool,
    is_listing_requested: bool,
    lost_at: Option<Instant>,
}

/// In a forked child, that lock may belong to a thread that is gone.
static IS_FORKED: AtomicBool = AtomicBool::new(false);

extern "C" fn after_fork() {
    IS_FORKED.store(true, Ordering::Relaxed);
}

fn tracked() -> Option<MutexGuard<'static, Vec<Tracked>>> {
    if IS_FORKED.load(Ordering::Relaxed) { TRACKED.try_lock().ok() } else { TRACKED.lock().ok() }
}

/// Calls `update`, and has the isolate list its code if that returns true.
fn track(isolate: Isolate, update: impl FnOnce(&mut Tracked) -> bool) {
    let Some(mut all) = tracked() else { return };
    let wants_listing = all.iter_mut().find(|tracked| tracked.isolate == isolate).is_some_and(|tracked| {
        let wants_listing =
            update(tracked) || tracked.lost_at.take_if(|at| at.elapsed() > RECOVERY_DELAY).is_some();
        tracked.is_listing_requested |= wants_listing;
        wants_listing
    });
    drop(all);
    if wants_listing {
        // SAFETY: an isolate is tracked only while its log is open, and it is what called us.
        unsafe { isolate.interrupt(list_code) };
    }
}

impl Tracked {
    fn write(&mut self, text: &[u8]) {
        if !self.log.write(text) {
            self.lost_at = Some(Instant::now());
        }
    }
}

pub fn on_log_opened(isolate: Isolate) {
    static AT_FORK: Once = Once::new();
    // SAFETY: the function lives as long as the process.
    AT_FORK.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(after_fork)) });
    let new = Tracked {
        isolate,
        log: Log::open(),
        has_spoken: false,
        is_silenced: false,
        is_listing_requested: false,
        lost_at: None,
    };
    if let Some(mut all) = tracked() {
        all.push(new);
    }
}

pub fn on_log_closed(isolate: Isolate) {
    if let Some(mut all) = tracked() {
        all.retain(|tracked| tracked.isolate != isolate);
    }
}

pub fn on_log_text(isolate: Isolate, text: &[u8]) {
    track(isolate, |tracked| {
        tracked.write(text);
        tracked.has_spoken |= text.starts_with(b"code-");
        // Not sooner than the first script: locking an isolate clears its pending interrupts.
        !tracked.is_listing_requested && text.starts_with(b"code-source-info")
    });
}

/// V8's profiler starts a thread. If that is before the first script, the log will not say when to ask.
pub fn on_thread_creation() {
    if let Some(isolate) = Isolate::current() {
        track(isolate, |tracked| !tracked.is_listing_requested);
    }
}

extern "C" fn list_code(isolate: Isolate, _: *mut c_void) {
    // SAFETY: an interrupt runs at a safe point of the isolate's thread.
    if let Some(copy) = unsafe { isolate.builtins() } {
        on_log_text(isolate, format!("builtins-copy,{copy:#x}\n").as_bytes());
    }
    // SAFETY: as above.
    unsafe { isolate.list_code_to(on_jit_event) };
}

extern "C" fn on_jit_event(event: &JitEvent) {
    let Some(change) = event.change() else { return };
    track(event.isolate, |tracked| {
        let was_silenced = tracked.is_silenced;
        tracked.is_silenced = !core::mem::take(&mut tracked.has_spoken);
        if tracked.is_silenced {
            let JitEvent { code_type, start, bytes, .. } = event;
            let line = match change {
                Change::Moved { to } => format!("jit-moved,{start:#x},{to:#x}"),
                Change::Added { name } => {
                    format!("jit-added,{code_type},{start:#x},{bytes},{}", String::from_utf8_lossy(name))
                }
            };
            tracked.write((line.replace('\n', " ") + "\n").as_bytes());
        }
        // Once the log is back, it can fill in what the handler could not give.
        if was_silenced && !tracked.is_silenced {
            tracked.lost_at = Some(Instant::now());
        }
        false
    });
}
