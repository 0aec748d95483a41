//! Joins the recording when the library is loaded, and leaves it at exit.

use core::ffi::{CStr, c_char, c_int};
use core::sync::atomic::{AtomicBool, Ordering};
use std::ffi::CString;
use std::sync::OnceLock;

use skink_preload::{PRELOAD_VARIABLE, SESSION_VARIABLE};
use skink_sampler::Transport;

use crate::environment::{Environment, c_strings};
use crate::recording::{self, RECORDING, Recording};
use crate::{next, perf_map, process_engines, v8};

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: unsafe extern "C" fn(c_int, *const *const c_char) = on_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;

unsafe extern "C" fn on_load(_: c_int, arguments: *const *const c_char) {
    skink_os::keeping_errno(|| {
        ensure_started();
        if skink_sampler::process::is_sampled() {
            // SAFETY: glibc passes the program's arguments to a constructor.
            v8::find(&unsafe { c_strings(arguments) }.collect::<Vec<_>>());
            process_engines::find();
        }
        let is_go = next::symbol(c"_cgo_topofstack").is_some();
        // SAFETY: no other thread uses the environment while constructors run.
        unsafe {
            Environment::hide_additions();
            Environment::set_prefix(if is_go { skink_preload::GLIBC_ONLY_PREFIX } else { "" });
        }
    });
    crate::attach::skink_is_loaded.store(true, Ordering::Release);
}

extern "C" fn on_exit() {
    skink_sampler::registered::report_exit();
}

/// Joins the recording on the first call. The constructors of the target's libraries run before the agent's, and one of
/// them may start a thread.
pub fn ensure_started() {
    static STARTED: AtomicBool = AtomicBool::new(false);
    if !STARTED.swap(true, Ordering::Relaxed) {
        next::find_all();
        join();
    }
}

fn join() -> Option<()> {
    let environment = Environment::current();
    let ours: Vec<_> = skink_preload::preloaded(environment.get(PRELOAD_VARIABLE)?)
        .filter(|entry| skink_preload::is_agent(entry))
        .map(skink_preload::without_prefix)
        .collect();
    let recording = Recording {
        agent: CString::new(*ours.first()?).ok()?,
        preload: CString::new(ours.join(&b':')).ok()?,
        session: CString::new(environment.get(SESSION_VARIABLE)?).ok()?,
    };
    begin(recording::memory_path(&RECORDING.get_or_init(|| recording).session)?)?;
    perf_map::report_old_map();
    // SAFETY: the function lives as long as the process.
    unsafe { libc::pthread_atfork(None, None, Some(perf_map::report_old_map)) };
    Some(())
}

/// Joins a recording from a process that was not started with the agent. `session` is as in `SKINK_SESSION`.
pub fn join_late(session: &CStr) -> Option<()> {
    begin(recording::memory_path(session)?)
}

fn begin(memory_path: &CStr) -> Option<()> {
    let transport = Transport::shared(memory_path).ok()?;
    // The agent's session lasts as long as the process. A leaked box would fail a target that has LeakSanitizer.
    static TRANSPORT: OnceLock<Transport> = OnceLock::new();
    skink_sampler::registered::begin(TRANSPORT.get_or_init(|| transport)).ok()
}
