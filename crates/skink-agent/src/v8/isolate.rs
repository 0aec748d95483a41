//! One isolate's log, completed with what V8 leaves out of it.
//!
//! - The bytecode in Node's start-up snapshot is never logged, and after a loss nothing is logged again.
//!   Both are mended by having V8 list its existing code.
//! - V8 11.3 runs a second copy of its builtins, next to the isolate's own code, and logs only the first.
//! - The log is silent while V8's own CPU profiler runs. A JIT event handler hears of each change just
//!   after the log would, so it stands in whenever the log has said nothing. It has a cost, and is only
//!   installed once the isolate has started a thread, as that profiler does.

use core::ffi::c_void;
use core::mem;
use core::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, Once};
use std::time::{Duration, Instant};

use skink_runtime::Log;

use super::api::{Change, Isolate, JitEvent};
use super::collections;
use super::feedback::{self, Verdict};

/// After a loss, the recorder gets this long to catch up before all code is listed again.
const RECOVERY_DELAY: Duration = Duration::from_secs(2);

/// V8 holds its own locks when it calls us, so V8 is never called while this one is held.
static TRACKED: Mutex<Vec<Tracked>> = Mutex::new(Vec::new());

/// In a forked child, that lock may belong to a thread that is gone.
static IS_FORKED: AtomicBool = AtomicBool::new(false);

struct Tracked {
    isolate: Isolate,
    log: Log,
    state: State,
}

#[derive(Default)]
struct State {
    has_seen_script: bool,
    is_listed: bool,
    list_again_at: Option<Instant>,
    needs_handler: bool,
    has_handler: bool,
    /// The log has spoken of code since the handler's last call.
    has_spoken: bool,
    is_silenced: bool,
    watches_collections: bool,
    /// For a line whose end has yet to come: whether it is being dropped.
    drops_rest_of_line: Option<bool>,
    must_stop_feedback: bool,
}

fn all_tracked() -> Option<MutexGuard<'static, Vec<Tracked>>> {
    if IS_FORKED.load(Ordering::Relaxed) { TRACKED.try_lock().ok() } else { TRACKED.lock().ok() }
}

fn with_state<T>(isolate: Isolate, update: impl FnOnce(&mut State) -> T) -> Option<T> {
    Some(update(&mut all_tracked()?.iter_mut().find(|tracked| tracked.isolate == isolate)?.state))
}

/// Calls `update`, and has the isolate [`catch_up`] if that returns true.
fn update_state(isolate: Isolate, update: impl FnOnce(&mut State) -> bool) {
    let is_behind = with_state(isolate, |state| {
        let is_behind = update(state);
        let is_due = state.list_again_at.take_if(|at| *at <= Instant::now()).is_some();
        state.is_listed &= !is_due;
        is_behind || is_due
    });
    if is_behind == Some(true) {
        // SAFETY: an isolate is tracked only while its log is open, and it is what called us.
        unsafe { isolate.interrupt(catch_up) };
    }
}

fn write(isolate: Isolate, text: &[u8]) {
    let Some(mut all) = all_tracked() else { return };
    if all
        .iter_mut()
        .find(|tracked| tracked.isolate == isolate)
        .is_some_and(|tracked| !tracked.log.write(text))
    {
        // The recorder cannot tell whose piece it was, and forgets every isolate's code.
        let at = Instant::now() + RECOVERY_DELAY;
        all.iter_mut().for_each(|tracked| tracked.state.list_again_at = Some(at));
    }
}

pub fn on_log_opened(isolate: Isolate) {
    extern "C" fn after_fork() {
        IS_FORKED.store(true, Ordering::Relaxed);
    }
    static AT_FORK: Once = Once::new();
    // SAFETY: the function lives as long as the process.
    AT_FORK.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(after_fork)) });
    if let Some(mut all) = all_tracked() {
        all.push(Tracked { isolate, log: Log::open(), state: State::default() });
    }
}

pub fn on_log_closed(isolate: Isolate) {
    if let Some(mut all) = all_tracked() {
        all.retain(|tracked| tracked.isolate != isolate);
    }
}

pub fn on_log_text(isolate: Isolate, text: &[u8]) {
    let verdict = with_state(isolate, |state| {
        let verdict = match state.drops_rest_of_line {
            None => feedback::judge(text),
            Some(true) => Verdict::Drop,
            Some(false) => Verdict::Keep,
        };
        state.drops_rest_of_line = (!text.ends_with(b"\n")).then_some(verdict != Verdict::Keep);
        verdict
    });
    match verdict {
        Some(Verdict::Keep) => write(isolate, text),
        Some(Verdict::Cut) => {
            write(isolate, b"feedback-cut,\n");
            return update_state(isolate, |state| !mem::replace(&mut state.must_stop_feedback, true));
        }
        _ => return,
    }
    update_state(isolate, |state| {
        state.has_spoken |= text.starts_with(b"code-")
            && !text.starts_with(b"code-d")
            && !text.starts_with(b"code-creation,Callback");
        // An interrupt that is asked for before the first script may be lost as the isolate is set up.
        text.starts_with(b"code-source-info") && !mem::replace(&mut state.has_seen_script, true)
    });
}

pub fn on_thread_creation() {
    if let Some(isolate) = Isolate::current() {
        update_state(isolate, |state| {
            state.needs_handler = true;
            !state.has_handler
        });
    }
}

extern "C" fn catch_up(isolate: Isolate, _: *mut c_void) {
    let Some((was_listed, needs_handler)) = with_state(isolate, |state| {
        (state.has_handler, state.has_spoken) = (state.needs_handler, false);
        (mem::replace(&mut state.is_listed, true), state.needs_handler)
    }) else {
        return;
    };
    if with_state(isolate, |state| mem::take(&mut state.must_stop_feedback)) == Some(true) {
        super::stop_logging_feedback();
    }
    // SAFETY: an interrupt runs at a safe point of the isolate's thread.
    unsafe {
        if with_state(isolate, |state| mem::replace(&mut state.watches_collections, true)) == Some(false) {
            collections::watch(isolate);
        }
        if !was_listed {
            isolate
                .builtins()
                .inspect(|copy| write(isolate, format!("builtins-copy,{copy:#x}\n").as_bytes()));
            isolate.list_code(on_jit_event);
        }
        isolate.set_jit_handler(needs_handler.then_some(on_jit_event));
    }
}

extern "C" fn on_jit_event(event: &JitEvent) {
    let Some(change) = event.change() else { return };
    let mut is_silenced = false;
    update_state(event.isolate, |state| {
        is_silenced = !mem::take(&mut state.has_spoken);
        match (mem::replace(&mut state.is_silenced, is_silenced), is_silenced) {
            // The silence may have begun before the handler was installed.
            (false, true) => state.list_again_at = Some(Instant::now()),
            // The log can now give the positions that the handler could not.
            (true, false) => state.list_again_at = Some(Instant::now() + RECOVERY_DELAY),
            _ => {}
        }
        false
    });
    if is_silenced {
        let JitEvent { code_type, start, bytes, .. } = event;
        let line = match change {
            Change::Moved { to } => format!("jit-moved,{start:#x},{to:#x}"),
            Change::Added { name } => {
                format!("jit-added,{code_type},{start:#x},{bytes},{}", String::from_utf8_lossy(name))
            }
        };
        write(event.isolate, (line.replace('\n', " ") + "\n").as_bytes());
    }
}
