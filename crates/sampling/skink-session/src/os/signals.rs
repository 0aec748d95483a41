//! This process's own signals. It blocks all that it can, and takes them one at a time, so that none ends it before
//! the profile is saved.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{mem, ptr};

const REQUESTS_TO_END: [c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];

/// Rust ignores SIGPIPE before `main` and gives children the default, whatever was inherited.
static INHERITED_IGNORED_SIGPIPE: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note_sigpipe() {
        // SAFETY: Rust's runtime is about to do the same.
        let inherited = unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
        INHERITED_IGNORED_SIGPIPE.store(inherited == libc::SIG_IGN, Ordering::Relaxed);
    }
    note_sigpipe
};

/// Installs an empty SIGXFSZ handler, so that exceeding `ulimit -f` is an error and does not kill the process. Unlike
/// an ignored signal, a handler is not inherited across `exec`.
#[used]
#[unsafe(link_section = ".init_array")]
static SURVIVE_FILE_LIMIT: extern "C" fn() = {
    extern "C" fn do_nothing(_: c_int) {}
    extern "C" fn install() {
        // SAFETY: the handler does nothing.
        unsafe {
            if libc::signal(libc::SIGXFSZ, do_nothing as *const () as usize) == libc::SIG_IGN {
                libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            }
        }
    }
    install
};

/// What the process inherited, and must pass on to the target.
#[derive(Clone, Copy)]
pub struct InheritedSignals {
    mask: libc::sigset_t,
    sigchld: libc::sighandler_t,
}

/// Blocks every signal for good. Call it before any thread is started, since a thread that did not block the signals
/// would receive them.
pub fn block_all() -> InheritedSignals {
    // SAFETY: the mask is filled before it is read.
    unsafe {
        let mut mask = mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, &set_of(None), &mut mask);
        // While SIGCHLD is ignored, the kernel throws exit statuses away.
        InheritedSignals { mask, sigchld: libc::signal(libc::SIGCHLD, libc::SIG_DFL) }
    }
}

impl InheritedSignals {
    /// Puts back what was inherited. It is async-signal-safe, and meant for the child between `fork` and `exec`.
    pub(super) fn restore(&self) {
        // SAFETY: no action is a function, since none survived `exec`.
        unsafe {
            if INHERITED_IGNORED_SIGPIPE.load(Ordering::Relaxed) {
                libc::signal(libc::SIGPIPE, libc::SIG_IGN);
            }
            libc::signal(libc::SIGCHLD, self.sigchld);
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.mask, ptr::null_mut());
        }
    }
}

/// Returns the set of one signal, or of all for `None`.
fn set_of(signal: Option<c_int>) -> libc::sigset_t {
    // SAFETY: zeros are the empty set.
    unsafe {
        let mut set = mem::zeroed();
        match signal {
            Some(signal) => libc::sigaddset(&mut set, signal),
            None => libc::sigfillset(&mut set),
        };
        set
    }
}

/// Takes one pending signal, of any number for `None`. Returns `None` if none arrives in time. It is
/// async-signal-safe.
pub(super) fn take(signal: Option<c_int>, timeout: Duration) -> Option<libc::siginfo_t> {
    let timeout = libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos().into() };
    // SAFETY: zeros are a valid `siginfo_t`, and the other pointers are to what the call expects.
    unsafe {
        let mut info = mem::zeroed();
        (libc::sigtimedwait(&set_of(signal), &mut info, &timeout) > 0).then_some(info)
    }
}

pub(super) fn pending() -> impl Iterator<Item = c_int> {
    // SAFETY: zeros are the empty set, and the calls only fill it in and read it.
    unsafe {
        let mut pending = mem::zeroed();
        libc::sigpending(&mut pending);
        (1..=libc::SIGRTMAX()).filter(move |&signal| libc::sigismember(&pending, signal) == 1)
    }
}

/// Has the signal take its default action on this process. For a stop signal, this returns once the process has been
/// continued.
pub(super) fn take_default_action(signal: c_int) {
    let set = set_of(Some(signal));
    // SAFETY: the default action runs no code, and the set is valid.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, ptr::null_mut());
    }
}

/// Ends this process by the signal that ended the target, so that its parent sees the same status. A shell, for one,
/// only leaves a loop if its child died of SIGINT.
///
/// It returns if the process is the first of a PID namespace, which the kernel protects from its own signals.
pub fn end_by_signal(signal: c_int) {
    // SAFETY: no pointers. A core file of Skink's would replace the target's.
    unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
    take_default_action(signal);
}

/// Sleeps until `timeout` has passed or a signal arrives. Returns whether that was one that asks this process to end.
pub fn wait_for_request_to_end(timeout: Duration) -> bool {
    let Some(signal) = take(None, timeout).map(|info| info.si_signo) else { return false };
    if signal == libc::SIGTSTP {
        take_default_action(signal);
    }
    REQUESTS_TO_END.contains(&signal)
}

/// Returns whether such a signal is pending, and leaves it so.
pub fn has_request_to_end() -> bool {
    pending().any(|signal| REQUESTS_TO_END.contains(&signal))
}

pub fn send(pid: u32, signal: c_int) -> std::io::Result<()> {
    // SAFETY: no pointers.
    if unsafe { libc::kill(pid as libc::pid_t, signal) } == 0 {
        Ok(())
    } else {
        Err(std::io::Error::last_os_error())
    }
}
