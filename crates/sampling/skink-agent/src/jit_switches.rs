//! Turns on Deno's perf map and Bun's jitdump, which name their JavaScript.
//!
//! Each runtime has a switch in its environment. The agent shows it only to the code that reads it as the runtime starts,
//! so the program and its children never see it. The file goes into a new private folder, which the recorder removes.

use core::ffi::{CStr, c_char};
use core::sync::atomic::{AtomicBool, Ordering};
use core::{mem, ptr};
use std::ffi::CString;
use std::sync::{Mutex, OnceLock};

use skink_wire::record::{JIT_FOLDER_PREFIX, JIT_LOG_NAME, JitFolder};

use crate::environment::{Displaced, Environment};
use crate::next::{next, original};

/// Bun aborts if it cannot write its jitdump, so the disk must have this much room.
const LEAST_FREE_BYTES: u64 = 256 << 20;

/// The second flag gives each interpreted function an address of its own. V8 also writes a log whenever it writes a map.
const DENO_FLAGS: &str = "--perf-basic-prof,--interpreted-frames-native-stack,--no-logfile-per-isolate";

static FOLDER: OnceLock<CString> = OnceLock::new();

/// Whether the program has asked for one of Bun's variables.
static IS_BUN: AtomicBool = AtomicBool::new(false);
/// Whether [`DISPLACED`] has anything to restore.
static SHOWS_BUNS_SWITCH: AtomicBool = AtomicBool::new(false);
static DISPLACED: Mutex<Option<Displaced>> = Mutex::new(None);

#[unsafe(no_mangle)]
unsafe extern "C" fn getenv(name: *const c_char) -> *const c_char {
    // SAFETY: the name is a C string.
    let name = unsafe { CStr::from_ptr(name) };
    if SHOWS_BUNS_SWITCH.load(Ordering::Acquire) && !name.to_bytes().starts_with(b"WTF_") {
        hide_buns_switch();
    }
    let value = if original::getenv.is_found() {
        let real = next!(getenv: fn(*const c_char) -> *const c_char);
        // SAFETY: the caller's argument.
        unsafe { real(name.as_ptr()) }
    } else {
        // An allocator may call this before any constructor has run, and `dlsym` would call the allocator back.
        Environment::current().values(name).next().map_or(ptr::null(), |value| value.as_ptr().cast())
    };
    match name.to_bytes() {
        b"DENO_V8_FLAGS" => return skink_os::keeping_errno(denos_flags).map_or(value, CStr::as_ptr),
        b"JSC_SIGNAL_FOR_GC" if IS_BUN.load(Ordering::Relaxed) => {
            _ = skink_os::keeping_errno(show_buns_switch)
        }
        name if name.starts_with(b"BUN_") => IS_BUN.store(true, Ordering::Relaxed),
        _ => {}
    }
    value
}

/// Deno reads its variable once, before it runs any JavaScript. A later reader is the program itself.
fn denos_flags() -> Option<&'static CStr> {
    static WAS_READ: AtomicBool = AtomicBool::new(false);
    static FLAGS: OnceLock<CString> = OnceLock::new();
    let is_deno = || {
        std::env::current_exe().is_ok_and(|path| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"deno"))
        })
    };
    if WAS_READ.swap(true, Ordering::Relaxed) || !is_deno() {
        return None;
    }
    let given = Environment::current().get(c"DENO_V8_FLAGS").unwrap_or_default();
    let command = std::fs::read("/proc/self/cmdline").ok()?;
    let options = command.split(|&byte| byte == 0).filter_map(|word| word.strip_prefix(b"--v8-flags="));
    // The user's own log or map must go where they expect it.
    let is_about_logs = |flags: &[u8]| {
        let flags = String::from_utf8_lossy(flags);
        ["log", "prof", "help"].iter().any(|part| flags.contains(part))
    };
    if options.chain([given]).any(is_about_logs) {
        return None;
    }
    let separator: &[u8] = if given.is_empty() { b"" } else { b"," };
    let (path, log) = (new_folder()?.to_bytes(), JIT_LOG_NAME.as_bytes());
    let flags = [
        DENO_FLAGS.as_bytes(),
        b",--perf-basic-prof-path=",
        path,
        b",--logfile=",
        path,
        b"/",
        log,
        separator,
        given,
    ];
    let flags = CString::new(flags.concat()).ok()?;
    Some(FLAGS.get_or_init(|| flags))
}

/// Bun goes through the environment's array for JavaScriptCore's options, just after the engine has asked for the
/// variable that leads here. It has made the program's copy of the environment before.
fn show_buns_switch() -> Option<()> {
    static WAS_SHOWN: AtomicBool = AtomicBool::new(false);
    let environment = Environment::current();
    if WAS_SHOWN.swap(true, Ordering::Relaxed) || environment.get(c"BUN_JSC_useJITDump").is_some() {
        return None;
    }
    let entries = || {
        let folder = [b"BUN_JSC_jitDumpDirectory=", new_folder()?.to_bytes()].concat();
        static ENTRY: OnceLock<CString> = OnceLock::new();
        let folder = CString::new(folder).ok()?;
        Some([c"BUN_JSC_useJITDump=1", ENTRY.get_or_init(|| folder).as_c_str()])
    };
    // SAFETY: Bun changes its environment on no other thread while it starts its engine.
    *DISPLACED.lock().ok()? = Some(unsafe { Displaced::by(entries) }?);
    SHOWS_BUNS_SWITCH.store(true, Ordering::Release);
    Some(())
}

#[cold]
fn hide_buns_switch() {
    if SHOWS_BUNS_SWITCH.swap(false, Ordering::AcqRel)
        && let Some(displaced) = DISPLACED.lock().ok().and_then(|mut displaced| displaced.take())
    {
        displaced.restore();
    }
}

/// Makes a folder for the runtime's file and tells the recorder. Returns `None` where writing that file could fail.
fn new_folder() -> Option<&'static CStr> {
    // V8 splits its flags at commas.
    let is_plain = |path: &&[u8]| path.starts_with(b"/") && !path.contains(&b',');
    let parent = Environment::current().get(c"TMPDIR").filter(is_plain).unwrap_or(b"/tmp");
    if !skink_sampler::process::is_recording() || !can_write_freely(&CString::new(parent).ok()?) {
        return None;
    }
    let mut path = [parent, b"/", JIT_FOLDER_PREFIX.as_bytes(), b"XXXXXX\0"].concat();
    // SAFETY: the template is a writable C string.
    if unsafe { libc::mkdtemp(path.as_mut_ptr().cast()) }.is_null() {
        return None;
    }
    let path = CString::from_vec_with_nul(path).ok()?;
    if !skink_sampler::send(&JitFolder {}, path.as_bytes()) {
        // SAFETY: the path is a C string.
        unsafe { libc::rmdir(path.as_ptr()) };
        return None;
    }
    Some(FOLDER.get_or_init(|| path))
}

/// Whether the path is that of a file which the agent has made a runtime write.
pub fn is_own_file(path: &CStr) -> bool {
    FOLDER.get().is_some_and(|folder| path.to_bytes().starts_with(folder.as_bytes()))
}

/// Bun also aborts if it cannot map its file as executable, and a limit on file size would kill either runtime.
fn can_write_freely(folder: &CStr) -> bool {
    // SAFETY: zeros are valid for both structures, and the calls only fill them in.
    unsafe {
        let (mut disk, mut limit): (libc::statvfs, libc::rlimit) = (mem::zeroed(), mem::zeroed());
        libc::statvfs(folder.as_ptr(), &mut disk) == 0
            && libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) == 0
            && disk.f_flag & libc::ST_NOEXEC == 0
            && disk.f_bavail.saturating_mul(disk.f_frsize) >= LEAST_FREE_BYTES
            && limit.rlim_cur == libc::RLIM_INFINITY
    }
}
