//! The hooks that `-finstrument-functions` calls. Their functions are known by address, and named by the recorder.

use std::ffi::{CStr, c_int, c_void};
use std::hint::black_box;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use skink_os::{Scope, find_loaded_file, functions};
use skink_trace_memory::records::Topic;

use crate::session::{self, Session};
use crate::{key, thread};

/// The cost of one probe, in ticks.
static COST: AtomicU64 = AtomicU64::new(0);
static UNLOADS: AtomicU64 = AtomicU64::new(0);
/// The hooks in one of the program's own libraries, which this library's would otherwise hide.
static OTHER_HOOKS: OnceLock<Hooks> = OnceLock::new();
/// The address of glibc's own entry hook.
static DEFAULT_HOOK: OnceLock<u64> = OnceLock::new();

functions! {
    Hooks {
        enter: fn(*const c_void, *const c_void) = c"__cyg_profile_func_enter";
        exit: fn(*const c_void, *const c_void) = c"__cyg_profile_func_exit";
    }
}

#[inline(always)]
pub fn cost() -> u64 {
    COST.load(Ordering::Relaxed)
}

#[inline(always)]
fn enter(address: u64) {
    thread::enter(key::of_address(address, UNLOADS.load(Ordering::Relaxed)), cost());
}

#[inline(always)]
fn exit(address: u64) {
    thread::leave(move |key| key::has_address(key, address), cost());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cyg_profile_func_enter(function: *const c_void, call_site: *const c_void) {
    match OTHER_HOOKS.get() {
        None => enter(function.addr() as u64),
        // SAFETY: the caller's arguments.
        Some(hooks) => unsafe { share(enter, hooks.enter, function, call_site) },
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cyg_profile_func_exit(function: *const c_void, call_site: *const c_void) {
    match OTHER_HOOKS.get() {
        None => exit(function.addr() as u64),
        // SAFETY: the caller's arguments.
        Some(hooks) => unsafe { share(exit, hooks.exit, function, call_site) },
    }
}

/// # Safety
/// `function` and `call_site` must be valid arguments for `other`.
#[cold]
#[inline(never)]
unsafe fn share(
    own: fn(u64),
    other: unsafe extern "C" fn(*const c_void, *const c_void),
    function: *const c_void,
    call_site: *const c_void,
) {
    own(function.addr() as u64);
    // SAFETY: as the caller promises.
    unsafe { other(function, call_site) };
}

pub fn find_other_hooks() {
    // glibc's default hooks do nothing, so they are not worth calling.
    let Some(hooks) = Hooks::find(Scope::NEXT) else { return };
    if file_of(hooks.enter as _) == file_of(libc::prctl as _) {
        _ = DEFAULT_HOOK.set(hooks.enter as usize as u64);
    } else {
        _ = OTHER_HOOKS.set(hooks);
    }
}

/// Warns of each library whose calls went to glibc's hooks, which do nothing. That happens with `RTLD_DEEPBIND`, where
/// a library's own dependencies come before every preloaded one.
pub fn warn_of_bypasses(session: &Session) {
    let Some(&default_hook) = DEFAULT_HOOK.get() else { return };
    let mut libraries = Vec::new();
    find_loaded_file(|file| {
        // The program comes first in every search, so its many relocations need no look.
        if !file.path.is_empty() && file.imports(default_hook) {
            libraries.push(file.path.to_string_lossy().into_owned());
        }
        None::<()>
    });
    for path in libraries {
        let warning = format!("The calls in {path} are missing, since it was loaded with RTLD_DEEPBIND.");
        session.note(Topic::Warning, &warning);
    }
}

pub fn measure_cost(session: &Session) {
    const LAPS: u32 = 20;
    const CALLS_IN_LAP: u64 = 200;
    let (local, cost) = (thread::local(), &session.header.native_cost);
    if local.begin_calibration(session, cost) {
        let hooks: [fn(u64); 2] = black_box([enter, exit]);
        for _ in 0..LAPS {
            (0..CALLS_IN_LAP).for_each(|_| hooks.iter().for_each(|hook| hook(1)));
            local.end_lap(session, 2 * CALLS_IN_LAP);
        }
        local.end_calibration(cost);
    }
    COST.store(cost.get(), Ordering::Relaxed);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    functions!(Loader { close: fn(*mut c_void) -> c_int = c"dlclose"; });
    static LOADER: OnceLock<Option<Loader>> = OnceLock::new();
    let Some(loader) = LOADER.get_or_init(|| Loader::find(Scope::NEXT)) else { return -1 };
    if let Some(session) = session::get() {
        // The library may be gone at the exit.
        warn_of_bypasses(session);
    }
    // SAFETY: the caller's argument.
    let result = unsafe { (loader.close)(handle) };
    if let Some(unloads) = find_loaded_file(|file| Some(file.unloads)) {
        UNLOADS.store(unloads, Ordering::Relaxed);
    }
    result
}

/// Returns the path of the loaded file that contains an address.
fn file_of(address: *const c_void) -> Option<&'static CStr> {
    // SAFETY: zeros are a valid `Dl_info`. The name lasts as long as the file is loaded, which our callers' are.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null())
            .then(|| CStr::from_ptr(info.dli_fname))
    }
}
