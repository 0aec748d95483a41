//! Serves `skink record --pid`, which loads the agent into a running process and calls [`skink_attach`].
//!
//! The agent then interposes nothing. A thread of its own finds the others and runs their clocks. When the recorder closes the
//! channel or dies, that thread undoes all that it has set up, and ends. The library stays loaded, since a thread may be inside it.

use core::ffi::{CStr, c_char, c_int};
use core::mem;
use core::sync::atomic::{AtomicBool, Ordering};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Once, OnceLock};
use std::thread;
use std::time::Duration;

use skink_os::{Library, Scope, keeping_errno};
use skink_preload::{AGENT_FILE_PREFIX, ATTACHED_MEMORY_PREFIX};
use skink_sampler::listed::{self, Sampler};
use skink_sampler::{Transport, disposition};

use crate::{cpython, recording, v8};

/// How often the agent looks for new threads, and for the end of the recording.
const INTERVAL: Duration = Duration::from_millis(20);

/// The recorder reads this to learn that the loader has finished with the library.
#[unsafe(no_mangle)]
#[allow(non_upper_case_globals, reason = "the recorder looks the name up")]
pub static skink_is_loaded: AtomicBool = AtomicBool::new(false);

static IS_ATTACHED: AtomicBool = AtomicBool::new(false);
static TRANSPORT: OnceLock<Option<Transport>> = OnceLock::new();

/// Begins a recording. The caller is a thread of the program, which waits meanwhile.
///
/// # Safety
/// `session` must be a C string. Its content is as in `SKINK_SESSION`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skink_attach(session: *const c_char) {
    if IS_ATTACHED.swap(true, Ordering::Acquire) {
        return;
    }
    // SAFETY: the recorder passes a C string. Zeros are a valid set, and each is filled in before it is used.
    keeping_errno(|| unsafe {
        let session = CStr::from_ptr(session).to_owned();
        // The new thread must not take the program's signals.
        let (mut all, mut before) = mem::zeroed();
        libc::sigfillset(&mut all);
        set_mask(&all, &mut before);
        if thread::Builder::new().name("skink".to_owned()).spawn(move || serve(&session)).is_err() {
            IS_ATTACHED.store(false, Ordering::Release);
        }
        set_mask(&before, &mut all);
    });
}

/// The agent's own `pthread_sigmask` would leave the sampler's signal unblocked, and so have the agent's thread sampled.
fn set_mask(mask: &libc::sigset_t, before: &mut libc::sigset_t) {
    // SAFETY: each set is larger than the kernel's, which has 8 bytes.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, mask, before, 8) };
}

fn serve(session: &CStr) {
    static AT_FORK: Once = Once::new();
    // SAFETY: the function lives as long as the process.
    AT_FORK.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(after_fork)) });
    close_memory_files(AGENT_FILE_PREFIX);
    let transport = TRANSPORT.get_or_init(|| Transport::private().ok()).as_ref();
    if let Some((path, transport)) = recording::memory_path(session).zip(transport) {
        sample(Path::new(OsStr::from_bytes(path.to_bytes())), transport);
    }
    close_memory_files(ATTACHED_MEMORY_PREFIX);
    // The recorder takes the end of this mapping as the sign that the agent has let go.
    transport.into_iter().for_each(Transport::release);
    IS_ATTACHED.store(false, Ordering::Release);
}

fn sample(path: &Path, transport: &Transport) -> Option<()> {
    // No descriptor is kept, since the program may put a file of its own under any number.
    transport.share(&File::options().read(true).write(true).open(path).ok()?).ok()?;
    let mut sampler = Sampler::new().ok()?;
    if sampler.begin(transport).is_ok() {
        if v8::late::begin(is_listening()).is_none() && cpython::attach(Scope::GLOBAL).is_none() {
            Library::defining(c"Py_GetVersion", |_| false).and_then(|library| cpython::attach(library.scope));
        }
        let channel = transport.channel();
        while channel.is_open() && !listed::is_caller_alone() {
            if disposition::is_displaced() {
                sampler.disarm();
                if !disposition::give_way() {
                    break;
                }
            }
            if channel.is_paused() {
                sampler.disarm()
            } else {
                _ = sampler.arm()
            }
            v8::late::serve_samples(INTERVAL);
        }
    }
    drop(sampler);
    v8::late::end();
    // A clock's last signal may still be on its way.
    thread::sleep(INTERVAL / 4);
    disposition::uninstall();
    Some(())
}

/// Closes the files that a recorder has had this process create, be it this one or one that was killed.
fn close_memory_files(prefix: &str) {
    for descriptor in descriptors() {
        let link = fs::read_link(format!("/proc/self/fd/{descriptor}")).unwrap_or_default();
        if link
            .to_str()
            .and_then(|link| link.strip_prefix("/memfd:"))
            .is_some_and(|name| name.starts_with(prefix))
        {
            // SAFETY: nothing else in the process knows the descriptor.
            unsafe { libc::close(descriptor) };
        }
    }
}

fn descriptors() -> impl Iterator<Item = c_int> {
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn is_listening() -> bool {
    descriptors().any(|descriptor| {
        let (mut accepts, mut bytes): (c_int, _) = (0, size_of::<c_int>() as libc::socklen_t);
        // SAFETY: the call fills in no more than that many bytes, and changes nothing else.
        unsafe {
            libc::getsockopt(
                descriptor,
                libc::SOL_SOCKET,
                libc::SO_ACCEPTCONN,
                (&raw mut accepts).cast(),
                &mut bytes,
            )
        };
        accepts != 0
    })
}

extern "C" fn after_fork() {
    if IS_ATTACHED.swap(false, Ordering::Relaxed) {
        // SAFETY: the sampler belongs to the agent's thread, which the child does not have.
        unsafe { listed::after_fork() };
        TRANSPORT.get().into_iter().flatten().for_each(Transport::release);
    }
}
